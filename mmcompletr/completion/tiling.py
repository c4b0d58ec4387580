"""The scale at which images are worked on, and the tiles that they are cut into."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from ..annotations import Boxes


@dataclass(frozen=True)
class Tile:
    """A part of an image.

    Attributes:
        window: Its corners, in the image's pixels.
        core: The corners of the part that it answers for. An image's cores do not overlap, and
            together cover the plane.
        size: The width and height that the window is resized to.
    """

    window: tuple[float, float, float, float]
    core: tuple[float, float, float, float]
    size: tuple[int, int]

    @classmethod
    def whole(cls, width: int, height: int) -> Tile:
        return cls(
            (0, 0, width, height), (-math.inf, -math.inf, math.inf, math.inf), (width, height)
        )

    @property
    def origin(self) -> np.ndarray:
        """What to add to corners in the window to get corners in the image."""
        return np.tile(self.window[:2], 2)

    @property
    def scale_factor(self) -> tuple[float, float]:
        left, top, right, bottom = self.window
        return self.size[0] / (right - left), self.size[1] / (bottom - top)

    def answers_for(self, xyxy: np.ndarray) -> np.ndarray:
        """Which boxes reach the core with their middle half.

        Centres would not do: two tiles may each see an object's centre just across their seam.
        """
        quarter = (xyxy[:, 2:] - xyxy[:, :2]) / 4
        starts, ends = xyxy[:, :2] + quarter, xyxy[:, 2:] - quarter
        return ((ends >= self.core[:2]) & (starts < self.core[2:])).all(axis=1)


@dataclass(frozen=True)
class Tiling:
    """How to scale and cut images. Lengths are in cells, the backbone's tokens.

    Attributes:
        cell: A cell's side in working pixels.
        typical_side: The side that the median box is scaled to, at least.
        smallest_side: The same for the median box of the smallest class.
        max_scale: Enlarging further only costs time: it shows the backbone nothing new.
        longest: The longest side of a tile.
        margin: How far a tile reaches past its core.
    """

    cell: int = 14
    typical_side: float = 3.75
    smallest_side: float = 2
    max_scale: float = 3
    longest: int = 80
    margin: int = 6

    def working_scale(self, boxes: Boxes) -> float:
        """It moves in quarter octaves, so that a few more boxes keep cached features valid."""
        sides = np.sqrt(boxes.xywh[:, 2:].prod(axis=1)) / self.cell
        smallest = min(np.median(sides[boxes.label == label]) for label in np.unique(boxes.label))
        scale = max(self.typical_side / np.median(sides), self.smallest_side / smallest)
        return 2 ** (round(4 * math.log2(min(scale, self.max_scale))) / 4)

    def split(self, width: int, height: int, scale: float) -> list[Tile]:
        return [
            Tile((x[0], y[0], x[1], y[1]), (x[2], y[2], x[3], y[3]), (x[4], y[4]))
            for y, x in product(self._spans(height, scale), self._spans(width, scale))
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
