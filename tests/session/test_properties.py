"""Whatever two clients say, in whatever order, a session agrees with a plain model of it."""

import random

import pytest

from mmcompletr import formats
from mmcompletr.annotations import Origin
from mmcompletr.apis import Session
from mmcompletr.labeling.assessment import Assessment
from tests.session.made_up import CLASSES, World
from tests.session.plain import Box, Plain, boxes_on, random_step


def listed(labels, boxes):
    columns = boxes.image, boxes.id.tolist(), boxes.label, boxes.xywh.round(2).tolist()
    return [
        Box(labels.images[image].file_name, id, labels.class_names[label], tuple(bbox))
        for image, id, label, bbox in zip(*columns, strict=True)
    ]


def check(session, plain):
    labels, expected = session.labels, plain.boxes()
    is_added = labels.boxes.origin == Origin.COMPLETED
    assert sorted(listed(labels, labels.boxes[~is_added])) == sorted(expected)
    assert [image.file_name for image in labels.images] == plain.photos()
    assert {image.file_name for image in labels.images if image.complete} == plain.complete()
    assert set(labels.class_names) == set(plain.names().values()) - {None}

    sheets, classes = [session.sheet(photo) for photo in plain.photos()], session.classes
    assert {box for sheet in sheets for box in boxes_on(sheet, classes)} == expected
    shown = [box['id'] for sheet in sheets for box in sheet['boxes'] if box['state'] == 'added']
    assert sorted(shown) == sorted(labels.boxes.id[is_added])

    # What was kept up event by event is what the whole log gives at once.
    anew = Assessment.of(session.learn().findings, session.log.standing).labels
    assert listed(anew, anew.boxes) == listed(labels, labels.boxes)


@pytest.mark.parametrize('seed', range(5))
def test_random_edits_undos_resends_and_restarts(seed, tmp_path, monkeypatch):
    monkeypatch.setattr('mmcompletr.apis.results.write_detector_config', lambda *_, **__: None)
    rng, world = random.Random(seed), World(seed, images=4, drawn=0.2)
    session = Session(run := world.write_run(tmp_path))
    given = listed(session.labels, session.evidence.standing)
    plain, pages = Plain([photo.file_name for photo in session.photos], CLASSES, given), {}
    for turn in range(80):
        by = rng.choice(['ann', 'bea', 'cy'])
        if by not in pages or rng.random() < 0.5:  # or else the page is behind
            pages[by] = session.sheet(rng.choice(plain.photos()[:2])), session.classes
        events = random_step(rng, plain, *pages[by], by)
        if plain.log and rng.random() < 0.1:
            events = [rng.choice(plain.sent), *events]
        session.record(events)
        plain.say(events)
        if turn % 4 == 0:
            check(session, plain)
        if turn % 40 == 39:
            before = listed(labels := session.labels, labels.boxes)
            session.close()
            written = formats.read(run / 'completed.json')
            assert [b._replace(id=0) for b in before] == listed(written, written.boxes)
            check(session := Session(run), plain)
            assert listed(session.labels, session.labels.boxes) == before
    session.close()
