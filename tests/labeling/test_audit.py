"""The audit's regions are a fair sample."""

import numpy as np
import pytest

from mmcompletr.annotations import Boxes
from mmcompletr.labeling.audit import Audit, Baseline, Plan, cut_into_regions, pairs
from mmcompletr.labeling.evidence import region_of
from tests.labeling.orchard import GRID, PITCH, Orchard, dataset


def test_regions_cover_each_point_once_and_hold_about_three_objects():
    truth = Orchard(photos=3).truth
    regions = cut_into_regions(Baseline(truth, Boxes.of()), np.arange(3))
    objects = np.bincount(region_of(truth.boxes, regions), minlength=len(regions))
    assert objects.mean() == pytest.approx(3, abs=0.5)
    assert objects.max() <= 5
    assert regions.xywh[:, 2:].prod(axis=1).sum() == 3 * (GRID * PITCH) ** 2
    corners = np.random.default_rng(0).integers(0, GRID * PITCH, (500, 2))
    assert (region_of(Boxes.of(np.c_[corners, 0 * corners], image=2), regions) >= 0).all()


def test_a_region_is_dealt_as_often_as_its_weight_says():
    orchard = Orchard(photos=4)
    audits = [orchard.audit(8, seed) for seed in range(200)]
    dealt, weights = np.mean([a.reported for a in audits], axis=0), audits[0].planned.score
    assert weights.max() > 1.5 * weights.min()
    assert dealt == pytest.approx(8 * weights / weights.sum(), abs=0.1)
    assert np.mean([a.weights.sum() for a in audits]) == pytest.approx(len(weights), rel=0.03)


def test_photos_without_any_box_are_audited_too():
    nothing = Baseline(dataset(Boxes.of(), ['a.png', 'b.png']), Boxes.of())
    plan = Plan.of(nothing, cut_into_regions(nothing, np.arange(2)), seed=0)
    assert plan.regions.image.tolist() == [0, 1]
    assert np.isfinite(plan.turns).all()


def test_a_box_on_the_edge_of_the_audit_is_not_judged():
    regions = Boxes.of([(0, 0, 50, 100), (50, 0, 50, 100), (100, 0, 50, 100)])
    audit = Audit(regions, np.arange(3), np.array([True, True, False]), Boxes.of())
    centres = [25, 49, 99, 125]
    boxes = Boxes.of([(x - 10, 40, 20, 20) for x in centres])
    assert audit.judging(boxes).tolist() == [0, 0, -1, -1]


def test_a_score_weighs_each_region_by_those_that_it_stands_for():
    # Of a total weight of 12, two regions are dealt: one stands for 12 / 2 / 1, one for 12 / 2 / 3.
    regions = Boxes.of([(0, 0, 100, 100)] * 4, image=range(4), score=[1, 3, 4, 4])
    a, b = (10, 10, 20, 20), (60, 60, 20, 20)
    objects = Boxes.of([a, a, b], image=[0, 1, 1])
    audit = Audit(regions, np.arange(4), np.arange(4) < 2, objects)
    precision, recall, f1 = audit.score(Boxes.of([a, b, a, a], image=[0, 0, 1, 2]))
    assert (precision, recall, f1) == pytest.approx((8 / 14, 8 / 10, 2 / 3))


def test_boxes_pair_off_once_and_within_their_class():
    a = Boxes.of([(0, 0, 10, 10), (1, 0, 10, 10), (50, 0, 10, 10)])
    b = Boxes.of([(1, 0, 10, 10), (50, 0, 10, 10)], label=[0, 1])
    assert [column.tolist() for column in pairs(a, b, 0.5)] == [[1], [0], [1]]
