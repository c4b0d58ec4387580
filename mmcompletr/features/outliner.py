"""Outlines of objects, from their boxes or from clicks."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
import torch
from numpy.typing import ArrayLike

from ..annotations.geometry import area, to_xyxy
from ..annotations.outlines import Outline
from .photo import Photo
from .pretrained import SAM
from .sam import CELL, STRIDES, Sam
from .store import FeatureStore
from .tiling import Scales, Tile, Tiling, cut

# Lengths are in cells. Attention makes larger tiles cost more for each pixel.
_TILING = Tiling(cell=CELL, typical_side=1.6, max_scale=2, longest=28, margin=3)
# In pixels: a photo is reduced no further than to this longer side, which is cheap already.
_LEAST_EXTENT = 640
# The decoder sees this far past a box: so many pixels of the tile, and this share of the box.
_CONTEXT, _CONTEXT_SHARE = 48, 1 / 3
# A part of a mask with less than this share of the largest is a speck.
_LEAST_PART = 0.2
# The logit of a place that a person has clicked.
_SURE = 4
# Of SAM's masks, the one that fills a box.
WHOLE = -1

Points = Sequence[Sequence[float]]


@dataclass(frozen=True, eq=False)
class Masks:
    """SAM's three answers to one prompt, on a grid in the photo.

    Attributes:
        logits: Masks x rows x columns, from a part of the object to the whole.
        quality: The IoU that SAM expects of each.
        origin: The left and top of the grid, in the photo's pixels. ``step`` is a cell's size.
    """

    logits: np.ndarray
    quality: np.ndarray
    origin: np.ndarray
    step: np.ndarray

    @property
    def places(self) -> np.ndarray:
        """Rows x columns x the centre of each cell."""
        cells = np.meshgrid(*map(np.arange, self.logits.shape[:0:-1]))
        return self.origin + (np.stack(cells, axis=-1) + 0.5) * self.step

    def likeliest(self, side: float | None) -> int:
        """Objects of a class differ in size, but less than a part or a cluster does from them."""
        areas = (self.logits > 0).sum(axis=(1, 2)).clip(1) * self.step.prod()
        likeness = np.minimum(areas / side**2, side**2 / areas) ** 0.25 if side else 1
        return int(np.argmax(self.quality * likeness))

    def obeying(self, clicks: np.ndarray, mask: int) -> np.ndarray:
        """A mask's logits, bent smoothly around each click that SAM has overruled."""
        logits = self.logits[mask]
        reach = np.sqrt(np.count_nonzero(logits > 0) / 16 + 1) * self.step
        for *point, inside in clicks:
            nearness = np.exp(-np.square((self.places - point) / reach).sum(axis=2))
            if ((logit := logits.flat[nearness.argmax()]) > 0) != inside:
                logits = logits + nearness * ((_SURE if inside else -_SURE) - logit)
        return logits

    def outline(self, logits: np.ndarray, inside: Points = ()) -> Outline | None:
        """Without holes, which polygons cannot hold, and without specks that nobody clicked."""
        if not (traced := Outline.traced(logits, self.origin, self.step)):
            return None
        parts, clicks = traced.parts, shapely.MultiPoint(inside)
        kept = [
            shapely.Polygon(part.exterior)
            for part in parts
            if part.area >= _LEAST_PART * parts[0].area or part.intersects(clicks)
        ]
        return Outline(shapely.union_all(kept).simplify(self.step.min() / 40))


class Outliner:
    """Shows SAM each photo at the scale that suits its objects, and only the tiles that hold one.

    SAM is downloaded and loaded on first need. Every method takes ``side``, the size of a typical
    object on the photo, which sets the scale. Without it, the photo is one tile.
    """

    def __init__(self, device: str | None = None, pretrained: str = SAM) -> None:
        self._sam = Sam(pretrained).to(device or ('cuda' if torch.cuda.is_available() else 'cpu'))
        self._store = FeatureStore()

    def prepare(self, path: Path, side: float | None = None) -> None:
        """Do the slow part ahead, so that any click on the photo is answered at once."""
        for tile in next(_pyramid(Photo.of(path), side)):
            self._store.get(tile, [self._sam])

    def outline(
        self,
        path: Path,
        box: ArrayLike | None = None,
        inside: Points = (),
        outside: Points = (),
        side: float | None = None,
    ) -> Outline | None:
        """Of the object in a ``box`` (xywh), or under the clicks ``inside`` it, or both."""
        if box is None and not len(inside):
            return None
        clicks = np.array([*((*p, 1) for p in inside), *((*p, 0) for p in outside)]).reshape(-1, 3)
        corners = None if box is None else _extent([*to_xyxy(np.array(box)).reshape(2, 2), *inside])
        masks = self.masks(path, corners, side, clicks)
        mask = WHOLE if box is not None else masks.likeliest(side)
        return masks.outline(masks.obeying(clicks, mask), inside)

    def masks(
        self,
        path: Path,
        corners: np.ndarray | None,
        side: float | None,
        clicks: np.ndarray | None = None,
    ) -> Masks:
        """For a box's ``corners``, or ``clicks`` (rows of x, y and whether inside), or both."""
        clicks = np.empty((0, 3)) if clicks is None else clicks
        extent = _extent([*clicks[:, :2], *(() if corners is None else corners.reshape(2, 2))])
        tile = _tile_that_holds(extent, Photo.of(path), side)
        scale, origin = np.array(tile.scale_factor), tile.origin[:2]
        window = _around(tile.working_corners(extent), tile, whole=corners is None)
        logits, quality = self._sam.decode(
            self._store.get(tile, [self._sam]),
            window,
            None if corners is None else tile.working_corners(corners),
            np.c_[(clicks[:, :2] - origin) * scale, clicks[:, 2]],
        )
        return Masks(logits, quality, origin + window[:2] / scale, STRIDES[0] / scale)


def _pyramid(photo: Photo, side: float | None) -> Iterator[list[Tile]]:
    """The tiles at the scale for ``side``, then at half of it, until the photo is one tile.

    Scales move in half octaves, so that a few more boxes keep what is cached.
    """
    scale = _TILING.longest * CELL / max(photo.size)
    if side:
        wanted = max(_TILING.typical_side * CELL / side, _LEAST_EXTENT / max(photo.size))
        scale = 2 ** (round(2 * math.log2(wanted)) / 2)
    scale = min(scale, _TILING.max_scale)
    while len(tiles := cut(photo, _TILING, Scales(scale))) > 1:
        yield tiles
        scale /= 2
    yield tiles


def _tile_that_holds(corners: np.ndarray, photo: Photo, side: float | None) -> Tile:
    corners = corners.clip(0, np.tile(photo.size, 2))
    for tiles in _pyramid(photo, side):
        windows = np.array([tile.window for tile in tiles])
        room = np.c_[corners[:2] - windows[:, :2], windows[:, 2:] - corners[2:]]
        # Where the photo ends, no other tile would show more.
        at_edge = windows == np.r_[windows[0, :2], windows[-1, 2:]]
        least = np.where(at_edge, np.inf, room).min(axis=1)
        if least.max() >= 0:
            break
    return tiles[least.argmax()]


def _around(corners: np.ndarray, tile: Tile, whole: bool) -> np.ndarray:
    """The window for the decoder, in whole strides of the tile."""
    stride, size = STRIDES[-1], np.array(tile.size)
    if whole:
        return np.r_[0, 0, size]
    context = _CONTEXT + _CONTEXT_SHARE * math.sqrt(area(corners))
    start = (np.floor((corners[:2] - context) / stride) * stride).clip(0, size - stride)
    end = (np.ceil((corners[2:] + context) / stride) * stride).clip(stride, size)
    return np.r_[start, end].astype(int)


def _extent(points: ArrayLike) -> np.ndarray:
    return np.r_[np.min(points, axis=0), np.max(points, axis=0)].astype(float)
