"""Cutting images into regions that hold about equally many objects, for an audit to draw from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..annotations import Annotations, Boxes

# Small regions tell more for each object labelled, but more of their objects lie on a border.
OBJECTS_PER_REGION = 3
# A side that is shorter than so many typical objects is not cut.
_LEAST_SIDE = 2.5


class Region(NamedTuple):
    """A part of an image. Its ``bbox`` is left, top, width and height, in pixels as displayed."""

    file_name: str
    bbox: tuple[float, ...]


def shuffled_regions(labels: Annotations, likely: Boxes, seed: int) -> list[Region]:
    """They have whole pixels, and cover each image without overlap.

    Args:
        likely: Where objects may be, each scored with its chance. If that is wrong, an audit's
            intervals are wider, and as true.
    """
    centres, rows = likely.xywh[:, :2] + likely.xywh[:, 2:] / 2, likely.rows_by_image()
    sides = labels.boxes.xywh[~labels.boxes.crowd, 2:].max(axis=1)
    least = max(_LEAST_SIDE * np.median(sides) if len(sides) else 0, 8)
    regions = [
        Region(image.file_name, bbox)
        for index, image in enumerate(labels.images)
        for bbox in _cut(
            np.array([0, 0, image.width or 1, image.height or 1]),
            centres[rows[index]],
            likely.score[rows[index]],
            least,
        )
    ]
    return [regions[row] for row in np.random.default_rng(seed).permutation(len(regions))]


def _cut(
    xywh: np.ndarray, centres: np.ndarray, chances: np.ndarray, least: float
) -> Iterator[tuple[float, ...]]:
    """Across the longer side, between two centres, so that each part gets its share."""
    parts, axis = round(chances.sum() / OBJECTS_PER_REGION), int(xywh[3] > xywh[2])
    start, side = xywh[axis], xywh[axis + 2]
    if parts < 2 or side < least:
        yield tuple(map(float, xywh))
        return
    order = np.argsort(centres[:, axis])
    last = np.searchsorted(chances[order].cumsum(), chances.sum() * (parts // 2) / parts)
    first_side = round(
        np.clip(centres[order[last:][:2], axis].mean() - start, side / 4, side * 0.75)
    )
    first, second, before = xywh.copy(), xywh.copy(), centres[:, axis] < start + first_side
    first[axis + 2], second[axis], second[axis + 2] = (
        first_side,
        start + first_side,
        side - first_side,
    )
    yield from _cut(first, centres[before], chances[before], least)
    yield from _cut(second, centres[~before], chances[~before], least)
