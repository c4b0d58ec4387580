import numpy as np
import pytest
from scipy.special import expit

from mmcompletr.annotations import Annotations, Boxes, Category, Image, Origin
from mmcompletr.completion.calibration import calibrate
from mmcompletr.completion.result import Completion
from mmcompletr.completion.thresholds import Thresholds
from mmcompletr.completion.yardstick import Yardstick, images_to_spare


def apart(scores, **columns):
    return Boxes.of([[20 * i, 0, 10, 10] for i in range(len(scores))], score=scores, **columns)


def simulated(seed, level, objects=2000, label=0):
    """Scores of objects around the logit ``level`` and of clutter below, and which are objects."""
    rng = np.random.default_rng(seed)
    real = np.arange(4 * objects) < objects
    scores = expit(rng.normal(np.where(real, level, level - 2), 0.5))
    return apart(scores, label=label, image=label), real


def f1(accepted, real):
    return 2 * (accepted & real).sum() / (accepted.sum() + real.sum())


@pytest.mark.parametrize('level', [-1.5, 0, 1])
@pytest.mark.parametrize('seed', range(3))
def test_the_estimate_is_near_the_best_threshold_wherever_that_lies(level, seed):
    found, real = simulated(seed, level)
    thresholds = Thresholds.estimate(calibrate(found, found[:100], found[100:145]), 145, 1)
    accepted = thresholds.accepts(found)
    best = max(f1(found.score >= t, real) for t in np.linspace(0, 1, 200))
    assert thresholds.method == 'estimated'
    assert f1(accepted, real) > best - 0.04
    assert thresholds.recall == pytest.approx(accepted[real].mean(), abs=0.12)


def test_a_class_with_nothing_held_out_follows_the_others():
    common, rare = simulated(0, -1)[0], simulated(1, -1, objects=50, label=1)[0]
    found = Boxes.concatenate([common, rare])
    trained_on = Boxes.concatenate([common[:100], rare[:3]])
    values = Thresholds.estimate(calibrate(found, trained_on, common[100:145]), 148, 2).values
    assert values[1] == pytest.approx(values[0], abs=0.05)


@pytest.mark.parametrize(('drawn', 'accepted'), [(100, 127), (1000, 400)])
def test_three_drawn_boxes_do_not_stand_for_400_where_a_twentieth_is_drawn(drawn, accepted):
    # Three are drawn with a chance of 10% where 6.68 are expected: 127 objects at 100 in 1,900.
    common, rare = apart([0.99] * 2000), apart(np.linspace(0.99, 0.98, 403), label=1, image=1)
    trained_on = Boxes.concatenate([common[:drawn], rare[:3]])
    calibration = calibrate(Boxes.concatenate([common, rare]), trained_on, Boxes.of())
    counts = Thresholds.estimate(calibration, drawn + 3, 2).counts(calibration.candidates)
    assert counts.tolist() == pytest.approx([2000 - drawn, accepted], abs=2)


@pytest.mark.parametrize(
    ('scores', 'expected'),
    [
        (np.linspace(0.05, 0.7, 300), 0.44),
        ([0.7, 0.5, 0.3, 0.25, 0.06, 0.05, 0.02], 0.155),
        ([0.78, 0.76, 0.24, 0.15, 0.13], 0.5),
    ],
    ids=['55% of their score in clutter', 'a gap below that in a plain scene', 'the widest gap'],
)
def test_with_too_few_boxes_the_threshold_is(scores, expected):
    found = apart([0.8, 0.8, *scores])
    thresholds = Thresholds.estimate(calibrate(found, found[:2], Boxes.of()), 2, 1)
    assert thresholds.method == 'fallback'
    assert thresholds.values[0] == pytest.approx(expected, abs=0.03)


def test_moved_thresholds_admit_the_same_counts():
    found = apart([0.9, 0.7, 0.3, 0.2], label=[0, 0, 0, 1])
    moved = Thresholds.fixed(0.1, 2).admitting(np.array([2, 0]), found)
    assert moved.values == pytest.approx((0.5, 0.6))


def test_background_is_no_candidate_unless_the_threshold_is_near():
    found = apart([0.11, 0.09, 0.09, 0.05], label=[0, 0, 1, 1])
    assert Thresholds((0.9, 0.12), 'fixed').candidates(found).xywh[:, 0].tolist() == [0, 40]


def notes_of(thresholds, drawn=(0,) * 10 + (1,) * 10, score=0.9):
    boxes = apart(np.ones(len(drawn)), label=drawn)
    given = Annotations((Image(1, 'a.png'),), (Category(1, 'pear'), Category(2, 'fig')), boxes)
    return ' '.join(Completion(given, apart([score], origin=Origin.COMPLETED), thresholds).notes)


def test_too_little_evidence_is_told_with_what_to_do():
    good = Thresholds((0.5, 0.5), 'estimated', held_out=6, recovered=5, recall=0.8)
    assert notes_of(good) == ''
    assert 'Nothing was added' in notes_of(good, score=0.1)
    assert 'Few boxes were drawn of fig (2)' in notes_of(good, (0,) * 10 + (1,) * 2)
    assert 'No box was drawn of fig' in notes_of(good, (0,) * 10)
    assert 'Only 2 of 6 held-out' in notes_of(Thresholds((0.5, 0.5), 'estimated', 6, 2, 0.4))
    assert 'fallback' in notes_of(Thresholds((0.5, 0.5), 'fallback'))


def test_complete_images_are_spared_while_half_of_each_class_is_left():
    drawn = Boxes.of(np.ones((6, 4)), image=[0, 1, 1, 2, 3, 4], label=[1, 0, 0, 0, 0, 0])
    assert images_to_spare([0, 1, 2, 5], drawn) == (1, 5)
    assert images_to_spare([0], drawn) == ()


def test_the_yardstick_counts_on_the_spared_images_alone():
    images = tuple(Image(i, f'{i}.png') for i in range(3))
    truth = Annotations(images, (Category(1, 'pear'),), apart(np.ones(5), image=[0, 0, 0, 0, 1]))
    accepted = apart(np.ones(3), image=[0, 2, 1])
    assert Yardstick.measure(accepted, truth, [0, 2]) == Yardstick(2, precision=0.5, recall=0.25)
    assert Yardstick.measure(accepted, truth, [2]) is None
