"""An audit's figures stay true whatever people do next, and reach the run's files."""

import csv
import shutil

import numpy as np
import pytest

from mmcompletr.apis import Session
from mmcompletr.evaluation import score
from mmcompletr.labeling.events import Draw, MergeClass, Reject, RenameClass
from tests.session.made_up import World


def audit(session, world, count):
    for region in (regions := session.audit(count)):
        session.report(region, world.objects_in(*region))
    return regions


def rows_of(path):
    with path.open(encoding='utf-8-sig') as file:
        return list(csv.DictReader(file))


@pytest.fixture
def world():
    return World(images=6)


@pytest.fixture
def run(world, tmp_path):
    return world.write_run(tmp_path)


def test_the_tables_come_and_go_with_the_audit(world, run):
    assert 'were not audited' in (run / 'methods.md').read_text()
    with Session(run, seed=0, annotator='a*b') as session:
        audit(session, world, 1000)
    photos, totals = rows_of(run / 'estimates.csv'), rows_of(run / 'totals.csv')
    assert [*photos[0]] == ['image', 'class', 'labelled', 'estimate', 'low_90', 'high_90']
    true = np.bincount(2 * world.truth.boxes.image + world.truth.boxes.label)
    assert [[*row.values()][2:] for row in photos] == [[str(count)] * 4 for count in true]
    assert [*totals[1].values()] == ['(all)', 'fig', *[str(true[1::2].sum())] * 4]
    assert [*rows_of(run / 'counts.csv')[0]] == ['image', 'pear', 'fig']

    with Session(run, annotator='a*b') as session:
        while session.undo():
            pass
    assert not (run / 'totals.csv').exists()
    assert not (run / 'estimates.csv').exists()


def test_the_methods_tell_what_was_done(world, run):
    (run / 'config.py').write_text("model = dict(pretrained='facebook/dinov2-small')")
    with Session(run, seed=0, annotator='a*b') as session:
        for question in [q for q in session.ask(30) if q.reason == 'found'][:4]:
            session.answer(question, 'pear')
    text = (run / 'methods.md').read_text()
    assert f'{len(world.findings.given.boxes)} were given or drawn, 4 found by the model' in text
    assert r'4 answers on single boxes (a\*b: 4)' in text
    assert '- Oquab et al. 2023. DINOv2' in text
    assert 'Rubin' not in text
    with Session(run) as session:
        audit(session, world, 5)
        figs = session.quality.counts['fig']
    assert f'fig {figs:,.0f}' in (run / 'methods.md').read_text()


def test_the_scorer_learns_nothing_from_reports(world, run):
    with Session(run, seed=0) as session:
        for question in session.ask(10):
            session.answer(question, world.class_in(question))
        before = session.learn().detections.score
        audit(session, world, 10)
        np.testing.assert_array_equal(session.learn().detections.score, before)


def test_the_figures_follow_renamed_and_merged_classes_and_corrected_reports(world, run):
    with Session(run, seed=0) as session:
        audit(session, world, 15)
        before = session.quality
        session.record([RenameClass(class_id='fig', name='date')])
        assert session.quality.counts['date'] == before.counts['fig']
        first = next(report for report in session.evidence.reports if report.objects)
        session.record([Reject(photo=first.photo, **dict(first.objects[0]))])
        assert session.quality.objects == before.objects - 1
        session.record([MergeClass(class_id='fig', into='pear')])
        (count,) = session.quality.counts.values()
        assert count.low <= len(world.truth.boxes) <= count.high


@pytest.mark.parametrize('work', ['answers', 'edits'])
def test_later_work_does_not_bias_the_figures(work, tmp_path):
    errors = []
    for seed in range(5):
        world = World(seed, images=14, features=False)
        with Session(world.write_run(tmp_path / str(seed)), seed=seed) as session:
            audit(session, world, 40)
            if work == 'answers':
                asked = (world.decide(question) for question in session.ask(120))
                session.record(event.model_copy(update=dict(asked=True)) for event in asked)
            else:
                session.record(mending(session, world, images=7))
            quality, true = session.quality, score(session.labels, world.truth)
            total = sum(count.value for count in quality.counts.values())
        shares = quality.precision.value - true.precision, quality.recall.value - true.recall
        errors.append([*shares, total / len(world.truth.boxes) - 1])
    assert np.mean(errors, axis=0) == pytest.approx([0, 0, 0], abs=0.05)


def mending(session, world, images):
    """A person deletes the wrong boxes and draws the missing ones, and leaves the right alone."""
    for photo in (image.file_name for image in session.photos[:images]):
        objects = set(world.objects_in(photo, (0, 0, 1000, 1000)))
        for box in session.sheet(photo)['boxes']:
            if box['state'] == 'candidate':
                continue
            if (shown := (box['class'], tuple(box['bbox']))) not in objects:
                yield Reject(photo=photo, box=box['id'], class_id=shown[0], bbox=shown[1])
            objects.discard(shown)
        for number, (name, bbox) in enumerate(sorted(objects)):
            yield Draw(photo=photo, box=10**6 + number, class_id=name, bbox=bbox)


def test_new_photos_extend_the_audit(run, tmp_path):
    more = World(images=12)
    more.write_photos(tmp_path / 'more')
    with Session(run, seed=0) as session:
        audit(session, World(images=6), 12)
        before = session.quality
        for i in range(6, 12):
            shutil.copy(tmp_path / f'more/{i}.png', tmp_path / 'photos')
        session.rescan()
        assert session.quality.unsearched == 6
        assert session.quality.counts['fig'].value == before.counts['fig'].value
        assert len([*session.quality.photos()]) == 6 * 2

        found = more.findings.detections
        session.add_detections({f'{i}.png': found[found.image == i] for i in range(6, 12)})
        assert (session.quality.unsearched, session.quality.new_photos) == (0, 6)
        regions = audit(session, more, 8)
        assert all(int(region.file_name[:-4]) >= 6 for region in regions)
        assert (session.quality.regions, session.quality.new_photos) == (20, 0)
        assert session.quality.counts['pear'].value > 1.5 * before.counts['pear'].value
