"""From the errors in an audit's regions to the counts and the quality of all labels.

This is prediction-powered inference (Angelopoulos et al. 2023) in the form of a ratio estimate.
The model's probabilities say how many errors of each kind to expect in any place. The audit finds
by what factor they are off, and a Bayesian bootstrap of its regions how sure that factor is. The
regions are the sample, not the objects, as neighbours tend to be missed together.

Each class, folder and photo has a further factor of its own, under a gamma prior with a mean of 1.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from enum import IntEnum
from pathlib import PurePosixPath
from weakref import WeakKeyDictionary

import numpy as np

from ..annotations import Annotations, Boxes
from .assessment import Assessment
from .audit import RIGHT_IOU, Audit, Baseline, pairs, tabulate
from .evidence import region_of
from .merging import same_object
from .quality import ALL_PHOTOS, CONFIDENCE, Count, Errors, Interval, Quality, SizeBand

_DRAWS = 1000
# A box that overlaps an object less than this is not even a loose box of it.
_LOOSE_IOU = 0.1
# A detection that is less likely than this tells little of where a missed object lies.
_LEAST_PROBABILITY = 0.03
# Before the audit, these shares of the surest boxes are expected to be wrong, and of the objects to
# have no detection. Of a box's doubt, these shares go to its class and to its edges.
_SLIPS, _UNDETECTED, _MISNAMED, _ILL_FITTING = 0.02, 0.1, 0.25, 0.25
# This share of the undetected objects may lie anywhere, and be of any class.
_ANYWHERE = 0.2
# The shapes of the factors' gamma priors, each of which counts as so many errors. The common
# factor's is Jeffreys'.
_COMMON_SHAPE, _CLASS_SHAPE, _BATCH_SHAPE, _PHOTO_SHAPE = 0.5, 0.5, 4, 1.5
# A few regions hold most errors, and a small sample tends to lack them. The plain Bayesian
# bootstrap's shape of 1 therefore gives intervals that are too narrow.
_REGION_SHAPE = 0.65
# A photo that someone has corrected or called complete keeps at least this share of its errors.
_LEFT_AFTER_MENDING = 0.25


class Kind(IntEnum):
    """Of error. Each is expected in other places, and has a factor of its own."""

    MISDRAWN = 0  # a person's box without an object of its class
    SPURIOUS = 1  # likewise a model's
    PASSED_OVER = 2  # an object whose detection fell short of its threshold
    MISNAMED = 3  # an object that the model took for another class
    UNDETECTED = 4  # any other object without a box of its class
    ILL_FITTING = 5  # a box that is wrong and misses its object, and yet counts it


# The effects of errors, and the one that each kind has.
SURPLUS, LACKING, LOOSE = range(3)
_EFFECTS = np.eye(3)[[SURPLUS, SURPLUS, LACKING, LACKING, LACKING, LOOSE]]

_measured: WeakKeyDictionary[Assessment, Quality | None] = WeakKeyDictionary()


def quality_of(now: Assessment) -> Quality | None:
    """None until a region has been reported on."""
    if now.evidence.reports and now not in _measured:
        _measured[now] = measure(Audit.of(now.evidence), Baseline.of(now), now.labels)
    return _measured.get(now)


def measure(audit: Audit, baseline: Baseline, labels: Annotations) -> Quality | None:
    """The quality of ``labels``, which are the baseline and whatever has been mended since."""
    return _Estimates(audit, baseline, labels).quality() if len(audit.regions) else None


class _Estimates:
    """The errors that the labels still hold. Tables end in classes x effects.

    Those in audited regions are known. Elsewhere the sample tells how many the baseline has, and
    what people have mended is taken off. In a table of draws, the first is the plain estimate.
    """

    def __init__(self, audit: Audit, baseline: Baseline, labels: Annotations) -> None:
        self.audit, self.baseline, self.labels = audit, baseline, labels
        boxes, shape = labels.boxes[~labels.boxes.crowd], baseline.shape
        self.searched = np.flatnonzero(baseline.searched)
        self.labelled = tabulate(boxes.image, boxes.label, shape)
        self.unjudged = tabulate(boxes.image, boxes.label, shape, audit.judging(boxes) < 0)
        self.known = self._by_photo(_found_errors(audit, boxes, Boxes.of(), shape[1]))

        found = _found_errors(audit, baseline.boxes, baseline.passed_over, shape[1])
        expected, elsewhere = _expected_errors(audit, baseline)
        elsewhere[~baseline.searched] = 0
        factors = _factors(found, expected, audit.weights)
        mended, learned = _mended(audit, baseline, boxes)
        # Nobody knows what share of these the model would have got right without being shown.
        by_heart = np.r_[0.5, np.random.default_rng(1).random(_DRAWS)][:, None, None]
        totals = (elsewhere.sum(axis=0) * factors) @ _EFFECTS
        self.totals = (totals - mended.sum(axis=0) - by_heart * learned.sum(axis=0)).clip(0)

        # A batch is the photos of one folder that joined together, and were treated alike.
        plans = np.full(shape[0], -1)
        plans[audit.planned.image] = audit.planned.label
        self.is_new = ~np.isin(plans, audit.regions.label) & baseline.searched
        self.folders_of = [_folders(i.found_as or i.file_name) for i in labels.images]
        left_alone = baseline.labels.held_out | [i.complete for i in baseline.labels.images]
        alike = zip(plans, self.folders_of, left_alone, strict=True)
        self.batches = np.unique([*map(str, alike)], return_inverse=True)[1]

        found, expected = self._by_photo(found), self._by_photo(expected * factors[0])
        batch_found, batch_expected = (
            _group_sums(table.sum(axis=1, keepdims=True), self.batches) + _BATCH_SHAPE
            for table in (found, expected)
        )
        own = batch_found / batch_expected
        own = own * (found + _PHOTO_SHAPE) / (expected * own + _PHOTO_SHAPE)
        self.batch_variance, self.photo_variance = 1 / batch_found, 1 / (found + _PHOTO_SHAPE)

        before = own * ((elsewhere * factors[0]) @ _EFFECTS)
        complete = np.array([image.complete for image in labels.images])[:, None, None]
        left = np.maximum(~complete * before - mended, _LEFT_AFTER_MENDING * before)
        self.shares = left / left.sum(axis=0).clip(1e-12)

    def quality(self) -> Quality:
        errors, labelled = self._draw(self.searched), self.labelled[self.searched].sum(axis=0)
        right = (labelled - errors[..., SURPLUS] - errors[..., LOOSE]).clip(0)
        objects, names = _objects(labelled, errors), self.labels.class_names
        all_right = right.sum(axis=1, keepdims=True)
        return Quality(
            precision=_intervals(_ratio(all_right, labelled.sum()))[0],
            recall=_intervals(_ratio(all_right, objects.sum(axis=1, keepdims=True)))[0],
            counts=dict(zip(names, _intervals(objects), strict=True)),
            regions=len(self.audit.regions),
            all_regions=len(self.audit.planned),
            objects=len(self.audit.objects),
            recalls=dict(zip(names, _intervals(_ratio(right, objects)), strict=True)),
            lacking=self._worst_photos(LACKING),
            surplus=self._worst_photos(SURPLUS),
            loose=self._worst_photos(LOOSE),
            missed_by_size=_missed_by_size(self.audit.objects, self.baseline.boxes),
            new_photos=int(self.is_new.sum()),
            unsearched=len(self.labelled) - len(self.searched),
            photos=self.photos,
            folders=self.folders,
        )

    def photos(self) -> Iterator[Count]:
        for index in self.searched:
            yield from self._counts(self.labels.images[index].file_name, [index])

    def folders(self) -> Iterator[Count]:
        members = defaultdict(list)
        for index in self.searched:
            for folder in self.folders_of[index]:
                members[folder].append(index)
        for folder, photos in [
            (ALL_PHOTOS, [*self.searched]),
            *sorted(members.items()),
        ]:
            yield from self._counts(folder, photos)

    def _counts(self, place: str, photos: list[int]) -> Iterator[Count]:
        labelled = self.labelled[photos].sum(axis=0)
        counts = _intervals(_objects(labelled, self._draw(np.array(photos))))
        for name, boxes, count in zip(self.labels.class_names, labelled, counts, strict=True):
            yield Count(place, name, int(boxes), count)

    def _draw(self, photos: np.ndarray) -> np.ndarray:
        """Draws of the errors on these photos together."""
        rng, shares = np.random.default_rng(photos[0]), self.shares[photos]
        share = shares.sum(axis=0)
        # That photos differ adds no doubt to the sum of all those that the sample is from.
        unpinned = (1 - share * ~self.is_new[photos, None, None]).clip(0)
        in_batch = _group_sums(shares, self.batches[photos]) * self.batch_variance[photos]
        variance = shares * (shares * self.photo_variance[photos] + in_batch) * unpinned
        spread = _ratio(variance.sum(axis=0), share**2).clip(1e-9)
        means = self.totals * share
        means[1:] *= rng.gamma(1 / spread, spread, means[1:].shape)

        # Any number of objects may lack a box, but only the boxes that there are can be wrong.
        boxes, of_boxes = self.unjudged[photos].sum(axis=0)[:, None], [SURPLUS, LOOSE]
        errors = means.copy()
        errors[..., of_boxes] = np.minimum(means[..., of_boxes], boxes)
        errors[1:, :, of_boxes] = rng.binomial(
            boxes.astype(int), _ratio(errors[1:, :, of_boxes], boxes)
        )
        errors[1:, :, LACKING] = rng.poisson(means[1:, :, LACKING])
        return errors + self.known[photos].sum(axis=0)

    def _worst_photos(self, effect: int) -> list[Errors]:
        errors = (self.totals[0] * self.shares + self.known)[..., effect].T
        return [
            Errors(
                name,
                row.sum(),
                tuple(self.labels.images[i].file_name for i in np.argsort(-row)[:3]),
            )
            for name, row in zip(self.labels.class_names, errors, strict=True)
        ]

    def _by_photo(self, by_region: np.ndarray) -> np.ndarray:
        table = np.zeros((*self.baseline.shape, _EFFECTS.shape[1]))
        np.add.at(table, self.audit.regions.image, by_region @ _EFFECTS)
        return table


def _factors(found: np.ndarray, expected: np.ndarray, stands_for: np.ndarray) -> np.ndarray:
    """Draws x classes x kinds: how many errors there are for each one that is expected."""
    rng = np.random.default_rng(0)

    def gamma(mean: float, *shape: int) -> np.ndarray:
        return np.r_[np.full((1, *shape), mean), rng.gamma(mean, size=(_DRAWS, *shape))]

    unaudited = (stands_for - 1).clip(1e-3)
    weights = unaudited / unaudited.mean() * gamma(_REGION_SHAPE, len(found)) / _REGION_SHAPE
    found, expected = (np.tensordot(weights, table, 1) for table in (found, expected + 1e-12))
    in_all = expected.sum(axis=1, keepdims=True)
    common = (found.sum(axis=1, keepdims=True) + gamma(_COMMON_SHAPE, 1, len(Kind))) / (
        in_all + _COMMON_SHAPE
    )
    own = (found + gamma(_CLASS_SHAPE, *found.shape[1:])) / (common * expected + _CLASS_SHAPE)
    # The classes only share out what the sample as a whole has measured.
    return common * own * in_all / (expected * own).sum(axis=1, keepdims=True)


def _found_errors(audit: Audit, boxes: Boxes, passed_over: Boxes, num_classes: int) -> np.ndarray:
    """Audited regions x classes x kinds."""
    boxes, passed_over = (b[np.isin(b.image, audit.regions.image)] for b in (boxes, passed_over))
    objects, places = audit.objects, audit.judging(boxes)
    rows, others, overlaps = pairs(boxes, objects, _LOOSE_IOU)
    fits = overlaps >= RIGHT_IOU
    of_box = np.where(boxes.score < 1, Kind.SPURIOUS, Kind.MISDRAWN)
    of_box[rows] = np.where(fits, -1, Kind.ILL_FITTING)
    of_object = np.full(len(objects), Kind.UNDETECTED)
    # The object of a loose box on the border counts as missed, since the box is not judged.
    of_object[others[fits | (places[rows] >= 0)]] = -1
    missed = np.flatnonzero(of_object >= 0)
    detected = passed_over[passed_over.score >= _LEAST_PROBABILITY]
    unchecked = Boxes.concatenate([boxes[boxes.score < 1], detected])
    under, over = same_object(objects[missed], unchecked)
    under = missed[under]
    of_object[under[objects.label[under] != unchecked.label[over]]] = Kind.MISNAMED
    of_object[missed[pairs(objects[missed], detected, _LOOSE_IOU)[0]]] = Kind.PASSED_OVER
    places = np.r_[places, region_of(objects, audit.regions)]
    kinds, labels = np.r_[of_box, of_object], np.r_[boxes.label, objects.label]
    shape = len(audit.regions), num_classes
    return np.stack([tabulate(places, labels, shape, kinds == kind) for kind in Kind], axis=-1)


def _expected_errors(audit: Audit, baseline: Baseline) -> tuple[np.ndarray, np.ndarray]:
    """Audited regions x classes x kinds, and the same for the rest of each photo."""
    likely, probability, regions = baseline.likely, baseline.likely.score, audit.regions
    listed, doubt = np.arange(len(likely)) < len(baseline.boxes), 1 - probability + _SLIPS
    unchecked = (probability < 1) & (listed | (probability >= _LEAST_PROBABILITY))
    amounts = np.zeros((len(Kind), len(likely)))
    amounts[Kind.MISDRAWN] = (listed & ~unchecked) * _SLIPS
    amounts[Kind.SPURIOUS] = (listed & unchecked) * doubt
    amounts[Kind.PASSED_OVER] = (~listed & unchecked) * probability
    amounts[Kind.MISNAMED] = unchecked * probability * doubt * _MISNAMED
    amounts[Kind.UNDETECTED] = probability * _UNDETECTED
    amounts[Kind.ILL_FITTING] = listed * np.where(
        unchecked, doubt * _ILL_FITTING + 2 * _SLIPS, _SLIPS
    )

    # The rows are the audited regions, and then the rest of each photo.
    photo = np.r_[regions.image, np.arange(baseline.shape[0])]
    judged = np.r_[audit.judging(baseline.boxes), region_of(baseline.passed_over, regions)]
    places, shape = (
        np.tile(region_of(likely, regions), (len(Kind), 1)),
        (len(photo), baseline.shape[1]),
    )
    places[_EFFECTS[:, LACKING] == 0] = judged
    places = np.where(places < 0, len(regions) + likely.image, places)
    table = np.stack(
        [tabulate(at, likely.label, shape, row) for at, row in zip(places, amounts, strict=True)],
        axis=-1,
    )

    # Nothing tells the class of these two kinds, but that a photo tends to hold the same ones.
    classes = tabulate(likely.image, likely.label, baseline.shape, probability)
    in_photo, overall = classes.sum(axis=1, keepdims=True), np.sqrt(classes.sum(axis=0) + 1)
    overall /= overall.sum()
    mix = (1 - _ANYWHERE) * (classes + overall) / (in_photo + 1) + _ANYWHERE * overall
    misnamed, among_others = table[..., Kind.MISNAMED], table[..., Kind.UNDETECTED]
    table[..., Kind.MISNAMED] = (misnamed.sum(axis=1, keepdims=True) - misnamed) * mix[photo]
    anywhere = _UNDETECTED * _ANYWHERE * (in_photo + in_photo[baseline.searched].mean() + 1) / 2
    undetected = among_others.sum(axis=1, keepdims=True) + anywhere[photo] * _area_shares(
        regions, baseline.labels
    )
    table[..., Kind.UNDETECTED] = undetected * mix[photo]
    return table[: len(regions)], table[len(regions) :]


def _area_shares(regions: Boxes, labels: Annotations) -> np.ndarray:
    """A column: the share of its photo that each region covers, and then the rest of each photo."""
    areas = np.array([(image.width or 1) * (image.height or 1) for image in labels.images])
    shares = regions.xywh[:, 2:].prod(axis=1) / areas[regions.image]
    rest = 1 - np.bincount(regions.image, shares, len(areas))
    return np.r_[shares, rest.round(9).clip(0)][:, None]


def _mended(audit: Audit, baseline: Baseline, boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """Photos x classes x effects: what people have mended outside the audited regions.

    First come the errors that the baseline has and ``boxes`` have not, and then those that the
    baseline has lost too.
    """

    def table(*by_effect: Boxes) -> np.ndarray:
        places = (
            np.where(baseline.searched[b.image] & (region_of(b, audit.regions) < 0), b.image, -1)
            for b in by_effect
        )
        tables = [
            tabulate(at, b.label, baseline.shape) for at, b in zip(places, by_effect, strict=True)
        ]
        return np.stack(tables, axis=-1)

    keys = [np.c_[b.xywh, b.image, b.label].view('V48')[:, 0] for b in (baseline.boxes, boxes)]
    before, after = baseline.boxes[~np.isin(*keys)], boxes[~np.isin(*keys[::-1])]
    rows, others, overlaps = pairs(before, after, _LOOSE_IOU)
    mended = table(
        before[np.delete(np.arange(len(before)), rows)],
        after[np.delete(np.arange(len(after)), others)],
        after[others[overlaps < RIGHT_IOU]],
    )
    return mended, (table(baseline.deleted, baseline.drawn, Boxes.of()) - mended).clip(0)


def _missed_by_size(objects: Boxes, boxes: Boxes) -> list[SizeBand]:
    """In up to three bands that hold about equally many objects."""
    if not len(objects):
        return []
    sides, missed = objects.xywh[:, 2:].max(axis=1), np.ones(len(objects))
    missed[pairs(objects, boxes, _LOOSE_IOU)[0]] = 0
    ends = np.unique(np.quantile(sides, [1 / 3, 2 / 3, 1], method='lower'))
    bands = np.searchsorted(ends, sides)
    columns = ends, np.bincount(bands), np.bincount(bands, missed).astype(int)
    return [*map(SizeBand, *(column.tolist() for column in columns))]


def _folders(file_name: str) -> list[str]:
    """All that hold the file."""
    return [str(folder) for folder in PurePosixPath(file_name.replace('\\', '/')).parents][:-1]


def _group_sums(table: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, the sum of the rows of its group."""
    groups, sums = np.unique(groups, return_inverse=True)[1], np.zeros_like(table)
    np.add.at(sums, groups, table)
    return sums[groups]


def _objects(labelled: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return labelled - errors[..., SURPLUS] + errors[..., LACKING]


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Nothing is all of nothing."""
    return np.divide(part, whole, out=np.ones(part.shape), where=whole > 0)


def _intervals(draws: np.ndarray) -> list[Interval]:
    """One for each column."""
    ends = (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2
    value, (low, high) = draws[0], np.quantile(draws[1:], ends, axis=0, method='nearest')
    table = np.c_[np.minimum(low, value), value, np.maximum(high, value)].round(4)
    return [Interval(*row) for row in table.tolist()]
