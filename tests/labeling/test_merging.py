import numpy as np
import pytest

from mmcompletr.annotations import Boxes
from mmcompletr.annotations.geometry import iou
from mmcompletr.labeling.merging import SAME_OBJECT_IOU, distinct, finds, is_new, same_object


def scattered(rng, count):
    xywh = np.c_[rng.uniform(0, 30, (count, 2)), rng.uniform(5, 60, (count, 2))]
    return Boxes.of(xywh, image=rng.integers(3, size=count), score=rng.random(count))


@pytest.mark.parametrize('seed', range(5))
def test_the_index_misses_no_pair(seed):
    rng = np.random.default_rng(seed)
    a, b = scattered(rng, 300), scattered(rng, 200)
    expected = (iou(a.xyxy[:, None], b.xyxy) > SAME_OBJECT_IOU) & (a.image[:, None] == b.image)
    assert set(zip(*same_object(a, b), strict=True)) == set(zip(*expected.nonzero(), strict=True))


def test_an_object_gets_one_box_and_one_class():
    found = Boxes.of([[0, 0, 10, 10], [1, 0, 10, 10], [1, 0, 10, 10]], label=[0, 1, 1])
    kept = distinct(found.replace(score=np.array([0.4, 0.8, 0.3]), image=np.array([0, 0, 1])))
    assert (kept.label.tolist(), kept.score.tolist()) == ([1, 1], [0.8, 0.3])


def test_a_suppressed_box_suppresses_no_other():
    chain = Boxes.of([[0, 0, 10, 10], [3, 0, 10, 10], [6, 0, 10, 10]], score=[0.9, 0.8, 0.7])
    assert distinct(chain).score.tolist() == [0.9, 0.7]


def test_a_drawn_box_is_never_found_again_under_any_class():
    drawn = Boxes.of([[0, 0, 10, 10]])
    found = Boxes.of([[1, 0, 10, 10], [1, 0, 10, 10], [8, 0, 10, 10]], label=1, image=[0, 1, 0])
    assert is_new(found, drawn).tolist() == [False, True, True]


def test_a_crowd_takes_in_the_boxes_of_its_class():
    crowd = Boxes.of([[0, 0, 100, 100]], crowd=True)
    found = Boxes.of([[90, 90, 10, 10], [90, 90, 10, 10], [96, 0, 10, 10]], label=[0, 1, 0])
    assert is_new(found, crowd).tolist() == [False, True, True]


def test_a_wanted_box_is_found_once_by_its_best_box_of_any_class():
    found = Boxes.of([[0, 0, 10, 10]] * 3, score=[0.5, 0.7, 0.9], label=[0, 0, 1])
    assert finds(found, Boxes.of([[1, 0, 10, 10]])).tolist() == [False, False, True]


def test_empty_tables():
    none, one = Boxes.of(), Boxes.of([0, 0, 1, 1])
    assert (len(distinct(none)), len(is_new(none, one)), len(finds(none, one))) == (0, 0, 0)
    assert (is_new(one, none).tolist(), finds(one, none).tolist()) == ([True], [False])
