"""Outlines and sizes in what `complete`, `predict` and a session write."""

import csv
import json
import math
import shutil

import pytest

from mmcompletr import formats
from mmcompletr.annotations import InputError
from mmcompletr.annotations.outlines import Outline
from mmcompletr.apis import Session, complete, predict
from mmcompletr.cli.main import main
from mmcompletr.features.sam import Sam
from mmcompletr.labeling.questions import Question
from tests.session.made_up import World

SIDE = 42


def rows_of(out):
    with (out / 'objects.csv').open(encoding='utf-8-sig', newline='') as file:
        return list(csv.DictReader(file))


def entries_of(out):
    return json.loads((out / 'completed.json').read_text())['annotations']


def again(run, out, *options):
    """The model in ``out`` is reused."""
    given = run.labels, '--images', run.images, '--out', out, '--config', run.config
    return main(['complete', *map(str, [*given, *options])])


@pytest.fixture
def outlined(finished_run, encoded, tmp_path):
    out = shutil.copytree(finished_run.out, tmp_path / 'run')
    assert again(finished_run, out, '--outlines', '--pixel-size', '0,5 mm', '--to', 'yolo-seg') == 0
    return out


def test_without_options_the_sizes_are_those_of_the_boxes_in_pixels(finished_run):
    rows, entries = rows_of(finished_run.out), entries_of(finished_run.out)
    assert [int(row['id']) for row in rows] == [entry['id'] for entry in entries]
    assert {(row['unit'], row['measured_on']) for row in rows} == {('px', 'box')}
    assert [rows[0][key] for key in ('origin', 'area', 'length')] == ['drawn', '1764', '42']
    assert not (finished_run.out / 'outlines.json').exists()


def test_every_object_gets_an_outline_and_its_real_size(finished_run, outlined):
    entries, rows = entries_of(outlined), rows_of(outlined)
    assert all(entry['outlined_by'] == 'model' for entry in entries)
    drawn = finished_run.drawn.boxes.xywh.tolist()
    assert [entry['bbox'] for entry in entries[: len(drawn)]] == drawn
    areas = dict(disc=math.pi / 4 * (SIDE / 2) ** 2, square=(SIDE / 2) ** 2)
    for row, entry in zip(rows[: len(drawn)], entries, strict=False):
        assert (row['unit'], row['measured_on']) == ('mm', 'outline')
        assert float(row['area']) == pytest.approx(areas[row['class']], rel=0.06)
        assert float(row['area']) == pytest.approx(entry['area'] / 4, rel=0.001)
        assert float(row['width']) == pytest.approx(SIDE / 2, abs=1)
    exported = formats.read(outlined / 'completed-yolo-seg').boxes
    assert sum(map(bool, map(Outline.of, exported.extra))) == len(entries)


def test_a_later_save_keeps_them_and_outlines_only_what_is_new(outlined, finished_run, monkeypatch):
    def decode(*args, plain=Sam.decode):
        prompts.append(args[3])
        return plain(*args)

    before, prompts = entries_of(outlined), []
    monkeypatch.setattr(Sam, 'decode', decode)
    assert again(finished_run, outlined) == 0
    assert (entries_of(outlined), prompts) == (before, [])

    with Session(outlined) as session:
        session.draw('7.png', finished_run.truth.boxes.xywh[-1].tolist(), 'new')
    assert 0 < len(prompts) < len(before) / 4
    assert {(row['unit'], row['measured_on']) for row in rows_of(outlined)} == {('mm', 'outline')}

    assert again(finished_run, outlined, '--no-outlines') == 0
    assert not any('segmentation' in entry for entry in entries_of(outlined))


def test_predict_takes_over_the_outlines_but_not_the_pixel_size(outlined, finished_run, tmp_path):
    predict(outlined, finished_run.images, out := tmp_path / 'found')
    assert {(row['unit'], row['measured_on']) for row in rows_of(out)} == {('px', 'outline')}
    found = predict(outlined, finished_run.images, out, outlines=False, pixel_size='2 um')
    assert {(row['unit'], row['measured_on']) for row in rows_of(out)} == {('µm', 'box')}
    assert found.sizes.length.tolist() == (2 * found.accepted.xywh[:, 2:].max(axis=1)).tolist()


@pytest.fixture
def one_outline_given():
    world = World(images=2)
    boxes = world.findings.given.boxes
    x, y = boxes.xywh[0, :2].tolist()
    boxes.extra[0] = dict(segmentation=[[x + 10, y, x + 20, y + 10, x + 10, y + 20, x, y + 10]])
    return world


def test_a_given_outline_stays_and_turns_outlines_on(encoded, one_outline_given, tmp_path):
    first, *others = entries_of(one_outline_given.write_run(tmp_path))
    given = one_outline_given.findings.given.boxes.extra[0]
    assert first['segmentation'] == given['segmentation']
    assert 'outlined_by' not in first
    assert sum('outlined_by' in entry for entry in others) > len(others) / 2


def test_answers_are_saved_without_sam_and_outlines_follow_later(
    encoded, one_outline_given, tmp_path, monkeypatch
):
    def offline(*_):
        raise InputError('No connection.')

    with monkeypatch.context() as patch:
        patch.setattr(Sam, 'decode', offline)
        with Session(run := one_outline_given.write_run(tmp_path)) as session:
            assert 'Some objects have no outline yet. No connection.' in session.save().notes
    with Session(run) as session:
        assert session.save().sizes.outlined.mean() > 0.5


def test_a_bad_pixel_size_is_refused_before_anything_is_read(tmp_path):
    with pytest.raises(InputError, match='with a unit'):
        complete('missing.json', 'missing', tmp_path, pixel_size='0.2')


def test_the_tables_name_who_accepted_a_box_but_not_who_confirmed_a_given_one(tmp_path):
    with Session(run := World(images=2).write_run(tmp_path), annotator='Ann') as session:
        labels, (question,) = session.labels, session.ask(1)
        session.answer(question, question.class_name)
        name, box = labels.images[labels.boxes.image[0]].file_name, labels.boxes[:1]
        given = Question(
            name, tuple(box.xywh[0]), labels.class_names[box.label[0]], box=int(box.id[0])
        )
        session.answer(given, given.class_name)
        table = session.to_pandas()
    assert table.origin[table.annotator == 'Ann'].tolist() == ['accepted']
    assert [row['origin'] for row in rows_of(run) if row['annotator']] == ['accepted']
