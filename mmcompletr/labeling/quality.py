"""What an audit has measured."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..annotations.problems import counted

CONFIDENCE = 0.9


class Interval(NamedTuple):
    """An estimate, between the ends of its 90% interval."""

    low: float
    value: float
    high: float

    @property
    def margin(self) -> float:
        return (self.high - self.low) / 2

    def __format__(self, style: str) -> str:
        return f'{self.value:{style}} ({self.low:{style}} to {self.high:{style}})'


@dataclass(frozen=True)
class Quality:
    """Of all labels as they stand, drawn and added, at an IoU of 0.5.

    Attributes:
        counts: How many objects of each class there are on all images, with a box or without.
        regions: How many were audited, of ``all_regions``. They held so many ``objects``.
    """

    precision: Interval
    recall: Interval
    counts: Mapping[str, Interval]
    regions: int
    all_regions: int
    objects: int

    @classmethod
    def stored(cls, fields: dict) -> Quality:
        intervals = {name: Interval(*fields[name]) for name in ('precision', 'recall')}
        counts = {name: Interval(*count) for name, count in fields['counts'].items()}
        return cls(**{**fields, **intervals, 'counts': counts})

    def regions_needed(self, margin: float) -> int:
        """About how many more would narrow precision and recall to within ``margin`` each way."""
        narrowing = (margin / max(self.precision.margin, self.recall.margin, 1e-9)) ** 2
        # A sample's variance goes with 1 / regions - 1 / all regions.
        wanted = 1 / (narrowing / self.regions + (1 - narrowing) / self.all_regions)
        return max(math.ceil(wanted - 1e-9) - self.regions, 0)

    def __str__(self) -> str:
        return (
            f'precision {self.precision:.2f}, recall {self.recall:.2f}, with {CONFIDENCE:.0%} '
            f'intervals from {counted(self.objects, "object")} in '
            f'{counted(self.regions, "random region")}'
        )
