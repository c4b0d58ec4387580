"""Simulated people, who each draw some of a dataset's boxes in their own way."""

from typing import Literal

import numpy as np

from ...annotations import Boxes
from ...annotations.geometry import area, intersection

Habit = Literal['random', 'easy', 'careless', 'whole']

# People draw so many of each class, however rare.
_PER_CLASS = 3
# A careless edge lies outside the object by the first share of its side, give or take the second.
_SLOPPINESS = 0.04, 0.08


def draw(
    truth: Boxes, habit: Habit, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, Boxes]:
    """The rows of about ``count`` objects, and the boxes that the person draws around them."""
    if habit == 'whole':
        order = np.argsort(rng.permutation(truth.image.max() + 1)[truth.image], kind='stable')
    else:
        ease = 1 if habit == 'random' else _ease(truth)
        order = np.argsort(rng.exponential(size=len(truth)) / ease)
    each = min(_PER_CLASS, count)
    firsts = [order[truth.label[order] == label][:each] for label in np.unique(truth.label)]
    rows = np.union1d(np.concatenate(firsts), order[: max(count - each * len(firsts), 0)])
    xywh = truth.xywh[rows]
    if habit == 'careless':
        before, after = rng.normal(*_SLOPPINESS, (2, len(rows), 2)) * xywh[:, 2:]
        xywh = xywh + np.c_[-before, before + after]
    return rows, truth[rows].replace(xywh=xywh)


def _ease(truth: Boxes) -> np.ndarray:
    """High for objects that are large for their class, and stand free."""
    corners, ranks, free = truth.xyxy, np.ones(len(truth)), np.ones(len(truth))
    areas = area(corners)
    for label in np.unique(truth.label):
        rows = np.flatnonzero(truth.label == label)
        ranks[rows[np.argsort(areas[rows])]] = np.arange(1, len(rows) + 1) / len(rows)
    for rows in truth.rows_by_image().values():
        covered = intersection(corners[rows, None], corners[rows]).sum(axis=1) / areas[rows] - 1
        free[rows] = 1.01 - covered.clip(0, 1)
    return ranks**2 * free**4
