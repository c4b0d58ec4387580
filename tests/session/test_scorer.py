"""Answers move the boxes that nobody looked at, and questions find the faults."""

from dataclasses import replace

import numpy as np
import pytest

from mmcompletr.annotations import Boxes, Origin
from mmcompletr.evaluation import score
from mmcompletr.labeling.events import Accept, Draw, Reject
from mmcompletr.labeling.questions import choose
from mmcompletr.labeling.scorer import Probabilities, Scorer, widened
from tests.session.made_up import CLASSES, FIG, LEAF, PEAR, World


def ask(world, count, decisions=()):
    return choose(world.assess(decisions), count)


def answered(world, batches):
    decisions = []
    for _ in range(batches):
        decisions += map(world.decide, ask(world, 20, decisions))
    return decisions


def f1(world, decisions=()):
    return score(world.assess(decisions).labels, world.truth).f1


def with_given(world, boxes):
    world.findings = replace(world.findings, given=world.findings.given.replace(boxes=boxes))


def drawing(world, row, name):
    """A pixel off, as nobody draws a candidate exactly."""
    boxes = world.findings.detections.bare
    return Draw(
        photo=f'{boxes.image[row]}.png', box=row + 1, class_id=name, bbox=boxes.xywh[row] + 1
    )


def test_without_answers_the_models_own_scores_stand():
    world = World()
    assessment = world.assess()
    assert assessment.thresholds == world.findings.thresholds
    assert assessment.detections.score.tolist() == world.findings.detections.score.tolist()


@pytest.mark.parametrize('seed', range(3))
def test_sixty_answers_settle_seven_hundred_boxes(seed):
    world = World(seed)
    decisions = answered(world, 3)
    assert len({event.box for event in decisions}) == 60
    assert f1(world) < 0.65 < 0.9 < f1(world, decisions)


def test_without_features_answers_still_place_the_threshold():
    world = World(features=False)
    too_high = replace(world.findings.thresholds, values=(0.6, 0.6))
    world.findings = replace(world.findings, thresholds=too_high)
    assert f1(world, answered(world, 2)) > f1(world) + 0.15


def test_one_answer_in_ten_may_be_wrong():
    world = World()
    decisions = answered(world, 4)
    for turn in range(0, len(decisions), 10):
        seen = decisions[turn].model_dump(include={'photo', 'box', 'class_id', 'bbox'})
        decisions[turn] = (Accept if isinstance(decisions[turn], Reject) else Reject)(**seen)
    assert f1(world, decisions) > 0.85


def test_drawn_boxes_bring_up_their_like_and_nothing_else():
    world = World()
    before = world.assess()
    missed = np.flatnonzero(before.unsettled & ~before.accepted & (world.kind == FIG))
    after = world.assess(drawing(world, row, 'fig') for row in missed[:10])
    assert after.accepted[missed[10:]].mean() > 0.5
    assert (after.detections.label[missed[10:]] == FIG).mean() > 0.9
    assert after.accepted[world.kind == LEAF].sum() <= before.accepted[world.kind == LEAF].sum()


def test_a_new_class_spreads_to_its_like():
    world = World()
    leaves = np.flatnonzero(world.kind == LEAF)
    after = world.assess(drawing(world, row, 'leaf') for row in leaves[:10])
    assert after.labels.class_names == (*CLASSES, 'leaf')
    assert (after.detections.label[leaves] == 2).mean() > 0.9
    assert (after.detections.label[world.kind == PEAR] == 2).mean() < 0.05


def test_what_was_learned_survives_json():
    world = World()
    assessment = world.assess(answered(world, 1))
    again = Scorer.stored(assessment.scorer.to_json())(assessment.inputs)
    assert again.right.tolist() == assessment.detections.score.tolist()


def test_every_finite_half_is_widened_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = halves[np.isfinite(halves)]
    assert widened(finite).tobytes() == finite.astype(np.float32).tobytes()


def test_the_cut_gives_the_best_expected_f1():
    chances = np.sort(np.random.default_rng(0).beta(0.5, 0.8, 2000))[::-1]
    expected = 2 * (50 + chances.cumsum()) / (100 + np.arange(1, 2001) + chances.sum())
    cut = Probabilities(chances, np.zeros(2000), np.ones(2000)).best_cut(chances >= 0, 50)
    assert cut == pytest.approx(expected.max() / 2, abs=0.002)


def test_swapped_classes_come_up_first():
    world = World(drawn=1)
    boxes = world.truth.boxes
    swaps = np.arange(len(boxes)) % 20 == 0
    with_given(world, boxes.replace(label=np.where(swaps, 1 - boxes.label, boxes.label)))
    questions = [q for q in ask(world, 2 * swaps.sum()) if q.reason == 'wrong class']
    assert sum(world.class_in(q) != q.class_name for q in questions) >= 0.9 * swaps.sum()
    # Nothing changes until someone says so.
    assert world.assess().labels.boxes.label[: len(boxes)][swaps].tolist() != [*boxes.label[swaps]]


def test_duplicates_disputes_and_boxes_on_nothing_are_asked_about():
    world = World(images=1, drawn=1)
    first = world.truth.boxes[:1]
    disputed = Boxes.of([(2, 2, 6, 6)], origin=Origin.FUSED, score=0.6)
    faulty = [first.replace(xywh=first.xywh + 1), disputed, Boxes.of([(32, 32, 6, 6)])]
    with_given(world, Boxes.concatenate([world.truth.boxes, *faulty]))
    reasons = {q.bbox: q.reason for q in ask(world, 100) if q.reason != 'found'}
    assert [reasons[tuple(box.xywh[0])] for box in faulty] == ['duplicate', 'disputed', 'no object']


def test_a_batch_passes_over_copies_but_not_over_boxes_that_are_merely_alike():
    world = World(images=1, drawn=0)
    seen = world.findings.detections[:5]
    # The second box looks just like the first, and the next two have a cosine of 0.7 to it.
    looks = np.c_[np.sqrt([0.7] * 4 + [0]), np.sqrt(0.3) * np.eye(4)[[0, 0, 1, 2, 3]]]
    scores = np.array([0.34, 0.335, 0.33, 0.325, 0.315])
    seen = seen.bare.replace(score=scores, label=np.zeros(5, int), features=looks)
    world.findings = replace(world.findings, detections=seen)
    rows = [seen.xywh.tolist().index([*question.bbox]) for question in ask(world, 5)]
    assert rows == [0, 2, 3, 4, 1]


def test_questions_run_out():
    world = World(images=1)
    assert ask(world, 25, answered(world, 3)) == []
    blind = replace(world.findings, detections=world.findings.detections[:0])
    world.findings = blind
    assert {question.reason for question in ask(world, 25)} == {'no object'}
