"""The drawn boxes of a whole dataset, as examples of their classes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

# The label of a patch that a reviewer rejected. It serves as a negative patch only.
REJECTED = -1


class Patch(NamedTuple):
    label: int
    corners: tuple[float, float, float, float]  # in the image's pixels
    item: dict  # the dataset's item whose tile holds it


class PatchPool:
    def __init__(self, patches: Iterable[Patch]) -> None:
        self.by_class: dict[int, list[Patch]] = {}
        for patch in sorted(patches, key=lambda patch: patch.label):
            self.by_class.setdefault(patch.label, []).append(patch)

    @property
    def classes(self) -> list[int]:
        return [label for label in self.by_class if label != REJECTED]

    def draw(self, label: int, count: int) -> list[Patch]:
        """With replacement, so that a class with a single box serves too."""
        patches = self.by_class[label]
        return [patches[i] for i in np.random.randint(len(patches), size=count)]

    def __deepcopy__(self, memo: dict) -> PatchPool:
        # Every item refers to the pool, and some of MMDetection's transforms copy items deeply.
        return self
