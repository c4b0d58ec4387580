"""An audit: random regions of the photos, in which a person reports every object.

The model's probabilities decide how the photos are cut and which regions are likeliest to be
dealt. Where they are wrong the intervals get wider, and stay as true.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..annotations import Annotations, Boxes, Image
from ..annotations.geometry import iou
from . import events
from .assessment import Assessment
from .evidence import Evidence, region_of
from .merging import is_new, near

# Small regions tell more for each object labelled, but more of their objects lie on a border.
OBJECTS_PER_REGION = 3
RIGHT_IOU = 0.5
# A side that is shorter than so many typical objects is not cut.
_LEAST_SIDE = 2.5
# A box's centre may lie this share of its side from its object's, and so across a border.
CENTRE_ERROR = 0.1
# However sure the model is, a region is taken to hold this much variance for each object.
_LEAST_DOUBT = 0.06
# Classes with fewer objects than about this are all equally rare.
_FEW_OBJECTS = 10
# A probability of 1 marks a person's box.
_MOST_PROBABLE = 0.999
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
        drawn: The boxes that people have drawn since, and ``deleted`` those that they deleted.
            The model may have learned some of these by heart, and then the labels show it.
        unsearched: The photos that the model has yet to see, of which nothing can be said.
    """

    labels: Annotations
    passed_over: Boxes
    drawn: Boxes = field(default_factory=Boxes.of)
    deleted: Boxes = field(default_factory=Boxes.of)
    unsearched: frozenset[str] = frozenset()

    @classmethod
    def of(cls, now: Assessment) -> Baseline:
        evidence, reports = now.evidence, now.evidence.reports
        since = (e for e in evidence.events if e.position >= reports[0].position) if reports else ()
        edits = [e for e in since if isinstance(e, events.PhotoEvent) and not _was_asked(e)]
        before = now.after(evidence.without(edits))
        # The scorer stays today's, so that the labels differ from these only by people's doing.
        scored = now.after(evidence.without(report for report in reports if report.teaches))
        accepted = scored.thresholds.accepts(scored.detections)
        found = scored.detections.replace(score=scored.probabilities.right.clip(0, _MOST_PROBABLE))
        boxes = Boxes.concatenate([before.evidence.standing, found[before.unsettled & accepted]])

        def those(kind: type[events.BoxEvent], boxes: Boxes) -> Boxes:
            return boxes[np.isin(boxes.id, [edit.box for edit in edits if isinstance(edit, kind)])]

        return cls(
            before.evidence.labels.replace(boxes=boxes),
            found[before.unsettled & ~accepted],
            those(events.Draw, evidence.standing),
            those(events.Reject, evidence.deleted),
            now.findings.unsearched,
        )

    @cached_property
    def searched(self) -> np.ndarray:
        return np.array([i.file_name not in self.unsearched for i in self.labels.images], bool)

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
    def of(cls, baseline: Baseline, regions: Boxes, seed: int) -> Plan:
        """By Ohlsson's sequential Poisson sampling (1998)."""
        likely, num_classes = baseline.likely, baseline.shape[1]
        place = region_of(likely, regions)
        # Neyman's allocation: a region's weight is the standard deviation of its count. The
        # objects of a rare class count for more, as each is a larger share of its total.
        totals = np.bincount(likely.label, likely.score, num_classes)
        rarity = np.sqrt((totals.max(initial=0) + _FEW_OBJECTS) / (totals + _FEW_OBJECTS))
        doubt = likely.score * (1 + _LEAST_DOUBT - likely.score) * rarity[likely.label]
        doubts = tabulate(place, likely.label, (len(regions), num_classes), doubt)
        weights = np.sqrt(doubts.sum(axis=1) + _LEAST_DOUBT)
        # Steps of the golden ratio spread any number of regions evenly over classes and photos.
        names = np.array([image.file_name for image in baseline.labels.images])
        rng = np.random.default_rng([seed, *regions.image[:1]])
        order = np.lexsort((rng.random(len(regions)), names[regions.image], doubts.argmax(axis=1)))
        lots = (rng.random() + _GOLDEN_RATIO * order.argsort()) % 1
        return cls(regions.replace(score=weights), lots / weights)

    @classmethod
    def stored(cls, event: events.Plan, evidence: Evidence) -> Plan:
        """Less the photos that have left. Earlier releases dealt all regions alike, in order."""
        names, count = [name for name, _ in event.regions], len(event.regions)
        found = {name: evidence.photos.find(name, event.digests.get(name)) for name in {*names}}
        images = np.array([-1 if found[name] is None else found[name] for name in names], np.intp)
        weights = np.array(event.design.get('weights', 1))
        turns = np.array(event.design.get('turns', (np.arange(count) + 0.5) / count))
        regions = Boxes.of([bbox for _, bbox in event.regions], image=images, score=weights)
        return cls(regions[images >= 0], turns[images >= 0])

    def to_event(self, images: Sequence[Image]) -> events.Plan:
        photos = [images[index] for index in self.regions.image]
        names = (photo.file_name for photo in photos)
        return events.Plan(
            regions=tuple(zip(names, self.regions.xywh.tolist(), strict=True)),
            digests={photo.file_name: photo.digest for photo in photos if photo.digest},
            design=dict(weights=self.regions.score.round(4).tolist(), turns=self.turns.tolist()),
        )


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

    @classmethod
    def of(cls, evidence: Evidence) -> Audit:
        """On each photo the latest plan counts, and on each region the latest report."""
        planned, turns = Boxes.of(), np.empty(0)
        for number, event in enumerate(evidence.plans):
            plan = Plan.stored(event, evidence)
            regions = plan.regions.replace(label=np.full(len(plan.regions), number))
            kept = ~np.isin(planned.image, regions.image)
            planned = Boxes.concatenate([planned[kept], regions])
            turns = np.r_[turns[kept], plan.turns]
        latest = {(evidence.photos.find(r.photo, r.digest), r.region): r for r in evidence.reports}
        reports = {}
        images = [image for image, _ in latest if image is not None]
        for row in np.flatnonzero(np.isin(planned.image, images)):
            if report := latest.get((planned.image[row], tuple(planned.xywh[row]))):
                reports[row] = report
        reported = np.isin(np.arange(len(planned)), [*reports])
        return cls(
            planned, turns, reported, _objects(evidence, planned[reported], [*reports.values()])
        )

    def extension(self, now: Assessment, seed: int) -> events.Plan | None:
        """A plan for the searched photos that none covers yet, if there are any."""
        images, unsearched = now.findings.given.images, now.findings.unsearched
        searched = [i for i, image in enumerate(images) if image.file_name not in unsearched]
        if not len(photos := np.setdiff1d(searched, self.planned.image).astype(np.intp)):
            return None
        baseline = Baseline.of(now)
        return Plan.of(baseline, cut_into_regions(baseline, photos), seed).to_event(images)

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
        for step in np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]) * CENTRE_ERROR:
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


def is_planned(report: events.Report, evidence: Evidence) -> bool:
    image = evidence.photos.find(report.photo, report.digest)
    return image is not None and any(
        bbox == report.region and evidence.photos.find(name, plan.digests.get(name)) == image
        for plan in evidence.plans
        for name, bbox in plan.regions
    )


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


def _was_asked(event: events.Event) -> bool:
    return isinstance(event, events.BoxEvent) and event.asked


def _objects(evidence: Evidence, regions: Boxes, reports: list[events.Report]) -> Boxes:
    """People's boxes in the regions, which follow the reports and any later correction.

    The reports of earlier releases left people's boxes as they were, and so are read themselves.
    """
    standing, earlier = evidence.standing.bare, np.array([r.teaches for r in reports], bool)
    listed = [
        (image, each)
        for image, report in zip(regions.image, reports, strict=True)
        for each in (report.objects if report.teaches else ())
    ]
    reported = Boxes.of(
        [each.bbox for _, each in listed],
        image=[image for image, _ in listed],
        label=evidence.classes.labels_of(each.class_id for _, each in listed),
    )
    boxes = standing[~standing.crowd & (region_of(standing, regions[~earlier]) >= 0)]
    objects = Boxes.concatenate([boxes, reported[reported.label >= 0]])
    return objects[is_new(objects, standing[standing.crowd])]


def cut_into_regions(baseline: Baseline, photos: np.ndarray) -> Boxes:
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
    in_the_way = np.exp(-((offsets / (2 * CENTRE_ERROR)) ** 2)) @ probabilities
    cut = int(cuts[np.argmin(in_the_way + 3 * uneven)])
    first, second, before = [*xywh], [*xywh], centres < start + cut
    first[axis + 2], second[axis], second[axis + 2] = cut, start + cut, side - cut
    yield from _cut(first, spots[before], least)
    yield from _cut(second, spots[~before], least)
