import numpy as np
import pytest
from scipy.stats import spearmanr

from mmcompletr.annotations import Boxes, InputError
from mmcompletr.annotations.geometry import iou
from mmcompletr.fusion import build_aggregator, rate_annotators
from tests.fusion.scenes import A, B, C, D, corners, crowd, drawn, orchard, predicted

fuse = build_aggregator().fuse
fuse_full = build_aggregator(coverage='full').fuse
fuse_partial = build_aggregator(coverage='partial').fuse


def with_boxes(labels, xywh, **columns):
    return labels.replace(boxes=Boxes.concatenate([labels.boxes, Boxes.of(xywh, **columns)]))


def score_of_last(consensus):
    return consensus.boxes.score[consensus.members[-1]]


# Between the rows and columns of an orchard.
GAP = [0, 0, 15, 15]


@pytest.mark.parametrize('step', [1, -1])
def test_an_object_that_the_detector_misses_stays(step):
    rows = [(who, box) for who in 'abc' for box in (A, B)]
    assert corners(fuse(drawn(*rows[::step]), predicted(A))) == [A, B]


def test_a_stray_box_leaves_a_good_one_alone():
    consensus = fuse(drawn(('a', A), ('b', A), ('c', B)), predicted(A))
    assert consensus.boxes.xyxy.tolist() == [A, B]
    assert consensus.accepted[0]
    assert consensus.boxes.score[0] > consensus.boxes.score[1]


def test_four_people_who_each_draw_another_object_give_four():
    consensus = fuse(drawn(*zip('abcd', (A, B, C, D), strict=True)))
    assert corners(consensus) == sorted([A, B, C, D])
    assert consensus.coverage == 'partial'
    assert 'Coverage looks partial' in consensus.notes[0]


def test_three_votes_of_ten_are_an_object():
    rows = [(who, A) for who in 'abcdefghij'] + [(who, B) for who in 'abc']
    assert corners(fuse(drawn(*rows))) == [A, B]


def test_two_experts_outweigh_three_who_draw_at_random():
    labels = crowd(orchard(), expert=3, random=8).labels
    by_experts = fuse(with_boxes(labels, [GAP] * 2, annotator=[0, 1]))
    by_others = fuse(with_boxes(labels, [GAP] * 3, annotator=[3, 4, 5]))
    assert score_of_last(by_experts) > 0.5 > score_of_last(by_others)


def test_who_looked_and_drew_nothing_counts_against_a_box():
    labels = crowd(orchard(), average=6).labels
    labels = labels.replace(boxes=labels.boxes[labels.boxes.image > 0])
    seen = with_boxes(labels, GAP, annotator=0)
    unseen = seen.replace(views=frozenset(view for view in seen.views if view[0] > 0))
    assert score_of_last(fuse(seen)) < 0.5 < score_of_last(fuse(unseen))


def test_a_shifted_detector_moves_no_label():
    labels, posteriors = drawn(*[(who, box) for who in 'abc' for box in (A, B, C, D)]), None
    for _ in range(5):
        consensus = fuse(labels, predicted(np.add([A, B, C, D], [2, 0, 2, 0])), posteriors)
        posteriors = consensus.posteriors
    assert corners(consensus) == sorted([A, B, C, D])
    assert posteriors.bias == pytest.approx(0, abs=1e-9)


def test_a_shifted_detector_does_not_drag_a_noisy_crowd():
    clean = orchard()
    labels = crowd(clean, average=3).labels
    shifted = predicted(np.add(clean.boxes.xyxy, [4, 0, 4, 0]), clean.boxes.image)
    moved = fuse(labels, shifted).boxes.xyxy - fuse(labels).boxes.xyxy
    assert np.abs(moved.mean(axis=0)).max() < 0.2


def test_a_prediction_that_nobody_drew_is_no_object():
    assert fuse(drawn(('a', A), ('b', A)), predicted([A, B])).boxes.xyxy.tolist() == [A]


def test_a_good_detector_sorts_the_lone_boxes():
    clean = orchard()
    simulated = crowd(clean, average=3)

    def mistakes(predictions):
        consensus = fuse(simulated.labels, predictions)
        return (consensus.accepted[consensus.members] != (simulated.source >= 0)).sum()

    score = np.random.default_rng(0).uniform(0.3, 0.9, len(clean.boxes))
    assert mistakes(predicted(clean.boxes.xyxy, clean.boxes.image, score=score)) < mistakes(None)


def test_a_detector_that_finds_nothing_changes_nothing():
    labels = crowd(orchard(10), average=3).labels
    assert fuse(labels, predicted([])).boxes.score == pytest.approx(fuse(labels).boxes.score)


@pytest.mark.parametrize('favourite', [0, 1])
def test_the_detector_breaks_a_tie_of_classes(favourite):
    labels = drawn(('a', A, 0), ('b', A, 1), classes=2)
    consensus = fuse(labels, predicted(A, probabilities=np.eye(2)[favourite]))
    assert consensus.boxes.label.tolist() == [favourite]


def test_the_detector_tells_which_of_two_people_is_precise():
    clean = orchard()
    labels = crowd(clean, expert=1, weak=1).labels
    sharp = rate_annotators(fuse(labels, predicted(clean.boxes.xyxy, clean.boxes.image)))['spread']
    assert sharp[0] < sharp[1] / 2


def test_under_partial_coverage_lone_boxes_stay_as_drawn_whatever_the_detector_says():
    clean = orchard(frequencies=(0.9, 0.07, 0.03))
    labels = crowd(clean, share=0.1, expert=3).labels
    found = clean.boxes[::2]
    consensus = fuse(labels, predicted(found.xyxy + 2, found.image, (1, 0, 0)))
    alone = np.bincount(consensus.members)[consensus.members] == 1
    fused = consensus.boxes[consensus.members[alone]]
    assert consensus.coverage == 'partial'
    assert consensus.accepted.all()
    assert np.array_equal(fused.xywh, labels.boxes.xywh[alone])
    assert np.array_equal(fused.label, labels.boxes.label[alone])


@pytest.mark.parametrize('method', [fuse, fuse_full, fuse_partial])
def test_one_annotator_gets_their_boxes_back(method):
    clean = orchard(3, (0.9, 0.1))
    consensus = method(clean)
    fused = consensus.boxes[consensus.members]
    assert consensus.accepted.all()
    assert np.array_equal(fused.xywh, clean.boxes.xywh)
    assert np.array_equal(fused.label, clean.boxes.label)


def test_two_overlapping_boxes_of_one_person_are_two_objects():
    near = [11, 10, 21, 20]
    assert corners(fuse(drawn(('a', A), ('a', near), ('b', near), ('b', A)))) == [A, near]


def test_lone_boxes_are_kept_where_objects_are_hard_and_dropped_where_they_are_plain():
    clean, rng = orchard(), np.random.default_rng(0)
    ease = rng.random(len(clean.boxes))
    parts = [clean.boxes[rng.random(len(ease)) < ease] for _ in range(4)]
    signed = [part.replace(annotator=np.full(len(part), i)) for i, part in enumerate(parts)]
    hard = fuse(clean.replace(boxes=Boxes.concatenate(signed), annotators=tuple('abcd')))
    assert hard.coverage == 'full'
    assert hard.accepted.all()

    simulated = crowd(clean, expert=4)
    plain = fuse(simulated.labels)
    assert plain.accepted[plain.members[simulated.source < 0]].mean() < 0.2


def test_the_order_of_rows_and_annotators_does_not_matter():
    labels = crowd(orchard(8, (0.6, 0.4)), average=3, weak=3).labels
    boxes = labels.boxes[np.random.default_rng(0).permutation(len(labels.boxes))]
    shuffled = labels.replace(
        boxes=boxes.replace(annotator=5 - boxes.annotator), annotators=labels.annotators[::-1]
    )
    one, other = fuse(labels), fuse(shuffled)
    assert one.boxes.xywh == pytest.approx(other.boxes.xywh, abs=1e-3)
    assert one.soft_labels == pytest.approx(other.soft_labels, abs=1e-4)
    assert np.array_equal(one.accepted, other.accepted)


def test_planted_habits_are_recovered():
    clean = orchard(40, (0.5, 0.3, 0.2))
    simulated = crowd(clean, expert=3, average=4, weak=3)
    consensus = fuse(simulated.labels)
    ratings, posteriors = rate_annotators(consensus), consensus.posteriors

    def planted(name):
        return np.array([getattr(habits, name) for habits in simulated.habits])

    confusion = posteriors.confusion / posteriors.confusion.sum(axis=2, keepdims=True)
    false_share = planted('false_boxes') / (planted('false_boxes') + 1 - planted('miss_rate'))
    assert posteriors.bias == pytest.approx(planted('bias'), abs=0.04)
    assert confusion == pytest.approx(planted('confusion'), abs=0.1)
    assert ratings['miss_rate'] == pytest.approx(planted('miss_rate'), abs=0.08)
    assert ratings['false_box_rate'] == pytest.approx(false_share, abs=0.1)
    assert ratings['spread'] == pytest.approx(planted('spread')[:, 0], rel=0.3, abs=0.01)
    assert spearmanr(ratings['agreement'], -planted('miss_rate')).statistic > 0.8


def test_a_known_bias_is_taken_out_of_a_lone_box_under_full_coverage():
    clean = orchard()
    labels = crowd(clean, expert=4).labels
    boxes = labels.boxes
    xywh = boxes.xywh.copy()
    xywh[:, 0] += 0.25 * xywh[:, 2] * (boxes.annotator == 0)
    alone = (boxes.image > 0) | (boxes.annotator == 0)
    fused = fuse(labels.replace(boxes=boxes.replace(xywh=xywh)[alone], views=frozenset())).fused
    overlap = iou(clean.boxes.xyxy[:25, None], fused.boxes.xyxy[fused.boxes.image == 0])
    assert np.median(overlap.max(axis=1)) > 0.8  # 0.6 as drawn


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match='2 annotators with 6,000 classes'):
        fuse(drawn(('a', A), ('b', A), classes=6000))
