import base64
import io
import re
import shutil
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

from mmcompletr.annotations import Boxes, Category, InputError
from mmcompletr.apis import Session
from mmcompletr.cli.main import main
from mmcompletr.formats.notebook import Detections
from mmcompletr.formats.pictures import write_pictures
from tests.session.made_up import World

YELLOW, BLUE = (255, 210, 63), (53, 208, 255)


def pictures_in(html):
    encoded = re.findall(r'base64,([^"]+)', html)
    return [PIL.Image.open(io.BytesIO(base64.b64decode(each))) for each in encoded]


def share_of(colour, pixels):
    return np.mean(np.abs(np.array(pixels, int) - colour).max(axis=-1) < 50)


def test_a_result_is_counted_and_tabled(completion, consensus):
    assert completion.counts == {'pear': 4, 'fig': 1}
    assert consensus.counts == {'pear': 1, 'fig': 1}
    table = completion.to_pandas()
    assert table.iloc[0, :8].tolist() == ['doubtful.png', 'pear', 20, 20, 60, 60, 1, 'drawn']
    by_photo = table.groupby(['image', 'class'], observed=False).size()
    assert by_photo.tolist() == [1, 0, 3, 1]


def test_a_picture_has_people_s_boxes_solid_and_the_model_s_dashed(completion):
    pixels = np.array(completion.picture('doubtful.png', side=400))
    assert share_of(YELLOW, pixels[20, 20:80]) == 1
    assert 0.4 < share_of(BLUE, pixels[120, 170:230]) < 0.8
    assert share_of((0, 80, 0), pixels[15:85, 215:285]) == 1  # below the threshold
    with pytest.raises(InputError, match=r"no image 'other\.png'"):
        completion.picture('other.png')


def test_a_picture_fills_an_outline(completion):
    triangle = {'segmentation': [[100, 100, 300, 100, 100, 280]]}
    given = completion.given.replace(boxes=Boxes.of([100, 100, 200, 180], extra=triangle))
    pixels = np.array(replace(completion, given=given).picture(0, side=400))
    assert (pixels[130, 130, 0] > 40, pixels[260, 280, 0] > 40) == (True, False)


def test_a_notebook_shows_pictures_and_names_stay_text(completion, consensus):
    given = completion.given.replace(categories=(Category(1, '<b>'), Category(2, 'fig')))
    html = replace(completion, given=given)._repr_html_()
    assert '5 boxes in 2 images: &lt;b&gt; 4, fig 1.' in html
    assert [picture.width for picture in pictures_in(html)] == [640, 640]
    assert len(pictures_in(consensus._repr_html_())) == 1  # on a blank sheet


def test_detections_show_on_files_and_on_pictures_in_memory(completion):
    photos = completion.given.images[0].path, PIL.Image.new('RGB', (4000, 3000), 'red')
    found = Detections.on(photos, completion.found, completion.given.categories)
    assert found[found.score > 0.8].counts == {'pear': 1, 'fig': 1}
    corners = [picture.getpixel((600, 400)) for picture in pictures_in(found._repr_html_())]
    np.testing.assert_allclose(corners, [(0, 40, 0), (255, 0, 0)], atol=3)


def test_written_pictures_stay_in_their_folder_and_follow_the_labels(completion, out):
    labels = completion.completed
    images = map(lambda im, name: replace(im, file_name=name), labels.images, ['../a.png', 'A.tif'])
    labels = labels.replace(images=tuple(images))

    def written(labels):
        write_pictures(labels, out)
        return {path.name: path.stat().st_ino for path in out.glob('*.jpg')}

    first = written(labels)
    second = written(labels.replace(boxes=labels.boxes[labels.boxes.label == 0]))
    assert {name: first[name] == second[name] for name in first} == {
        'a.jpg': True,
        'A-2.jpg': False,
    }


def test_a_session_and_its_questions_show_themselves(tmp_path):
    world = World(images=2)
    with Session(world.write_run(tmp_path)) as session:
        assert sum(session.counts.values()) == len(session.labels.boxes)
        assert len(pictures_in(session._repr_html_())) == 2
        questions = session.ask(5)
    assert questions.to_pandas()['class'].value_counts().to_dict() == questions.counts
    colours = {'pear': (208, 208, 64), 'fig': (144, 64, 160), None: (48, 128, 48)}
    for question, crop in zip(questions, pictures_in(questions._repr_html_()), strict=True):
        expected = colours[world.class_in(question)]
        np.testing.assert_allclose(crop.getpixel((100, 100)), expected, atol=6)
        np.testing.assert_allclose(crop.getpixel((20, 100)), (40, 40, 40), atol=12)
    assert len(pictures_in(questions[0]._repr_html_())) == 1


def test_a_run_s_pictures_follow_its_answers_until_they_are_deleted(finished_run, tmp_path):
    (photos := tmp_path / 'photos').mkdir()
    shutil.copy(finished_run.images / '0.png', photos)
    out = tmp_path / 'found'
    command = 'predict', finished_run.out, '--images', photos, '--out', out, '--pictures'
    assert main([*map(str, command)]) == 0
    before = (out / 'pictures/0.jpg').read_bytes()
    with Session(out) as session:
        session.draw('0.png', (1, 1, 20, 20), 'disc')
        session.save()
        assert (out / 'pictures/0.jpg').read_bytes() != before
        shutil.rmtree(out / 'pictures')
        session.save()
    assert not (out / 'pictures').exists()
