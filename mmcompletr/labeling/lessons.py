"""The sightings that people have settled, which a rescoring learns from."""

from __future__ import annotations

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

NO_OBJECT = -1


class Source(IntEnum):
    """How a sighting came to be settled, which decides what it can teach."""

    # The model offered it, so it is a fair sample of the boxes with its score.
    ASKED = 0
    # Someone picked it out. That shows what objects look like, but not how common they are.
    DRAWN = 1
    # The model was trained on it, so it only keeps the classes in place.
    GIVEN = 2


class Lessons(NamedTuple):
    """Boxes by their ``rows``, each with a class or ``NO_OBJECT``, and a ``Source``."""

    rows: np.ndarray
    label: np.ndarray
    source: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, label: ArrayLike, source: ArrayLike) -> Lessons:
        return cls(*(column.astype(np.intp) for column in np.broadcast_arrays(rows, label, source)))

    @classmethod
    def none(cls) -> Lessons:
        return cls.of(np.empty(0), 0, 0)

    @classmethod
    def concatenate(cls, *parts: Lessons) -> Lessons:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    @property
    def answers(self) -> int:
        return int(np.count_nonzero(self.source != Source.GIVEN))

    def select(self, keep: np.ndarray) -> Lessons:
        return Lessons(*(column[keep] for column in self))

    def with_at_most(self, count: int, source: Source) -> Lessons:
        """An even selection of those from ``source``, and all others."""
        own = self.source == source
        return self.select(~own | (own.cumsum() % max(math.ceil(own.sum() / count), 1) == 0))
