"""Pure functions on arrays of boxes, whose last axis holds the four coordinates."""

import numpy as np

_TINY_AREA = 1e-12


def to_xyxy(xywh: np.ndarray) -> np.ndarray:
    return np.concatenate([xywh[..., :2], xywh[..., :2] + xywh[..., 2:]], axis=-1)


def to_xywh(xyxy: np.ndarray) -> np.ndarray:
    return np.concatenate([xyxy[..., :2], xyxy[..., 2:] - xyxy[..., :2]], axis=-1)


def area(xyxy: np.ndarray) -> np.ndarray:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The area shared by corner boxes, which broadcast: ``a[:, None]`` gives every pair."""
    sides = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0)
    return sides[..., 0] * sides[..., 1]


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of corner boxes, which broadcast."""
    shared = intersection(a, b)
    return shared / np.maximum(area(a) + area(b) - shared, _TINY_AREA)


def share_inside(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The share of ``a`` that lies in ``b``, for corner boxes that broadcast."""
    return intersection(a, b) / np.maximum(area(a), _TINY_AREA)
