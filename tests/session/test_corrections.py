"""Each kind of correction reaches the labels and the outputs, and can be taken back."""

import errno
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image as Picture

from mmcompletr import formats
from mmcompletr.annotations import Boxes, InputError, Origin
from mmcompletr.apis import Session
from mmcompletr.labeling.assessment import Assessment
from mmcompletr.labeling.identity import NO_CLASS
from mmcompletr.labeling.learned import Learned, read_about
from mmcompletr.labeling.scorer import as_inputs
from mmcompletr.runs.photos import photo_digest
from tests.outlines.stand_in import stand_in_for_sam
from tests.session.made_up import World

WORLD = World(images=3, drawn=0.3)


@pytest.fixture(autouse=True)
def no_detector_config(monkeypatch):
    monkeypatch.setattr('mmcompletr.apis.results.write_detector_config', lambda *_, **__: None)


@pytest.fixture
def run(tmp_path):
    return WORLD.write_run(tmp_path)


@pytest.fixture
def photos(run):
    return run.with_name('photos')


@pytest.fixture
def session(run):
    with Session(run, annotator='ann', seed=0) as session:
        yield session


def boxes(session, *states, photo='0.png'):
    return [box for box in session.sheet(photo)['boxes'] if box['state'] in states]


def say(session, type, box, by='ann', photo='0.png', **more):
    seen = {'photo': photo, 'box': box['id'], 'class': box['class'], 'bbox': box['bbox']}
    return session.record([dict(seen, type=type, **more)], by)[-1]


def rows(labels, photo=None):
    names = [labels.images[image].file_name for image in labels.boxes.image]
    columns = names, np.array(labels.class_names)[labels.boxes.label], labels.boxes.xywh.tolist()
    return sorted(
        row[bool(photo) :] for row in zip(*columns, strict=True) if photo in (None, row[0])
    )


def written(run):
    return formats.read(run / 'completed.json')


def place(session, box):
    """The edges of the box with that id in the labels, once for each copy."""
    labelled = session.labels.boxes
    return labelled.xywh[labelled.id == box['id']].tolist()


def test_two_moves_of_one_box_leave_one_box_which_is_a_positive_example(session):
    box, count = boxes(session, 'added')[0], len(session.evidence.standing)
    say(session, 'move', box, to=[200, 1, 8, 8])
    say(session, 'move', box, by='bea', to=[200, 1, 9, 9])  # from a tab that is behind
    assert place(session, box) == [[200, 1, 9, 9]]
    assert len(session.evidence.standing) == count + 1
    assert box['bbox'] not in [each['bbox'] for each in session.sheet('0.png')['boxes']]
    now = session.learn()
    assert now.truth[now.inputs.id == box['id']].tolist() == [['pear', 'fig'].index(box['class'])]
    assert not len(session.evidence.rejected)


def test_votes_are_weighed_and_the_later_one_breaks_a_tie(session):
    box = boxes(session, 'candidate')[0]
    say(session, 'accept', box)
    say(session, 'reject', box, by='cy')
    assert not place(session, box)
    say(session, 'accept', box, by='bea')
    say(session, 'reject', box, by='cy')
    assert place(session, box)
    session.record([dict(type='weigh', weights=dict(cy=2.5))])
    assert not place(session, box)
    assert any('outvoted on 1 box' in note for note in session.notes)
    say(session, 'accept', box, overrule=True)
    assert place(session, box)
    assert not any('outvoted' in note for note in session.notes)


def test_a_move_keeps_the_class_that_another_has_given_since(session):
    session.draw('0.png', (1, 1, 5, 5), 'pear')
    say(session, 'relabel', *boxes(session, 'drawn'), by='bea', to='fig')
    say(session, 'move', *boxes(session, 'drawn'), to=[1, 1, 6, 6])
    assert ('fig', [1, 1, 6, 6]) in rows(session.labels, '0.png')


def test_undo_passes_over_the_weights(session):
    session.draw('0.png', (1, 1, 5, 5), 'pear')
    session.record([dict(type='weigh', weights=dict(cy=2))], 'ann')
    assert session.undo()
    assert not boxes(session, 'drawn')


def test_a_corrected_outline_outlasts_a_report_that_confirms_its_box(session, monkeypatch):
    stand_in_for_sam(monkeypatch)
    (region,) = session.audit(1)
    x, y = np.add(region.bbox[:2], np.divide(region.bbox[2:], 2)).round().tolist()
    box, outline = {'id': 7, 'class': 'fig', 'bbox': [x, y, 4, 4]}, [[x, y, x + 4, y, x, y + 4]]
    say(session, 'draw', box, photo=region.file_name, segmentation=outline)
    session.report(region, [('fig', box['bbox'])])
    assert boxes(session, 'drawn', photo=region.file_name)[0]['outline'] == outline


def test_an_accepted_box_says_so_and_names_its_person(session, run):
    say(session, 'accept', boxes(session, 'added')[0], by='bea')
    say(session, 'accept', boxes(session, 'given')[0], by='cy')
    session.draw('0.png', (1, 1, 5, 5), 'fig')
    session.save()
    entries = json.loads((run / 'completed.json').read_text())['annotations']
    assert [each['attributes'] for each in entries if 'by' in each['attributes']] == [
        dict(by='bea', origin='accepted'),
        dict(by='ann', origin='drawn'),
    ]


def test_deleting_ones_own_box_is_no_negative_example_but_deleting_anothers_is(session):
    for by, negatives in (('ann', 0), ('bea', 1)):
        session.draw('0.png', (1, 1, 5, 5), 'fig')
        say(session, 'reject', *boxes(session, 'drawn'), by=by)
        assert len(session.evidence.rejected) == negatives


def test_the_labels_follow_an_audit_and_its_report_can_be_taken_back(session):
    def within(region, box):
        centre = np.add(box['bbox'][:2], 10) - region.bbox[:2]
        return ((centre > 2) & (centre < np.subtract(region.bbox[2:], 2))).all()

    region, (gone, changed, *kept) = next(
        (region, given)
        for region in session.audit(100)
        if len(given := [b for b in boxes(session, 'given', photo=region[0]) if within(region, b)])
        > 1
    )
    session.draw('0.png', (1, 1, 5, 5), 'fig')
    before, edges = rows(session.labels), np.add(changed['bbox'], 1).tolist()
    session.report(region, [('plum', edges), *((box['class'], box['bbox']) for box in kept)])
    assert (place(session, gone), place(session, changed)) == ([], [edges])
    assert ('plum', edges) in rows(session.labels, region.file_name)
    assert session.undo()
    assert rows(session.labels) == before
    assert session.audit(1000).count(region) == 1


def test_classes_are_renamed_merged_and_removed_and_each_is_undone(session, run):
    before = rows(session.labels)
    session.record([{'type': 'rename_class', 'class': 'pear', 'name': 'birne'}], 'ann')
    session.draw('0.png', (1, 1, 5, 5), 'pear')
    assert session.labels.class_names == ('birne', 'fig', 'pear')
    assert session.undo()
    session.record([{'type': 'merge_class', 'class': 'fig', 'into': 'pear'}], 'ann')
    assert rows(session.labels) == sorted((photo, 'birne', box) for photo, _, box in before)
    assert session.undo()
    session.record([{'type': 'remove_class', 'class': 'pear'}], 'ann')
    assert 'of classes that were removed' in ' '.join(session.save().notes)
    assert rows(written(run)) == [row for row in before if row[1] == 'fig']
    assert Learned.stored(read_about(run / 'model.safetensors')['learned']).labels == (NO_CLASS, 0)
    assert session.undo() and session.undo() and not session.undo()
    assert rows(session.labels) == before


def test_a_class_that_was_complete_does_not_hide_those_merged_into_it(session):
    def added():
        return {box['id'] for box in session.sheet('0.png')['boxes'] if box['state'] == 'added'}

    no_fig_is_missing = {'type': 'complete', 'photo': '0.png', 'class': 'fig'}
    session.record([no_fig_is_missing])
    pears = added()
    session.record([{'type': 'merge_class', 'class': 'pear', 'into': 'fig'}])
    assert pears and pears <= added()
    session.record([no_fig_is_missing])
    assert not added()


def test_a_rejection_outlasts_its_class_and_its_model(session):
    box = next(box for box in boxes(session, 'added') if box['class'] == 'pear')
    say(session, 'reject', box)
    session.record([{'type': 'remove_class', 'class': 'pear'}])
    old = session.learn().findings
    found = Boxes.of(old.detections.xywh + 1, image=old.detections.image, origin=Origin.COMPLETED)
    new = old.with_model(replace(old, detections=found), ['fig'], session.log.standing)
    assert new.detections.id.tolist() == old.detections.id.tolist()
    labels = Assessment.of(new, session.log.standing).labels
    assert len(labels.boxes) > 50
    assert box['id'] not in labels.boxes.id


def test_a_threshold_keeps_its_number_of_boxes_until_it_is_saved_and_then_its_score(session, run):
    session.record([{'type': 'threshold', 'class': 'pear', 'score': 0.5, 'adds': 7}])
    saved = session.save()
    assert np.sum(saved.accepted.label == 0) == 7
    say(session, 'reject', boxes(session, 'candidate')[0])
    session.close()
    with Session(run) as again:
        assert again.classes[0]['threshold'] == saved.thresholds.values[0]


def test_a_calibrated_model_starts_the_scorer_at_its_own_probabilities():
    findings = WORLD.findings
    thresholds = replace(findings.thresholds, calibrated=True)
    start = Assessment.of(replace(findings, thresholds=thresholds)).probabilities
    np.testing.assert_allclose(start.real, findings.detections.objectness)
    np.testing.assert_allclose(start.right, findings.detections.score)
    merged = as_inputs(findings.detections, thresholds, np.zeros(2, int))
    np.testing.assert_allclose(merged.class_probs, 1, rtol=1e-6)


def test_a_broken_save_is_made_up_for_by_the_next_session(run, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, 'No space left on device')

    with monkeypatch.context() as patch, pytest.raises(OSError), Session(run) as session:
        patch.setattr('mmcompletr.apis.results.write_report', full)
        session.draw('0.png', (1, 1, 5, 5), 'fig')
    assert ('fig', [1, 1, 5, 5]) not in rows(written(run), '0.png')
    Session(run).close()
    assert ('fig', [1, 1, 5, 5]) in rows(written(run), '0.png')
    stamp = (run / 'completed.json').stat().st_mtime_ns
    Session(run).close()
    assert (run / 'completed.json').stat().st_mtime_ns == stamp


@pytest.mark.parametrize('name', ['sightings.npz', 'given.json', 'findings.json'])
@pytest.mark.parametrize('deleted', [False, True])
def test_damaged_findings_are_named(run, name, deleted):
    path, before = run / 'findings' / name, rows(written(run))
    path.unlink() if deleted else path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=name):
        Session(run)
    assert rows(written(run)) == before


def truncate(path):
    path.write_bytes(path.read_bytes()[:100])


def move_out_for_a_namesake(path):
    (path.parent / 'other').mkdir()
    Picture.new('RGB', (240, 240), 'red').save(path.parent / 'other' / path.name)
    path.unlink()


@pytest.mark.parametrize(
    'change',
    [
        lambda path: Picture.open(path).rotate(90).save(path),
        lambda path: Picture.open(path).resize((120, 120)).save(path),
        lambda path: path.unlink(),
        truncate,
        move_out_for_a_namesake,
    ],
)
def test_a_changed_or_missing_photo_is_set_aside_until_it_returns(run, photos, change):
    with Session(run) as session:
        session.draw('1.png', (1, 1, 5, 5), 'fig')
    before, content = rows(written(run)), (photos / '1.png').read_bytes()
    change(photos / '1.png')
    with Session.start(run, photos) as session:
        assert '1.png, whose file is missing, unreadable or changed' in str(session.save().notes)
    assert rows(written(run)) == [row for row in before if row[0] != '1.png']
    (photos / '1.png').write_bytes(content)
    Session(run).close()
    assert rows(written(run)) == before


@pytest.mark.parametrize('trained', [False, True])
def test_a_renamed_photo_keeps_its_boxes(run, photos, trained):
    if not trained:
        shutil.rmtree(run)
    with Session.start(run, photos) as session:
        session.draw('1.png', (1, 1, 5, 5), 'fig')
        before = rows(session.labels, '1.png')
    (photos / '1.png').rename(photos / 'renamed.png')
    (photos / '2.png').rename(photos / '1.png')
    with Session.start(run, photos) as session:
        assert rows(session.labels, 'renamed.png') == before
        assert ('fig', [1, 1, 5, 5]) not in rows(session.labels, '1.png')
        assert len(session.photos) == 3


def test_a_jpeg_is_the_same_photo_with_other_tags_but_not_when_it_is_turned(tmp_path):
    def digest(**tags):
        (exif := Picture.Exif()).update({int(tag[1:]): value for tag, value in tags.items()})
        Picture.effect_mandelbrot((64, 48), (-2, -1, 1, 1), 20).save(
            path := tmp_path / f'{tags}.jpg', exif=exif
        )
        return photo_digest(path)

    assert digest() == digest(_315='ann', _274=1) != digest(_274=6)


def test_suggestions_arrive_photo_by_photo_and_join_no_labels(photos, tmp_path):
    with Session.start(tmp_path / 'new', photos) as session:
        assert not session.trained and not session.classes and not session.ask()
        session.draw('0.png', (10, 10, 20, 20), 'pear')
        found = Boxes.of(
            [(10, 11, 20, 20), (50, 10, 20, 20), (90, 10, 20, 20)], score=[1, 0.8, 0.2]
        )
        session.add_detections({'0.png': found, '1.png': found})
        states = [box['state'] for box in session.sheet('0.png')['boxes']]
        assert states == ['drawn', 'added', 'candidate']
        assert len(session.ask(10)) == 5
        session.add_detections({'1.png': found[:1]})
        say(session, 'accept', *boxes(session, 'added'))
        assert len(session.ask(10)) == 2
        assert rows(session.labels, '0.png') == [('pear', [x, 10, 20, 20]) for x in (10, 50)]
    assert not (tmp_path / 'new/completed.json').exists()
