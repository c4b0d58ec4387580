"""The drawn boxes of a whole dataset, as examples of their classes."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from boltons.iterutils import bucketize

from ..features.tiling import Tile

# The label of a patch that a reviewer rejected. It serves as a negative patch only.
REJECTED = -1


class Patch(NamedTuple):
    label: int
    corners: tuple[float, float, float, float]  # in the image's pixels
    tile: Tile  # the one that holds it
    entry: Any = None  # that tile's in the feature cache, if it has one

    @property
    def corners_in_tile(self) -> tuple[float, ...]:
        """In the tile's working pixels."""
        return _in_tile(self.tile, self.corners)


@lru_cache(maxsize=2**14)
def _in_tile(tile: Tile, corners: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(tile.working_corners(np.array(corners)).tolist())


class PatchPool:
    def __init__(self, patches: Iterable[Patch]) -> None:
        self.by_class: dict[int, list[Patch]] = {}
        for patch in sorted(patches, key=lambda patch: patch.label):
            self.by_class.setdefault(patch.label, []).append(patch)

    @property
    def classes(self) -> list[int]:
        return [label for label in self.by_class if label != REJECTED]

    def sample(self, label: int, count: int, image: int | None = None) -> list[Patch]:
        """With replacement, so that a class with a single box serves too.

        They come from ``image`` alone, if it has any of the class.
        """
        patches = self.by_class[label]
        if image is not None:
            patches = self._by_image.get((label, image), patches)
        return [patches[i] for i in np.random.randint(len(patches), size=count)]

    @cached_property
    def _by_image(self) -> dict[tuple[int, int], list[Patch]]:
        patches = chain.from_iterable(self.by_class.values())
        return bucketize(patches, lambda patch: (patch.label, patch.tile.photo.index))

    def __deepcopy__(self, memo: dict) -> PatchPool:
        # Every item refers to the pool, and some of MMDetection's transforms copy items deeply.
        return self
