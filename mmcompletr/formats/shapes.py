"""What people draw, as the upright box around it and, where it has one, its outline."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pycocotools.mask

from ..annotations import InputError
from ..annotations.geometry import share_inside
from .images import MAX_PIXELS
from .values import XYWH, expect, number, numbers, tidy


class Shape(NamedTuple):
    """``outline`` is COCO's ``segmentation``. An ``enclosed`` shape was no upright box."""

    xywh: XYWH
    outline: Any = None
    enclosed: bool = False


def from_corners(left: float, top: float, right: float, bottom: float) -> Shape:
    return Shape([left, top, *tidy([right - left, bottom - top])])


def to_corners(xywh: XYWH) -> list[float]:
    x, y, width, height = xywh
    return [x, y, *tidy([x + width, y + height])]


def around(coordinates: Iterable[Any]) -> Shape:
    """The box around points given as x, y, x, y, ..., such as the corners of a rotated one."""
    values = [number(value, 'each coordinate') for value in coordinates]
    if not values or len(values) % 2 or not all(map(math.isfinite, values)):
        raise InputError(
            f'the outline must be pairs of finite numbers (found {len(values)} values)'
        )
    xs, ys = values[::2], values[1::2]
    upright = len(set(xs)) <= 2 and len(set(ys)) <= 2 and len(values) != 6
    return Shape(tidy([min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)]), None, not upright)


def polygon(coordinates: Iterable[Any]) -> Shape:
    ring = [number(value, 'each coordinate') for value in coordinates]
    return Shape(around(ring).xywh, [ring], enclosed=True)


def flattened(points: Any) -> list[Any]:
    """x, y, x, y, ... from a list of pairs, or of objects with x and y."""
    return [
        value
        for point in expect(points, list, 'points')
        for value in (
            numbers(point, 'x', 'y') if isinstance(point, dict) else expect(point, list, 'a point')
        )
    ]


def rotated(xywh: XYWH, degrees: float, pivot: tuple[float, float] = (0.5, 0.5)) -> Shape:
    """A box turned clockwise about ``pivot``, which is given in shares of its sides."""
    if not degrees:
        return Shape(xywh)
    x, y, width, height = xywh
    cos, sin = _turn(degrees)
    left, top = pivot[0] * width, pivot[1] * height
    corners = []
    for dx in (-left, width - left):
        for dy in (-top, height - top):
            corners += [x + left + dx * cos - dy * sin, y + top + dx * sin + dy * cos]
    return around(corners)._replace(enclosed=True)


def ellipse(*centre_and_radii: float, degrees: float = 0) -> Shape:
    x, y, across, down = centre_and_radii
    cos, sin = _turn(degrees)
    dx, dy = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
    return Shape(tidy([x - dx, y - dy, 2 * dx, 2 * dy]), enclosed=True)


def masked(x: int, y: int, pixels: np.ndarray, size: tuple[int, int] | None) -> Shape:
    """A box filled with a mask. COCO's run lengths cover the whole image, so they need its size."""
    (height, width), (columns, rows) = pixels.shape, size or (0, 0)
    fits = 0 <= x <= columns - width and 0 <= y <= rows - height
    if not (fits and 0 < columns * rows <= MAX_PIXELS):
        return Shape([x, y, width, height], enclosed=True)
    mask = np.zeros((rows, columns), np.uint8, order='F')
    mask[y : y + height, x : x + width] = pixels
    return Shape([x, y, width, height], _as_json(pycocotools.mask.encode(mask)), enclosed=True)


def joined(pieces: Sequence[Shape]) -> Shape:
    """The visible pieces of one object. A box that was drawn around them counts as it is."""
    outlines = [piece.outline for piece in pieces if piece.outline]
    corners = np.array([to_corners(piece.xywh) for piece in pieces])
    xywh = around(corners.ravel().tolist()).xywh
    for piece, box in zip(pieces, corners, strict=True):
        if not piece.enclosed and (share_inside(corners, box) > 0.5).all():
            xywh = piece.xywh
    masks = [outline for outline in outlines if isinstance(outline, dict)]
    rings = [ring for outline in outlines if isinstance(outline, list) for ring in outline]
    if not masks:
        return Shape(xywh, rings, enclosed=True)
    masks += pycocotools.mask.frPyObjects(rings, *masks[0]['size']) if rings else []
    return Shape(xywh, _as_json(pycocotools.mask.merge(masks)), enclosed=True)


def _as_json(mask: Any) -> dict[str, Any]:
    """Run lengths from pycocotools, whose text is bytes."""
    return {'size': mask['size'], 'counts': mask['counts'].decode()}


def _turn(degrees: float) -> tuple[float, float]:
    if not math.isfinite(degrees):
        raise InputError(f'the rotation must be finite (found {degrees})')
    return math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
