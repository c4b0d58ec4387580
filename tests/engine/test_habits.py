"""The simulated people of pre-training draw as their habits say."""

import numpy as np
import pytest

from mmcompletr.annotations import Boxes
from mmcompletr.engine.pretraining.habits import draw

ROWS = np.arange(1000)
# Twenty photos. One object in a hundred is of a rare class, and one in five shares its place.
COVERED = ROWS % 10 >= 8
TRUTH = Boxes.of(
    np.c_[
        100 * (ROWS % 50 - (ROWS % 10 == 9)),
        0 * ROWS,
        np.random.default_rng(0).uniform(20, 60, (1000, 1)).repeat(2, axis=1),
    ],
    image=ROWS // 50,
    label=(ROWS % 100 == 0).astype(int),
)


def drawn_by(habit, count=200):
    return draw(TRUTH, habit, count, np.random.default_rng(1))


@pytest.mark.parametrize('habit', ['random', 'easy', 'careless', 'whole'])
@pytest.mark.parametrize('count', [10, 200])
def test_everyone_draws_about_so_many_objects_once_and_three_of_a_rare_class(habit, count):
    rows, boxes = drawn_by(habit, count)
    assert count - 6 <= len(set(rows)) == len(boxes) <= count
    assert np.count_nonzero(boxes.label) >= 3
    assert (boxes.image == TRUTH.image[rows]).all()
    assert np.array_equal(boxes.xywh, TRUTH.xywh[rows]) == (habit != 'careless')


def test_the_easy_objects_are_large_and_free_and_random_ones_are_typical():
    (easy, _), (random, _) = drawn_by('easy'), drawn_by('random')
    assert TRUTH.xywh[random, 2].mean() == pytest.approx(40, abs=2.5)
    assert COVERED[random].mean() == pytest.approx(0.2, abs=0.08)
    assert TRUTH.xywh[easy, 2].mean() > 46
    assert COVERED[easy].mean() < 0.05


def test_careless_edges_scatter_and_mostly_lie_outside():
    rows, boxes = drawn_by('careless')
    outwards = (boxes.xyxy - TRUTH.xyxy[rows]) * [-1, -1, 1, 1] / TRUTH.xywh[rows, 2:3]
    assert 0.02 < outwards.mean() < outwards.std() < 0.15


def test_whole_photos_are_drawn_one_after_another():
    counts = np.sort(np.bincount(drawn_by('whole')[1].image))[::-1]
    assert counts[:3].tolist() == [50, 50, 50]
    assert counts[4:].sum() <= 3, 'only the rare class is looked for elsewhere'
