"""The scale at which images are worked on, and the tiles that they are cut into."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..annotations import Boxes
from ..annotations.geometry import area
from .photo import Photo

# Each coarser scale is this many times smaller than the one before, and so costs a sixteenth.
SCALE_STEP = 4
# Neighbouring scales both answer for objects within this factor of the size at which they meet.
_SIZE_OVERLAP = 1.3
# How many times the work may grow for each share of the drawn boxes that is of a small class.
_WORK_PER_SHARE = 40
# The scale falls by this power of an image's cost: ten times the cells cost four times as much.
_THRIFT = 0.2
_NO_PHOTO = Photo(Path(), (0, 0))


@dataclass(frozen=True)
class Tile:
    """A part of an image.

    Attributes:
        window: Its corners, in the image's pixels.
        core: The corners of the part that it answers for. An image's cores do not overlap, and
            together cover the plane.
        size: The width and height that the window is resized to.
        sides: It answers for objects between these sizes, in the image's pixels. Tiles of other
            scales see the rest.
        photo: Which image it is of. :func:`cut` fills that in.
    """

    window: tuple[float, float, float, float]
    core: tuple[float, float, float, float]
    size: tuple[int, int]
    sides: tuple[float, float] = (0, math.inf)
    photo: Photo = _NO_PHOTO

    @classmethod
    def whole(cls, width: int, height: int, photo: Photo = _NO_PHOTO) -> Tile:
        plane = -math.inf, -math.inf, math.inf, math.inf
        return cls((0, 0, width, height), plane, (width, height), photo=photo)

    def pixels(self) -> np.ndarray:
        """At its working size, in RGB."""
        return self.photo.pixels(self.window, self.size)

    @property
    def origin(self) -> np.ndarray:
        """What to add to corners in the window to get corners in the image."""
        return np.tile(self.window[:2], 2)

    @property
    def scale_factor(self) -> tuple[float, float]:
        left, top, right, bottom = self.window
        return self.size[0] / (right - left), self.size[1] / (bottom - top)

    def working_corners(self, xyxy: np.ndarray) -> np.ndarray:
        """From the image's pixels to those of the resized window."""
        return (xyxy - self.origin) * np.tile(self.scale_factor, 2)

    def suits(self, xyxy: np.ndarray) -> np.ndarray:
        """Which boxes have a size that it answers for."""
        sides = np.sqrt(area(xyxy).clip(0))
        return (self.sides[0] <= sides) & (sides < self.sides[1])

    def answers_for(self, xyxy: np.ndarray) -> np.ndarray:
        """Which boxes suit it, and reach the core with their middle half.

        Centres would not do: two tiles may each see an object's centre just across their seam.
        """
        quarter = (xyxy[:, 2:] - xyxy[:, :2]) / 4
        starts, ends = xyxy[:, :2] + quarter, xyxy[:, 2:] - quarter
        return ((ends >= self.core[:2]) & (starts < self.core[2:])).all(axis=1) & self.suits(xyxy)


class Scales(NamedTuple):
    """What the drawn boxes made of a :class:`Tiling`. A model and a dataset's metainfo keep it.

    Attributes:
        scale: The working scale, or None for a model that sees whole images.
        stretch: How many times more heights are scaled than widths.
    """

    scale: float | None = None
    coarse_scales: tuple[float, ...] = ()
    stretch: float = 1

    @classmethod
    def stored(cls, fields: Mapping) -> Scales:
        coarse_scales = tuple(fields.get('coarse_scales', ()))
        return cls(fields.get('scale'), coarse_scales, fields.get('stretch', 1))


@dataclass(frozen=True)
class Tiling:
    """How to scale and cut images. Lengths are in cells, the backbone's tokens.

    Attributes:
        cell: A cell's side in working pixels.
        typical_side: The side that the median box is scaled to, at least.
        smallest_side: The same for the median box of each class, as far as it earns the work.
        max_scale: Enlarging further only costs time: it shows the backbone nothing new.
        longest: The longest side of a tile.
        margin: How far a tile reaches past its core.
        largest_side: Seams would cut larger objects, so they get a coarser scale.
        small_side: The side that nine in ten boxes should reach, for at most half more work. Where
            sizes vary much, there are smaller objects still that nobody drew.
        max_aspect: If three in four boxes are more elongated than this in one direction, as lines
            of text are, images are stretched to make them about square. By default they never are.
        cheap_cells: An image of more cells than this gets a smaller scale than the boxes ask for,
            as long as the median box keeps ``smallest_side``.
    """

    cell: int = 14
    typical_side: float = 3.75
    smallest_side: float = 2
    max_scale: float = 3
    longest: int = 80
    margin: int = 6
    largest_side: float = 16
    small_side: float = 2.4
    max_aspect: float = math.inf
    cheap_cells: float = math.inf

    def scales(self, boxes: Boxes, pixels: float = 0) -> Scales:
        """``pixels`` is the area of a typical image."""
        scale = self.working_scale(boxes)
        if (excess := pixels * (scale / self.cell) ** 2 / self.cheap_cells) > 1:
            least = self.smallest_side * self.cell / np.median(np.sqrt(area(boxes.xyxy)))
            scale = _in_quarter_octaves(min(max(scale * excess**-_THRIFT, least), scale))
        return Scales(scale, self.coarse_scales(boxes, scale), self.stretch(boxes))

    def working_scale(self, boxes: Boxes) -> float:
        sides = np.sqrt(area(boxes.xyxy)) / self.cell
        typical = scale = self.typical_side / np.median(sides)
        scale = np.clip(self.small_side / np.quantile(sides, 0.1), scale, scale * math.sqrt(1.5))
        for label, count in zip(*np.unique(boxes.label, return_counts=True), strict=True):
            # One box may be a slip of the mouse, and earns nothing.
            work = min(count**2, 1 + _WORK_PER_SHARE * count / len(boxes))
            wanted = self.smallest_side / np.median(sides[boxes.label == label])
            scale = max(scale, min(wanted, typical * math.sqrt(work)))
        return _in_quarter_octaves(min(scale, self.max_scale))

    def coarse_scales(self, boxes: Boxes, scale: float) -> tuple[float, ...]:
        """Those that boxes need which are too large for the working scale, the finest first."""
        excess = np.sqrt(area(boxes.xyxy)) * scale / (self.largest_side * self.cell)
        steps = np.ceil(np.log(excess[excess > 1]) / math.log(SCALE_STEP))
        return tuple(float(scale / SCALE_STEP**step) for step in np.unique(steps))

    def stretch(self, boxes: Boxes) -> float:
        """It moves in octaves, and keeps areas and so the work as they are."""
        aspects = np.log2(boxes.xywh[:, 2] / boxes.xywh[:, 3])
        shared = np.clip(0, *np.quantile(aspects, (0.25, 0.75)))
        return 2.0 ** round(shared) if 2 ** abs(shared) > self.max_aspect else 1

    def split(
        self,
        width: int,
        height: int,
        scale: float,
        coarse_scales: Sequence[float] = (),
        stretch: float = 1,
    ) -> list[Tile]:
        """An image that fits into one tile has no seams, and so needs no coarser scale."""
        rows = self._spans(height, scale * math.sqrt(stretch))
        columns = self._spans(width, scale / math.sqrt(stretch))
        tiles = [
            Tile((x[0], y[0], x[1], y[1]), (x[2], y[2], x[3], y[3]), (x[4], y[4]))
            for y, x in product(rows, columns)
        ]
        if len(tiles) == 1 or not coarse_scales:
            return tiles
        meeting = self.largest_side * self.cell / scale
        coarser = self.split(width, height, coarse_scales[0], coarse_scales[1:], stretch)
        return [
            *(replace(tile, sides=(0, meeting * _SIZE_OVERLAP)) for tile in tiles),
            *(
                replace(tile, sides=(max(tile.sides[0], meeting / _SIZE_OVERLAP), tile.sides[1]))
                for tile in coarser
            ),
        ]

    def _spans(self, pixels: int, scale: float) -> list[tuple[float, float, float, float, int]]:
        """Along one axis: the ends of each window, the ends of its core, and its working size."""
        cells = max(2, round(pixels * scale / self.cell))
        return [
            (
                pixels * window.start / cells,
                pixels * window.stop / cells,
                pixels * core.start / cells if core.start else -math.inf,
                pixels * core.stop / cells if core.stop < cells else math.inf,
                (window.stop - window.start) * self.cell,
            )
            for window, core in split_axis(cells, self.longest, self.margin)
        ]


def cut(photo: Photo, tiling: Tiling | None, scales: Scales) -> list[Tile]:
    """Without a ``tiling``, the one tile is the whole photo at its own size."""
    if not tiling:
        return [Tile.whole(*photo.size, photo)]
    tiles = tiling.split(*photo.size, scales.scale or 1, scales.coarse_scales, scales.stretch)
    return [replace(tile, photo=photo) for tile in tiles]


def _in_quarter_octaves(scale: float) -> float:
    """So that a few more boxes keep cached features valid."""
    return 2 ** (round(4 * math.log2(scale)) / 4)


def split_axis(length: int, longest: int, margin: int) -> list[tuple[slice, slice]]:
    """Cover ``length`` cells with the fewest equal windows, as (window, core) pairs.

    The cores partition the axis, and each lies ``margin`` inside its window except at the ends.
    """
    count = max(1, math.ceil((length - 2 * margin) / (longest - 2 * margin)))
    size = math.ceil((length + 2 * margin * (count - 1)) / count)
    starts = np.linspace(0, length - size, count).round().astype(int).tolist()
    seams = [0, *((left + size + right) // 2 for left, right in pairwise(starts)), length]
    return [
        (slice(start, start + size), slice(*core))
        for start, core in zip(starts, pairwise(seams), strict=True)
    ]


def centred_in(xyxy: np.ndarray, region: tuple[float, float, float, float]) -> np.ndarray:
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    return ((centres >= region[:2]) & (centres < region[2:])).all(axis=1)
