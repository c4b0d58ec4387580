"""Whatever two pages send, they, the session and each export agree with a plain model of it."""

import csv
import random
from collections import Counter

import pytest

from mmcompletr import formats
from mmcompletr.annotations import Origin
from mmcompletr.labeling.events import Weigh, to_json
from tests.session.made_up import CLASSES, World
from tests.session.plain import Plain, boxes_on, random_step
from tests.session.test_properties import listed
from tests.studio.served import Client, guarded, on

FORMATS = [each for each in formats.FORMATS if each != 'yolo-seg']  # it would load a model


def in_pixels(boxes):
    """Some formats keep no fractions of a pixel."""
    return sorted((box.photo, box.name, *box.bbox) for box in boxes)


def assert_alike(found, expected):
    left = in_pixels(found)
    for photo, name, *bbox in in_pixels(expected):
        near = (b for b in left if b[:2] == (photo, name) and b[2:] == pytest.approx(bbox, abs=1.6))
        left.remove(next(near))
    assert not left


def check(studio, clients, plain):
    labels, expected = studio.session.labels, plain.boxes()
    is_added = labels.boxes.origin == Origin.COMPLETED
    assert sorted(listed(labels, labels.boxes[~is_added])) == sorted(expected)
    for client in clients.values():
        assert [name for name, _ in client('photos', rescan=False)['photos']] == plain.photos()
        status = client.view(*plain.photos())
        sheets, classes = status['sheets'], status['classes']
        assert {box for sheet in sheets for box in boxes_on(sheet, classes)} == expected
        assert {sheet['name'] for sheet in sheets if sheet['complete']} == plain.complete()
        added = [box['id'] for sheet in sheets for box in sheet['boxes'] if box['state'] == 'added']
        assert sorted(added) == sorted(labels.boxes.id[is_added])
        counts = Counter({each['name']: each['people'] for each in classes})
        assert counts == Counter(box.name for box in expected)


def check_export(studio, owner, plain, format, added, tmp_path):
    labels = studio.session.labels
    model = listed(labels, labels.boxes[labels.boxes.origin == Origin.COMPLETED])
    expected = [*plain.boxes(), *(model if added else ())]
    folder = tmp_path / owner('export', format=format, added=added)['folder']
    written = formats.read(
        folder / f'labels{formats.registry.module_of(format).SUFFIX}', tmp_path / 'photos'
    )
    boxes = (box._replace(photo=box.photo.split('/')[-1]) for box in listed(written, written.boxes))
    assert_alike(boxes, expected)
    with (folder / 'counts.csv').open(encoding='utf-8-sig') as file:
        rows = [(row.pop('image'), row) for row in csv.DictReader(file)]
    counts = Counter({(photo, name): int(n) for photo, row in rows for name, n in row.items()})
    assert counts == Counter((box.photo, box.name) for box in expected)


def take_turn(rng, client, by, plain, pages):
    if rng.random() < 0.15:
        kinds = ['accept', 'reject']
        answers = [on(*each, rng.choice(kinds), asked=True) for each in client.questions(3)]
        events = [dict(each, id=f'{rng.random()}', gesture='', by=by) for each in answers]
        events = [dict(each, gesture=events[0]['id'] + 'g') for each in events]
    else:
        if by not in pages or rng.random() < 0.5:  # or else the page is behind
            status = client.view(rng.choice(plain.photos()[:2]))
            pages[by] = status['sheets'][0], status['classes']
        events = random_step(rng, plain, *pages[by], by)
    for _ in range(rng.choice([1, 1, 2])):  # a reply may get lost
        reply = client.post('record', events=[dict(event, by='someone') for event in events])
        assert reply.status_code == 200 or (by == 'bea' and 'Only the owner' in reply.text)
    if reply.status_code == 200:
        plain.say(events)


@pytest.mark.parametrize('seed', range(3))
def test_random_steps_of_two_people_with_restarts(seed, opened, tmp_path):
    rng, plain, pages = random.Random(seed), None, {}
    World(seed, images=4, drawn=0.2).write_run(tmp_path)
    for start in range(3):
        with opened(owner='ann', guests=['bea']) as studio:
            app, session = guarded(studio), studio.session
            clients = dict(ann=Client(studio, app=app), bea=Client(studio, 'bea', app))
            given = listed(session.labels, session.evidence.standing)
            plain = plain or Plain([photo.file_name for photo in session.photos], CLASSES, given)
            for turn in range(30):
                by = rng.choice(list(clients))
                take_turn(rng, clients[by], by, plain, pages)
                studio.think()
                weights = (to_json(e) for e in session.log.events if isinstance(e, Weigh))
                plain.say(dict(id=e['id'], by='', gesture=e['id']) | e for e in weights)
                if turn % 6 == 0:
                    check(studio, clients, plain)
            for format in FORMATS[start::3]:
                check_export(studio, clients['ann'], plain, format, rng.random() < 0.5, tmp_path)
            last = listed(session.labels, session.labels.boxes)
        written = formats.read(tmp_path / 'run/completed.json')
        assert_alike(listed(written, written.boxes), last)
