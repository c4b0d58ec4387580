"""YOLO with a polygon in each row, on which Ultralytics trains instance segmentation."""

from collections import Counter
from pathlib import Path

import numpy as np

from ...annotations import Annotations
from ...annotations.problems import counted
from ..reading import Reading
from ..shapes import to_corners
from ..writing import Box
from . import reader
from .export import write_dataset

SUFFIX = ''

_NO_OUTLINE = (
    'Wrote {} without an outline as a rectangle, since Ultralytics needs a polygon in every row. '
    '`complete --outlines` makes the outlines.'
)
_OTHER_BOX = 'YOLO takes a box from its outline, which moves {} by more than a pixel.'


def read(reading: Reading) -> None:
    reader.read(reading, task='segment')


def write(labels: Annotations, path: Path) -> list[str]:
    from ...annotations.outlines import Outline  # slow to import

    told: Counter[str] = Counter()

    def shares(box: Box, size: tuple[int, int]) -> list[float]:
        left, top, right, bottom = corners = to_corners(box.xywh)
        if outline := Outline.of(box.extra):
            rings = (ring for part in outline.parts for ring in (part.exterior, *part.interiors))
            points = _bridged([np.array(ring.coords[:-1]) for ring in rings])
            told[_OTHER_BOX] += not np.allclose(outline.region.bounds, corners, rtol=0, atol=1)
        else:
            points = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
            told[_NO_OUTLINE] += 1
        return (points / size).clip(0, 1).ravel().tolist()

    notes = write_dataset(labels, path, shares, 'segment')
    return [*(note.format(counted(n, 'box')) for note, n in told.items() if n), *notes]


def _bridged(rings: list[np.ndarray]) -> np.ndarray:
    """One polygon, which reaches each further piece or hole and returns by the same line."""
    from scipy.spatial import KDTree

    path, *others = rings
    for ring in others:
        distances, nearest = KDTree(path).query(ring)
        there = distances.argmin()
        here, ring = nearest[there], np.roll(ring, -there, axis=0)
        path = np.concatenate([path[: here + 1], ring, ring[:1], path[here:]])
    return path
