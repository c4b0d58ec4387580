"""What an audit has measured."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..annotations.problems import counted

CONFIDENCE = 0.9
# The place of the counts on all photos together.
ALL_PHOTOS = '(all)'
_SIGNIFICANCE = 0.05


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


class Count(NamedTuple):
    """The boxes of a class in a photo or a folder, and its objects, with a box or without."""

    place: str
    class_name: str
    labelled: int
    objects: Interval


class Errors(NamedTuple):
    """About how many of one kind a class has, and the ``photos`` likeliest to hold them."""

    class_name: str
    number: float
    photos: tuple[str, ...]


class SizeBand(NamedTuple):
    """The audited objects whose longer side is ``upto`` so many pixels, and those with no box."""

    upto: float
    objects: int
    missed: int


@dataclass(frozen=True)
class Quality:
    """Of all labels as they stand, drawn and added, at an IoU of 0.5.

    Attributes:
        counts: How many objects of each class there are on all images, with a box or without.
        regions: How many were audited, of ``all_regions``. They held so many ``objects``.
        lacking: For each class, the objects without a box. Likewise the ``surplus`` boxes, which
            have no object of their class, and the ``loose`` ones, which fit theirs badly.
        missed_by_size: From small to large.
        new_photos: How many have joined the run since, and have no audited region yet.
        unsearched: How many the model has yet to see. They are left out of every figure.
        photos: Works out the count of each class in each photo.
        folders: Likewise in all photos, and then in each subfolder.
    """

    precision: Interval
    recall: Interval
    counts: Mapping[str, Interval]
    regions: int
    all_regions: int
    objects: int
    recalls: Mapping[str, Interval]
    lacking: Sequence[Errors] = field(repr=False)
    surplus: Sequence[Errors] = field(repr=False)
    loose: Sequence[Errors] = field(repr=False)
    missed_by_size: Sequence[SizeBand]
    new_photos: int
    unsearched: int
    photos: Callable[[], Iterator[Count]] = field(repr=False, compare=False)
    folders: Callable[[], Iterator[Count]] = field(repr=False, compare=False)

    @property
    def small_missed_more(self) -> bool:
        """Whether the smallest band is missed more often than the others, beyond chance."""
        from scipy.stats import fisher_exact  # slow to import

        if len(self.missed_by_size) < 2:
            return False
        table = [
            (sum(band.missed for band in part), sum(band.objects - band.missed for band in part))
            for part in (self.missed_by_size[:1], self.missed_by_size[1:])
        ]
        return bool(fisher_exact(table, 'greater').pvalue < _SIGNIFICANCE)

    def regions_needed(self, margin: float) -> int:
        """About how many more would narrow precision and recall to within ``margin`` each way."""
        return self._regions_to_narrow(max(self.precision.margin, self.recall.margin), margin)

    def regions_for_counts(self, share: float, class_name: str | None = None) -> int:
        """Likewise for a class's total, or every class's, to within a ``share`` of it each way."""
        counts = self.counts.values() if class_name is None else [self.counts[class_name]]
        needed = (self._regions_to_narrow(c.margin, share * max(c.value, 1)) for c in counts)
        return max(needed, default=0)

    def _regions_to_narrow(self, margin: float, wanted: float) -> int:
        if margin <= wanted:
            return 0
        narrowing = (wanted / margin) ** 2
        # A sample's variance goes with 1 / regions - 1 / all regions.
        regions = 1 / (narrowing / self.regions + (1 - narrowing) / self.all_regions)
        return math.ceil(regions - 1e-9) - self.regions

    def to_json(self) -> dict:
        """For a page. An interval is a list of its low end, its value and its high end."""
        shown = 'precision', 'recall', 'counts', 'recalls', 'regions', 'all_regions', 'objects'
        return {name: getattr(self, name) for name in shown}

    def __str__(self) -> str:
        return (
            f'precision {self.precision:.2f}, recall {self.recall:.2f}, with {CONFIDENCE:.0%} '
            f'intervals from {counted(self.objects, "object")} in '
            f'{counted(self.regions, "random region")}'
        )
