"""`predict` as a long job, with the model that the first release wrote."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image as Picture

from mmcompletr import formats
from mmcompletr.annotations import InputError
from mmcompletr.apis import Completer, predict
from mmcompletr.engine import completer as loop
from mmcompletr.formats.images import load_image
from mmcompletr.formats.loading import unlabelled_images
from mmcompletr.runs.detection_log import DetectionLog

STORED = Path(__file__).parents[1] / 'release/stored'


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    return shutil.copytree(STORED / 'images', tmp_path / 'images')


@pytest.fixture
def searched(monkeypatch):
    """The photos that the model has seen. It is stopped at the one that is put there as `stop`."""

    class Seen(list):
        stop = None

    seen, in_image = Seen(), loop.in_image

    def spy(instances, image, tile):
        if image == seen.stop:
            raise KeyboardInterrupt
        seen.append(image)
        return in_image(instances, image, tile)

    monkeypatch.setattr(loop, 'in_image', spy)
    return seen


def test_a_stopped_prediction_shows_its_photos_and_goes_on(photos, tmp_path, searched):
    whole = predict('run', photos, tmp_path / 'whole').found
    searched[:], searched.stop, out = [], 2, tmp_path / 'out'
    with pytest.raises(KeyboardInterrupt):
        predict('run', photos, out)
    log, images = DetectionLog(*out.glob('.unfinished/search-*')), unlabelled_images(photos).images
    assert [*log.new(images)] == ['0.png', '1.png']
    assert not log.new(images)

    # A photo that has changed meanwhile is searched again, and one that was renamed is not.
    Picture.open(photos / '1.png').save(photos / '1.png', compress_level=0)
    (photos / '0.png').rename(photos / '00.png')
    searched[:], searched.stop = [], None
    resumed = predict('run', photos, out).found
    assert searched == [1, 2, 3]
    for column in ('image', 'xywh', 'score'):
        np.testing.assert_equal(getattr(resumed, column), getattr(whole, column))
    assert not (out / '.unfinished').exists()


def test_unreadable_photos_are_listed_and_get_no_count(photos, tmp_path, monkeypatch):
    whole = predict('run', photos, tmp_path / 'whole').found
    (photos / '0.png').write_bytes((photos / '0.png').read_bytes()[:700])
    stream = loop.Completer.stream

    def unplugged(*arguments):
        (photos / '2.png').write_bytes(b'')
        return stream(*arguments)

    monkeypatch.setattr(loop.Completer, 'stream', unplugged)
    result = predict('run', photos, out := tmp_path / 'out')
    assert [image.file_name for image in result.given.images] == ['1.png', '3.png']
    assert (
        result.found[result.found.image == 1].xywh.tolist() == whole[whole.image == 3].xywh.tolist()
    )
    (note,) = (note for note in result.notes if note.startswith('Left out 2 images'))
    for name in ('0.png', '2.png'):
        assert name in note
        assert name not in (out / 'counts.csv').read_text()
    assert len(formats.read(out / 'completed.json').images) == 2


def test_a_folder_with_no_readable_photo_is_an_error(photos, tmp_path):
    for path in photos.iterdir():
        path.write_text('no photo')
    with pytest.raises(InputError, match=r'None of the images can be read:\n.*0\.png'):
        predict('run', photos, tmp_path / 'out')


def test_paths_arrays_and_pil_images_give_the_same_boxes(photos):
    path = photos / '0.png'
    found = Completer('run')(
        [path, str(path), load_image(path), Picture.open(path).convert('RGBA')]
    )
    first, *others = (found[found.image == image].xywh.tolist() for image in range(4))
    assert first
    assert others == [first] * 3
