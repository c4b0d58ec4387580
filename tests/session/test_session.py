"""A session on a real run, from the first question to the outputs."""

import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from mmengine.runner import EpochBasedTrainLoop

from mmcompletr import formats
from mmcompletr.annotations import InputError
from mmcompletr.apis import Completer, Session, complete, predict
from mmcompletr.cli.main import main
from mmcompletr.evaluation import score
from mmcompletr.labeling.assessment import Assessment
from mmcompletr.labeling.merging import is_new
from mmcompletr.labeling.questions import Question
from mmcompletr.labeling.review.decisions import NamedBox
from tests.runs.folders import contents, result_in
from tests.shapes import judging, rejecting, write_review, write_scenes


@pytest.fixture
def out(finished_run, tmp_path):
    return shutil.copytree(finished_run.out, tmp_path / 'run')


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr(EpochBasedTrainLoop, 'run', lambda _: pytest.fail('it trained'))


def questions_on(boxes, labels):
    named = NamedBox.all_of(boxes, labels.class_names)
    return [
        Question(labels.images[image].file_name, box.xywh, box.class_name)
        for image, box in zip(boxes.image, named, strict=True)
    ]


def objects_in(truth, region):
    x, y, width, height = region.bbox
    return [
        (q.class_name, q.bbox)
        for q in questions_on(truth.boxes, truth)
        if q.file_name == region.file_name
        and x <= q.bbox[0] + q.bbox[2] / 2 < x + width
        and y <= q.bbox[1] + q.bbox[3] / 2 < y + height
    ]


def written(out):
    labels = formats.read(out / 'completed.json')
    return questions_on(labels.boxes, labels)


def test_answers_reach_the_outputs_and_given_boxes_stay(finished_run, out):
    with Session(out, annotator='ann') as session:
        refused, renamed, moved = session.ask(3)
        session.answer(refused, None)
        session.answer(renamed, 'star')
        session.answer(moved, 'disc', bbox=np.array([1, 2, 30, 40]))
        session.draw('7.png', (100, 100, 9, 9), 'square')
        assert not {refused, renamed, moved} & set(session.ask(1000))
        assert session.quality is None
    boxes = set(written(out))
    assert refused not in boxes
    assert boxes >= {
        replace(renamed, class_name='star'),
        replace(moved, bbox=(1, 2, 30, 40), class_name='disc'),
        Question('7.png', (100, 100, 9, 9), 'square'),
    }
    given = json.loads(finished_run.labels.read_text())['annotations']
    assert json.loads((out / 'completed.json').read_text())['annotations'][: len(given)] == given
    assert (out / 'completed.json').read_text().count('"by":"ann"') == 3
    assert 'num_classes=3' in (out / 'detector.py').read_text().replace(' ', '').replace("':", '=')
    assert not list(out.rglob('*.bak'))


def test_a_given_box_changes_when_someone_says_so(finished_run, out):
    gone, renamed = questions_on(finished_run.drawn.boxes[:2], finished_run.drawn)
    other = 'disc' if renamed.class_name == 'square' else 'square'
    with Session(out) as session:
        session.answer(gone, None)
        session.answer(renamed, other)
        assert {
            'Left out 1 drawn box that people deleted.',
            'People moved or relabelled 1 drawn box.',
        } <= {*session.save().notes}
    assert {gone, renamed}.isdisjoint(written(out))
    assert replace(renamed, class_name=other) in written(out)


def test_a_killed_session_loses_nothing_and_needs_no_torch(finished_run, out, no_training):
    program = (
        'import os, sys; from mmcompletr.apis import Session; s = Session(sys.argv[1]);'
        "s.draw('7.png', (1, 1, 5, 5), 'disc'); s.ask(); s.save();"
        "s.draw('7.png', (9, 9, 5, 5), 'disc'); os._exit(3 + ('torch' in sys.modules))"
    )
    assert subprocess.run([sys.executable, '-c', program, out]).returncode == 3
    drawn = Question('7.png', (9, 9, 5, 5), 'disc')
    assert drawn not in written(out)
    other = shutil.copytree(out, out.with_name('other'))
    Session(out).close()
    complete(finished_run.labels, finished_run.images, other, config=finished_run.config)
    assert drawn in written(out)
    assert written(other) == written(out)


def test_a_second_writer_is_refused_by_name(out):
    with Session(out) as session, pytest.raises(InputError, match='in use by `Session`, process'):
        Session(out)
    with pytest.raises(InputError, match='closed'):
        session.draw('7.png', (1, 1, 5, 5), 'disc')
    Session(out).close()


def test_bad_arguments_change_nothing(out, tmp_path):
    with pytest.raises(InputError, match='mmcompletr complete'):
        Session(tmp_path / 'absent')
    assert not (tmp_path / 'absent').exists()
    with Session(out) as session:
        (question,), (region,) = session.ask(1), session.audit(1)
        before = result_in(contents(out))
        for call, message in [
            (lambda: session.ask(-1), 'whole number'),
            (lambda: session.audit(2.5), 'whole number'),
            (lambda: session.answer('first', 'disc'), 'one of the questions'),
            (lambda: session.answer(question, 1), 'by its name'),
            (lambda: session.answer(question, None, (1, 1, 5, 5)), 'needs a class'),
            (lambda: session.draw('9.png', (1, 1, 5, 5), 'disc'), "no image '9.png'"),
            (lambda: session.draw('7.png', (1, 1, 5), 'disc'), '7.png, draw.bbox: must be'),
            (lambda: session.draw('7.png', (1, 1, 5, np.nan), 'disc'), 'finite'),
            (lambda: session.draw('7.png', None, 'disc'), 'bbox: Input should be'),
            (lambda: session.draw('7.png', (1, 1, 0, 5), 'disc'), 'empty'),
            (lambda: session.draw('7.png', (900, 1, 5, 5), 'disc'), 'outside the image'),
            (lambda: session.report(region._replace(bbox=(0, 0, 9, 9)), []), 'one of the regions'),
            (lambda: session.report(region, ['disc']), r'as \(class name, bbox\)'),
            (lambda: session.report(region, [('disc', (-90, -90, 91, 91))]), 'not in the region'),
        ]:
            with pytest.raises(InputError, match=message):
                call()
        assert result_in(contents(out)) == before


def test_the_audit_shows_wherever_the_result_does(finished_run, out, tmp_path, capsys, no_training):
    run = finished_run
    with Session(out, seed=0) as session:
        regions = session.audit(6)
        session.report(regions[0], [('disc', (*regions[0].bbox[:2], 3, 3))])
        for region in regions:  # which mends the first report
            session.report(region, objects_in(run.truth, region))
        assert not set(regions) & set(session.audit(100))
        quality = session.quality
    assert all(question.bbox[2:] != (3, 3) for question in written(out))
    true = score(formats.read(out / 'completed.json'), run.truth)
    assert quality.recall.low <= true.recall <= quality.recall.high
    assert quality.regions == 6

    with (out / 'totals.csv').open(encoding='utf-8-sig') as table:
        first, *_ = csv.DictReader(table)
    assert int(first['high_90']) == round(quality.counts['disc'].high)
    assert f'recall, {quality.recall.low:.0%} to' in (out / 'report.html').read_text('utf-8')
    again = [run.labels, '--images', run.images, '--out', out, '--config', run.config]
    assert main(['complete', *map(str, again)]) == 0
    printed = capsys.readouterr().out
    assert f'Audited: {quality}' in printed and printed.count('The total of') == 1
    write_scenes(tmp_path / 'new', images=1, seed=5)
    assert (
        main(['predict', *map(str, [out, '--images', tmp_path / 'new', '--out', out / 'p'])]) == 0
    )
    printed = capsys.readouterr().out
    assert 'not been measured on these images' in printed
    assert str(quality) not in printed
    assert 'only an audit can' in printed
    assert not (out / 'p/totals.csv').exists()
    with Session(out / 'p') as session:
        assert session.quality is None
        session.report(session.audit(1)[0], [])
    assert (out / 'p/totals.csv').exists()
    assert 'pretrained models: ' in (out / 'p/methods.md').read_text('utf-8')


def test_what_was_learned_travels_with_the_model(finished_run, out, tmp_path):
    accepted = finished_run.completion.accepted
    with Session(out) as session:
        for question in questions_on(accepted[accepted.image < 5], finished_run.truth):
            session.answer(question, 'disc' if question.class_name == 'disc' else None)
    (moved := tmp_path / 'moved').mkdir()
    for name in ('config.py', 'model.safetensors'):
        shutil.copy(out / name, moved)
    truth = write_scenes(tmp_path / 'new', images=1, seed=5)
    found = Completer(moved)(truth.images[0].path)
    assert found.label.tolist() == [0] * np.sum(truth.boxes.label == 0)


def test_a_review_rescores_as_answers_do_and_overrules_them(finished_run, out, no_training):
    run, other = finished_run, shutil.copytree(out, out.with_name('other'))
    with Session(out) as session:
        (question,) = session.ask(1)
        session.answer(question, None)
    decisions = {question.file_name: rejecting(question.class_name, question.bbox)}
    review = write_review(out.with_name('review.json'), decisions)
    result = complete(run.labels, run.images, other, config=run.config, review=review)
    assert result.thresholds.method == 'answered'
    assert (other / 'candidates.json').read_text() == (out / 'candidates.json').read_text()

    write_review(
        review, {question.file_name: judging('accepted', question.class_name, question.bbox)}
    )
    complete(run.labels, run.images, out, config=run.config, review=review)
    with Session(out) as session:
        assert question in questions_on(session.labels.boxes, session.labels)


def test_new_photos_join_with_the_review_of_a_prediction(finished_run, out, tmp_path, no_training):
    run, images = finished_run, shutil.copytree(finished_run.images, tmp_path / 'images')
    write_scenes(tmp_path / 'new/later', images=1, seed=5)
    wrong = predict(out, tmp_path / 'new', tmp_path / 'found').accepted[:1]
    decisions = {
        'later/0.png': rejecting(run.truth.class_names[wrong.label[0]], *wrong.xywh.tolist())
    }
    shutil.copytree(tmp_path / 'new/later', images / 'later')
    for review in (write_review(tmp_path / 'review.json', decisions), None):
        result = complete(run.labels, images, out, config=run.config, review=review)
        added = result.accepted[result.accepted.image == 8]
        assert result.given.images[8].file_name == 'later/0.png'
        assert len(added) >= 4
        assert is_new(added, wrong.replace(image=wrong.image + 8)).all()

    shutil.rmtree(images / 'later')
    for _ in range(2):
        complete(run.labels, images, out, config=run.config)
        assert 'later/0.png' in (kept := (out / 'events.jsonl').read_text())
        assert '"0.png"' not in kept


def test_retraining_goes_on_from_the_model_and_replaces_it_only_if_no_worse(
    finished_run, out, monkeypatch
):
    run, config = finished_run, out / 'config.py'
    # Far too brief to learn the shapes from the start.
    config.write_text(config.read_text().replace('_samples=160', '_samples=8'))
    with Session(out) as session:
        session.draw('7.png', run.truth.boxes.xywh[-1], 'star')
        session.save()
        before, old = result_in(contents(out)), session.learn().findings
        for old_wins in (True, False):
            agreement = property(lambda self, wins=old_wins: (self.findings is old) == wins)
            monkeypatch.setattr(Assessment, 'agreement', agreement)
            assert session.retrain() != old_wins
            assert (result_in(contents(out)) == before) == old_wins
        monkeypatch.undo()
        assert session.learn().agreement > 0.6
        assert score(session.labels, run.truth).f1 > 0.8
    model = (out / 'model.safetensors').read_bytes()
    assert Completer(out).class_names == ('disc', 'square', 'star')
    complete(run.labels, run.images, out, config=run.config)
    assert (out / 'model.safetensors').read_bytes() == model
