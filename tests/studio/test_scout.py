import time

import numpy as np
import pytest

from mmcompletr.annotations import Boxes
from mmcompletr.apis.configs import load_config
from mmcompletr.engine.scout import Scout, Teaching
from mmcompletr.labeling.merging import finds
from mmcompletr.labeling.thresholds import SUGGESTED
from mmcompletr.serve.studio.studio import Studio
from tests.shapes import small_default, small_dense, write_scenes
from tests.studio.served import Client, drawing

DISC, SQUARE = range(2)


def shapes(photos, image, *labels):
    boxes = photos.boxes[(photos.boxes.image == image) & np.isin(photos.boxes.label, labels)]
    return boxes.replace(image=0 * boxes.image)


def on_another_photo(scout, photos, objects, rejected=(), zoom=1):
    taught, other = (scout.tiles(image.path, zoom) for image in photos.images[:2])
    assert len(other) == zoom**2
    scout.learn([Teaching(taught, objects, Boxes.concatenate(rejected), False)], 2)
    return scout.suggest(other)


@pytest.fixture
def photos(tmp_path):
    return write_scenes(tmp_path / 'photos', images=2, grid=5)


@pytest.fixture
def scout(config):
    return Scout(load_config(config))


def test_one_box_brings_up_its_like_on_another_photo(photos, tiny_backbone, tmp_path):
    scout = Scout(load_config(small_default(tiny_backbone, tmp_path / 'proposing.py')))
    found = on_another_photo(scout, photos, shapes(photos, 0, SQUARE)[:1])
    found, squares = found[found.score >= SUGGESTED], shapes(photos, 1, SQUARE)
    assert finds(found, squares).sum() == len(squares) >= 0.8 * len(found)


def test_a_zoomed_photo_gets_its_classes_in_its_own_pixels(scout, photos):
    found = on_another_photo(scout, photos, shapes(photos, 0, DISC, SQUARE)[:6], zoom=2)
    for label in (DISC, SQUARE):
        named = found[(found.score >= SUGGESTED) & (found.label == label)]
        assert finds(named, truth := shapes(photos, 1, label)).sum() == len(truth)


def test_rejections_lower_the_lookalikes_more_than_the_objects(scout, tmp_path, monkeypatch):
    def scores(*rejected):
        found = on_another_photo(scout, alike, shapes(alike, 0, DISC)[:4], rejected)
        return [found.score[finds(found, shapes(alike, 1, kind))].sum() for kind in (DISC, SQUARE)]

    monkeypatch.setattr('tests.shapes.COLOURS', ('red', 'red'))
    alike = write_scenes(tmp_path / 'alike', images=2, grid=5)
    lost = np.subtract(scores(), scores(shapes(alike, 0, SQUARE)))
    assert lost[SQUARE] > 2 * max(lost[DISC], 0)


def settled(page):
    """The status, and the open photo's suggestions."""
    while page.view(photo='0.png')['scouting']:
        time.sleep(0.05)
    return page.view(photo='0.png'), page.boxes('0.png', 'suggested')


def test_suggestions_follow_the_edits_and_keep_their_ids(photos, config, tmp_path, capfd):
    (tmp_path / 'photos/broken.png').write_text('not a picture')
    squares = shapes(photos, 0, SQUARE).xywh.tolist()
    with Studio(tmp_path / 'photos', tmp_path / 'run', config=config) as studio:
        page = Client(studio)
        assert settled(page)[1] == []
        page.say(drawing('0.png', 'square', *squares[0]))
        status, before = settled(page)
        assert (len(before), status['notes']) == (len(squares) - 1, [])
        assert page.boxes('1.png', 'suggested')

        page.say(drawing('0.png', 'square', *squares[1]))
        _, after = settled(page)
        assert len(after) == len(squares) - 2
        assert {box['id'] for box in after} < {box['id'] for box in before}
        assert all(box not in before for box in after)

        page.say(*(dict(type='undo', target=event.id) for event in studio.session.log.events))
        assert settled(page)[1] == page.boxes('1.png', 'suggested') == []
    assert not capfd.readouterr().out


@pytest.mark.parametrize('cause', ['only training', 'Cannot load'])
def test_the_page_says_why_there_are_none(photos, config, tiny_backbone, tmp_path, cause):
    if cause == 'only training':
        small_dense(tiny_backbone, config)
    else:
        config.write_text(config.read_text().replace(repr(str(tiny_backbone)), repr(str(tmp_path))))
    with Studio(tmp_path / 'photos', tmp_path / 'run', config=config) as studio:
        assert cause in settled(Client(studio))[0]['notes'][0]
