"""YOLO with keypoints after each box. Ultralytics trains poses on such rows, and no detector."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from ...annotations import Annotations
from ...annotations.problems import counted
from ..values import Json
from ..writing import Box
from . import export
from .reader import read

SUFFIX = ''

__all__ = ['SUFFIX', 'read', 'write']

_NONE = 'No box has keypoints, so this is a dataset of boxes alone.'
_WITHOUT = 'Wrote {} without valid keypoints as having none in sight.'
_OUTSIDE = 'Left out keypoints that lie outside the image ({}), as YOLO requires.'


def write(labels: Annotations, path: Path) -> list[str]:
    if not (count := max((len(_points(extra or {})) for extra in labels.boxes.extra), default=0)):
        return [_NONE, *export.write(labels, path)]
    told: Counter[str] = Counter()

    def shares(box: Box, size: tuple[int, int]) -> list[float]:
        points = _points(box.extra) / (*size, 1)
        outside = ((points[:, :2] < 0) | (points[:, :2] > 1)).any(axis=1)
        told[_WITHOUT] += not len(points)
        told[_OUTSIDE] += bool(points[outside, 2].any())
        points[outside] = 0
        padded = np.pad(points.ravel(), (0, 3 * count - points.size))
        return [*export.centre_and_sides(box, size), *padded.tolist()]

    # Which keypoint each becomes in a mirror. Without that, Ultralytics trains without flips.
    mirrored = {'flip_idx': labels.extra['flip_idx']} if 'flip_idx' in labels.extra else {}
    notes = export.write_dataset(labels, path, shares, 'pose', kpt_shape=[count, 3], **mirrored)
    return [*(note.format(counted(n, 'box')) for note, n in told.items() if n), *notes]


def _points(extra: Json) -> np.ndarray:
    """The x, y and visibility of each. Readers carry the field along, whatever it holds."""
    with suppress(TypeError, ValueError):
        points = np.array(extra.get('keypoints', ()), float).reshape(-1, 3)
        if np.isfinite(points).all():
            return points
    return np.empty((0, 3))
