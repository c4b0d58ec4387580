"""An audit: random regions of the photos, in which a person reports every object.

The model's probabilities decide how the photos are cut and which regions are likeliest to be
dealt. Where they are wrong the intervals get wider, and stay as true.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..annotations import Annotations, Boxes
from ..annotations.geometry import iou
from .evidence import region_of
from .merging import near

# Small regions tell more for each object labelled, but more of their objects lie on a border.
OBJECTS_PER_REGION = 3
RIGHT_IOU = 0.5
# A side that is shorter than so many typical objects is not cut.
_LEAST_SIDE = 2.5
# A box's centre may lie this share of its side from its object's, and so across a border.
_CENTRE_ERROR = 0.12
# However sure the model is, a region is taken to hold this much variance for each object.
_LEAST_DOUBT = 0.06
_RARITY = 0.5
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Region(NamedTuple):
    """A part of an image. Its ``bbox`` is left, top, width and height, in pixels as displayed."""

    file_name: str
    bbox: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Baseline:
    """The labels as they would be without the audit, which is what its sample can judge.

    They lack the reports, and what people have mended unasked since the first report: neither
    falls on audited and other regions alike. Each box's score is the probability that it is right,
    which is 1 for a person's.

    Attributes:
        passed_over: The detections that fell short of their threshold.
    """

    labels: Annotations
    passed_over: Boxes

    @property
    def shape(self) -> tuple[int, int]:
        """Of a table of photos x classes."""
        return len(self.labels.images), len(self.labels.categories)

    @cached_property
    def boxes(self) -> Boxes:
        return self.labels.boxes.bare[~self.labels.boxes.crowd]

    @cached_property
    def likely(self) -> Boxes:
        return Boxes.concatenate([self.boxes, self.passed_over.bare])


@dataclass(frozen=True, eq=False)
class Plan:
    """Regions that cover some photos without overlap.

    Attributes:
        regions: Each is scored with its weight, to which its chance of being dealt is proportional.
        turns: Regions are dealt from the lowest up. Those of several plans interleave, so the
            regions of new photos come first until they have caught up.
    """

    regions: Boxes
    turns: np.ndarray

    @classmethod
    def of(cls, baseline: Baseline, photos: np.ndarray, seed: int) -> Plan:
        """Ohlsson's sequential Poisson sampling of the ``photos`` with these indices."""
        regions = _regions(baseline, photos)
        likely, num_classes = baseline.likely, baseline.shape[1]
        place = region_of(likely, regions)
        # Neyman's allocation: a region's weight is the standard deviation of its count. The
        # objects of a rare class count for more, as each is a larger share of its total.
        totals = np.bincount(likely.label, likely.score, num_classes)
        rarity = ((totals.max(initial=0) + 10) / (totals + 10)) ** _RARITY
        doubt = likely.score * (1 + _LEAST_DOUBT - likely.score) * rarity[likely.label]
        doubts = tabulate(place, likely.label, (len(regions), num_classes), doubt)
        weights = np.sqrt(doubts.sum(axis=1) + _LEAST_DOUBT)
        # Steps of the golden ratio spread any number of regions evenly over classes and photos.
        names = np.array([image.file_name for image in baseline.labels.images])
        rng = np.random.default_rng([seed, *photos[:1]])
        order = np.lexsort((rng.random(len(regions)), names[regions.image], doubts.argmax(axis=1)))
        lots = (rng.random() + _GOLDEN_RATIO * order.argsort()) % 1
        return cls(regions.replace(score=weights), lots / weights)


@dataclass(frozen=True, eq=False)
class Audit:
    """What has been planned and reported.

    Attributes:
        planned: The regions of all plans. Each has its plan's number as its label.
        reported: Which of them have a report.
        objects: All that were reported.
    """

    planned: Boxes
    turns: np.ndarray
    reported: np.ndarray
    objects: Boxes

    def pending(self) -> Boxes:
        """The regions without a report, in the order in which they are dealt."""
        order = np.argsort(self.turns, kind='stable')
        return self.planned[order[~self.reported[order]]]

    @cached_property
    def regions(self) -> Boxes:
        """Those with a report."""
        return self.planned[self.reported]

    @cached_property
    def weights(self) -> np.ndarray:
        """For how many regions each reported one stands, itself included."""
        plan = self.regions.label
        per_weight = np.bincount(self.planned.label, self.planned.score)[plan]
        return (per_weight / np.bincount(plan)[plan] / self.regions.score).clip(1)

    def judging(self, boxes: Boxes) -> np.ndarray:
        """The region that can tell whether each box is right, or else -1.

        A box near the edge of what was audited may have its object beyond it, unreported.
        """
        places = region_of(boxes, self.regions)
        rows = np.flatnonzero(places >= 0)
        for step in np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]) * _CENTRE_ERROR:
            xywh = boxes.xywh[rows]
            moved = boxes[rows].replace(xywh=xywh + np.c_[step * xywh[:, 2:], 0 * xywh[:, 2:]])
            places[rows[region_of(moved, self.regions) < 0]] = -1
        return places

    def score(self, boxes: Boxes) -> tuple[float, float, float]:
        """Precision, recall and F1 on all photos, of boxes from a model that saw no report."""
        rows, objects, _ = pairs(boxes, self.objects, RIGHT_IOU)
        weights = np.r_[self.weights, 0]
        judged, wanted = (
            weights[self.judging(boxes)],
            weights[region_of(self.objects, self.regions)],
        )
        precision = judged[rows].sum() / max(judged.sum(), 1e-9)
        recall = wanted[objects].sum() / max(wanted.sum(), 1e-9)
        return precision, recall, 2 * precision * recall / max(precision + recall, 1e-9)


def pairs(a: Boxes, b: Boxes, least_iou: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows of boxes of one class that pair off, best overlap first, and their IoUs."""
    rows, others = near(a, b, reach=1)
    overlaps = iou(a.xyxy[rows], b.xyxy[others]) * (a.label[rows] == b.label[others])
    order = np.argsort(-overlaps, kind='stable')
    taken, kept = set[int](), []
    for pair in order[overlaps[order] >= least_iou].tolist():
        if taken.isdisjoint(both := (rows[pair], ~others[pair])):
            taken.update(both)
            kept.append(pair)
    return rows[kept], others[kept], overlaps[kept]


def tabulate(
    places: np.ndarray, labels: np.ndarray, shape: tuple[int, int], amounts: np.ndarray | float = 1
) -> np.ndarray:
    """Places x classes: the sum of the amounts. A place of -1 is not counted."""
    amounts = np.broadcast_to(amounts, places.shape).astype(float)
    cells = np.bincount((places + 1) * shape[1] + labels, amounts, (shape[0] + 1) * shape[1])
    return cells.astype(float).reshape(shape[0] + 1, shape[1])[1:]


def _regions(baseline: Baseline, photos: np.ndarray) -> Boxes:
    """They have whole pixels, and hold about equally many objects."""
    likely, images = baseline.likely, baseline.labels.images
    spots = np.c_[likely.xywh[:, :2] + likely.xywh[:, 2:] / 2, likely.xywh[:, 2:], likely.score]
    rows, sides = likely.rows_by_image(), baseline.boxes.xywh[:, 2:].max(axis=1)
    least = max(_LEAST_SIDE * np.median(sides) if len(sides) else 0, 8)
    cuts = [
        [*_cut([0, 0, images[i].width or 1, images[i].height or 1], spots[rows[i]], least)]
        for i in photos
    ]
    xywh = [region for regions in cuts for region in regions]
    return Boxes.of(xywh, image=np.repeat(photos, [*map(len, cuts)]))


def _cut(xywh: list[int], spots: np.ndarray, least: float) -> Iterator[list[int]]:
    """Across the longer side, so that each part gets its share, and clear of the boxes' centres.

    Args:
        spots: The centre, width, height and probability of each box in ``xywh``.
    """
    axis = int(xywh[3] > xywh[2])
    start, side = xywh[axis], xywh[axis + 2]
    centres, sides, probabilities = spots[:, axis], spots[:, axis + 2], spots[:, 4]
    parts = round(probabilities.sum() / OBJECTS_PER_REGION)
    if parts < 2 or side < least:
        yield xywh
        return
    cuts = np.round(side * np.linspace(0.25, 0.75, 21))
    offsets = (start + cuts[:, None] - centres) / sides.clip(1)
    uneven = np.abs((offsets > 0) @ probabilities / probabilities.sum() - parts // 2 / parts)
    in_the_way = np.exp(-((offsets / (2 * _CENTRE_ERROR)) ** 2)) @ probabilities
    cut = int(cuts[np.argmin(in_the_way + 3 * uneven)])
    first, second, before = [*xywh], [*xywh], centres < start + cut
    first[axis + 2], second[axis], second[axis + 2] = cut, start + cut, side - cut
    yield from _cut(first, spots[before], least)
    yield from _cut(second, spots[~before], least)
