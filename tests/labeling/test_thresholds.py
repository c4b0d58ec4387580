import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from scipy.special import expit, logit

from mmcompletr.annotations import Annotations, Boxes, Category, Image, Origin
from mmcompletr.labeling.calibration import calibrate
from mmcompletr.labeling.curve import Curve
from mmcompletr.labeling.evidence import Evidence
from mmcompletr.labeling.habits import readiness
from mmcompletr.labeling.held_out_scores import HeldOutScores
from mmcompletr.labeling.holding_out import hold_out, images_to_hide
from mmcompletr.labeling.result import Completion
from mmcompletr.labeling.scorer import first_cut
from mmcompletr.labeling.thresholds import Thresholds
from mmcompletr.labeling.valley import valley

IMAGES = 40


def apart(scores, sides=10, **columns):
    places = 100.0 * np.arange(len(scores)) + 10
    xywh = np.column_stack(np.broadcast_arrays(places, 10, sides, sides))
    return Boxes.of(xywh, score=scores, **columns)


def evidence_of(drawn, classes=1):
    images = tuple(Image(i, f'{i}.png', 10**7, 200) for i in range(IMAGES))
    labels = Annotations(images, tuple(Category(i, str(i)) for i in range(classes)), drawn)
    return Evidence(labels)


def estimate(found, trained_on, held_out=None, classes=1):
    held_out = held_out or Boxes.of()
    calibration = calibrate(found, evidence_of(trained_on, classes), held_out)
    drawn = len(trained_on) + len(held_out)
    return Thresholds.estimate((found), calibration, drawn, len(held_out))


def simulated(seed, level, objects=2000, label=0, gap=2):
    """Scores of objects around the logit ``level`` and of clutter below, and which are objects.

    Larger objects score higher, as they do with a real model.
    """
    rng = np.random.default_rng(seed)
    real, size = np.arange(4 * objects) < objects, rng.normal(size=4 * objects)
    scores = expit(rng.normal(np.where(real, level + 0.4 * size, level - gap), 0.4))
    images = rng.integers(IMAGES, size=len(real))
    return apart(scores, 20 * 1.3**size, label=label, image=images), real


def f1(accepted, real):
    return 2 * (accepted & real).sum() / (accepted.sum() + real.sum())


def drawn_by(habit, found, real, rng):
    objects = np.flatnonzero(real)
    ease = (found.xywh[objects, 2].argsort().argsort() + 1.0) ** 4
    if habit == 'whole':
        return rng.permutation(objects[found.image[objects] < 3])
    odds = None if habit == 'random' else ease / ease.sum()
    return rng.permutation(rng.choice(objects, 1000 if habit == 'half' else 145, False, odds))


@pytest.mark.parametrize('habit', ['random', 'easy', 'whole', 'half'])
@pytest.mark.parametrize('level', [-0.5, 1])
def test_the_estimate_is_near_the_best_threshold_however_people_draw(habit, level):
    found, real = simulated(0, level, gap=2.2)
    rows = drawn_by(habit, found, real, np.random.default_rng(1))
    if habit != 'random':  # a model underrates some of the kinds of object that it was not shown
        unlike = real & (np.arange(len(found)) % 3 == 0) & ~np.isin(np.arange(len(found)), rows)
        found.score[unlike] = expit(logit(found.score[unlike]) - 1)
    held_out, trained_on = np.split(rows, [int(0.3 * len(rows))])
    thresholds = estimate(found, found[trained_on], found[held_out])
    drawn = np.isin(np.arange(len(found)), rows)
    best = max(f1(drawn | (found.score >= t), real) for t in np.linspace(0, 1, 200))
    assert (thresholds.method, thresholds.recall, thresholds.cautious) == ('estimated', None, False)
    assert f1(drawn | thresholds.accepts(found), real) > best - 0.05


@pytest.mark.parametrize('drawn', [100, 1000, 2000])
def test_new_photos_get_the_same_however_fully_the_dataset_was_labelled(drawn):
    found, real = simulated(0, 0)
    held_out = int(0.3 * drawn)
    thresholds = estimate(found, found[held_out:drawn], found[:held_out])
    new, real = simulated(1, 0)
    assert f1(thresholds.on_new_photos().accepts(new), real) > 0.93
    if drawn == 2000:
        assert thresholds.accepts(found[drawn:]).sum() < 10


def test_readiness_follows_size_and_image_if_the_drawing_did():
    found, real = simulated(0, 0, objects=500)
    found, sizes = found[real], np.full((IMAGES, 2), 1e7)

    def chances(drawn):
        return readiness(found, np.ones(len(found)), drawn, sizes)

    large, begun = found.xywh[:, 2] > 25, found.image < 4
    assert chances(np.arange(500) % 5 == 0) == pytest.approx(0.2, abs=0.12)
    for drawn in (large, begun):
        assert chances(drawn)[drawn].mean() > 0.6 > 0.1 > chances(drawn)[~drawn].mean()


def test_a_class_with_nothing_held_out_follows_the_others():
    common, rare = simulated(0, -1)[0], simulated(1, -1, objects=50, label=1)[0]
    rare.xywh[:, 1] += 100
    found = Boxes.concatenate([common, rare])
    trained_on = Boxes.concatenate([common[:100], rare[:3]])
    midpoints = estimate(found, trained_on, common[100:145], classes=2).curve.midpoints
    assert midpoints[1] == pytest.approx(midpoints[0], abs=0.25)


@pytest.mark.parametrize(('drawn', 'accepted'), [(100, 127), (1000, 400)])
def test_three_drawn_boxes_do_not_stand_for_400_where_a_twentieth_is_drawn(drawn, accepted):
    # Three are drawn with a chance of 10% where 6.68 are expected: 127 objects at 100 in 1,900.
    common, rare = apart([0.99] * 2000), apart(np.linspace(0.99, 0.98, 403), label=1, image=1)
    trained_on = Boxes.concatenate([common[:drawn], rare[:3]])
    thresholds = estimate(Boxes.concatenate([common, rare]), trained_on, classes=2)
    assert thresholds.accepts(common).all()
    assert thresholds.accepts(rare[3:]).sum() == pytest.approx(accepted, abs=2)


@pytest.mark.parametrize(
    ('scores', 'between'),
    [
        (np.r_[np.linspace(0.6, 0.8, 20), [0.03] * 20], (0.12, 0.55)),
        (np.r_[np.linspace(0.6, 0.8, 20), np.linspace(0.1, 0.25, 200)], (0.25, 0.55)),
        (expit(np.random.default_rng(0).exponential(0.7, 3000) - 3), None),
        (expit(np.random.default_rng(0).normal(-0.7, 0.2, 3000)), None),
        (
            np.r_[np.linspace(0.75, 0.85, 300), np.linspace(0.3, 0.4, 600), [0.03] * 900],
            (0.4, 0.75),
        ),
    ],
    ids=['a plain scene', 'above clutter', 'clutter alone', 'a hill of background', 'lookalikes'],
)
def test_a_valley_parts_the_hill_of_objects_from_the_rest(scores, between):
    parting = valley(scores, expected=logit(0.4))
    assert (
        parting is None
        if between is None
        else between[0] < expit(parting.wall) <= expit(parting.bottom) < between[1]
    )


def test_a_run_that_cannot_tell_adds_fewer():
    found = apart(np.r_[0.8, 0.8, expit(np.random.default_rng(0).exponential(0.7, 3000) - 3)])
    thresholds = estimate(found, found[:2])
    calibration = calibrate(found, evidence_of(found[:2]), Boxes.of())
    bold = replace(thresholds, cautious=False).placed((found), calibration, 2)
    assert (thresholds.method, thresholds.cautious) == ('fallback', True)
    assert 0 < thresholds.accepts(found).sum() < 0.8 * bold.accepts(found).sum()


def test_a_curve_is_moved_to_hold_as_many_objects_as_before():
    found = apart(expit(np.array([2, 1, -1, -2]) + 0.7))
    assert Curve((0.0,)).holding(2, found).midpoints == pytest.approx((0.7,))


def test_thresholds_come_back_as_they_were_stored():
    found = apart([0.8, 0.8, 0.7, 0.1])
    thresholds = estimate(found, found[:2])
    assert Thresholds.stored(json.loads(json.dumps(asdict(thresholds)))) == thresholds


def test_many_small_classes_still_hold_boxes_out():
    drawn = apart(np.ones(89), label=np.arange(89) // 3)
    held_out, _ = hold_out(drawn, drawn, evidence_of(drawn, 30), 0.3, np.random.default_rng(0))
    assert sorted(held_out.label) == list(range(29))


def test_background_is_no_candidate_unless_the_threshold_is_near():
    found = apart([0.11, 0.09, 0.09, 0.05], label=[0, 0, 1, 1])
    assert Thresholds((0.9, 0.12), 'fixed').candidates(found).xywh[:, 0].tolist() == [10, 210]


def notes_of(thresholds, drawn=(0,) * 10 + (1,) * 10, score=0.9):
    boxes = apart(np.ones(len(drawn)), label=drawn)
    given = Annotations((Image(1, 'a.png'),), (Category(1, 'pear'), Category(2, 'fig')), boxes)
    return ' '.join(Completion(given, apart([score], origin=Origin.COMPLETED), thresholds).notes)


def test_too_little_evidence_is_told_with_what_to_do():
    good = Thresholds((0.5, 0.5), 'estimated', held_out=6, recovered=5)
    assert notes_of(good) == ''
    assert 'Nothing was added' in notes_of(good, score=0.1)
    assert 'Few boxes were drawn of fig (2)' in notes_of(good, (0,) * 10 + (1,) * 2)
    assert 'No box was drawn of fig' in notes_of(good, (0,) * 10)
    poor = replace(good, recovered=2, cautious=True)
    assert 'of 6 drawn boxes held out to test it, it found 2 again' in notes_of(poor)


@pytest.mark.parametrize('drawn', [19, 25, 89])
def test_only_those_with_under_20_boxes_are_asked_for_20(drawn):
    notes = notes_of(Thresholds((0.5, 0.5), 'fallback', cautious=True), np.arange(drawn) % 2)
    assert notes.startswith('This run cannot tell that its boxes are good')
    assert ('Draw 20 or more' in notes) == (drawn < 20)
    assert ' 0 drawn' not in notes


def test_complete_images_are_hidden_while_half_of_each_class_is_left():
    drawn = Boxes.of(np.ones((6, 4)), image=[0, 1, 1, 2, 3, 4], label=[1, 0, 0, 0, 0, 0])
    assert images_to_hide([0, 1, 2, 5], drawn) == (1, 5)
    assert images_to_hide([0], drawn) == ()


def test_held_out_scores_count_on_the_hidden_images_alone():
    images = tuple(Image(i, f'{i}.png') for i in range(3))
    truth = Annotations(images, (Category(1, 'pear'),), apart(np.ones(5), image=[0, 0, 0, 0, 1]))
    accepted = apart(np.ones(3), image=[0, 2, 1])
    assert HeldOutScores.measure(accepted, truth, [0, 2]) == HeldOutScores(
        2, precision=0.5, recall=0.25
    )
    assert HeldOutScores.measure(accepted, truth, [2]) is None


@pytest.mark.parametrize(
    ('chances', 'known', 'threshold'),
    [
        ([0.9] * 10, 10, 0.4),  # half of the expected F1 is 20 / 41
        ([0.6] * 10 + [0.1] * 50, 0, 0.3),  # 7 / 23
        ([0.6] * 10 + [0.1] * 50, 20, 0.4),  # 27 / 63
        ([0.05] * 1000, 1, 0.25),  # 2 / 54, from which every speck would be accepted
        ([], 0, 0.4),
    ],
)
def test_the_first_threshold_falls_where_a_calibrated_model_doubts_much(chances, known, threshold):
    assert first_cut(apart(np.array(chances)), known) == threshold
