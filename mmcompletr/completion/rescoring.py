"""What answers say of the boxes that nobody has looked at.

Two linear models correct the detector: one says whether a box is an object, the other which class
it has. Both start from the detector's own opinion, so a few answers change little but the
threshold, and many move the boxes that look like the answered ones.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve
from scipy.special import expit, logit, softmax

from ..annotations import Boxes
from ..annotations.geometry import area, intersection
from .linear import fit_softmax
from .merging import near
from .sightings import Sightings
from .thresholds import Thresholds

NO_OBJECT = -1

# Before any answer, a box on its threshold has this chance, and its logit grows by this factor.
_CHANCE_AT_THRESHOLD, _SLOPE = 0.4, 3.0
# The priors, in logits: how far answers may move all boxes, one class, the slope, a box by each
# standard deviation of a trait, and a box by its looks.
_SHIFT_SPREAD, _CLASS_SPREAD, _SLOPE_SPREAD, _TRAIT_SPREAD, _LOOKS_SPREAD = 1.5, 0.5, 0.8, 0.4, 1.5
_CLASS_DECAY = 0.05
# A class that the detector rules out, or has never seen, keeps this chance.
_LEAST_CLASS_CHANCE = 0.003
# The detector is too sure of its classes, so its logits count only this much.
_CLASS_TRUST = 0.7
# The shares of answers that are taken to be slips: on whether there is an object, and on its class.
_SLIPS, _CLASS_SLIPS = 0.03, 0.01
# However low it scored, a drawn box is no slip, and so teaches as if it had this logit.
_LEAST_DRAWN_LOGIT = -2
_NEWTON_STEPS = 8
# Features are kept in half precision, and widened so many rows at a time.
_ROWS_AT_ONCE = 4096


class Source(IntEnum):
    """How a sighting came to be settled, which decides what it can teach."""

    # The model offered it, so it is a fair sample of the boxes with its score.
    ASKED = 0
    # Someone picked it out. That shows what objects look like, but not how common they are.
    DRAWN = 1
    # The model was trained on it, so it only keeps the classes in place.
    GIVEN = 2


class Lessons(NamedTuple):
    """The sightings that people have settled, by their ``rows``, with a class or ``NO_OBJECT``."""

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


@dataclass(frozen=True, eq=False)
class Clues:
    """All that rescoring knows of each sighting.

    Attributes:
        margin: By how many logits its score passes its threshold.
        traits: Its size and shape, the opinions behind it, and how better boxes overlap it.
    """

    seen: Sightings
    margin: np.ndarray
    traits: np.ndarray

    @classmethod
    def of(cls, seen: Sightings, thresholds: Thresholds) -> Clues:
        boxes = seen.boxes
        margin = _logits(boxes.score) - _logits(np.take(thresholds.values, boxes.label))
        width, height = np.log(boxes.xywh[:, 2:].clip(1)).T
        traits = np.c_[
            width + height,
            np.abs(width - height),
            np.log(seen.class_chance.clip(0.01)),
            seen.opinions.clip(-5, 5),
            _overlaps(seen.objects, margin > -1),
        ]
        return cls(seen, margin, traits.astype(np.float32))

    @property
    def prior(self) -> np.ndarray:
        """The logit of being an object, before any answer."""
        return logit(_CHANCE_AT_THRESHOLD) + _SLOPE * self.margin

    @property
    def chances(self) -> Chances:
        """Before any answer. The thresholds then allow for wrong classes already."""
        return Chances(expit(self.prior), self.seen.boxes.label, np.ones(len(self.seen)))

    def __getitem__(self, rows: np.ndarray | slice) -> Clues:
        return Clues(self.seen[rows], self.margin[rows], self.traits[rows])


class Chances(NamedTuple):
    """That each sighting is an object, its likeliest class, and that this class is then right."""

    real: np.ndarray
    label: np.ndarray
    named: np.ndarray

    @property
    def right(self) -> np.ndarray:
        return self.real * self.named

    def applied_to(self, boxes: Boxes) -> Boxes:
        return boxes.replace(score=self.right, label=self.label)


@dataclass(frozen=True, eq=False)
class Rescoring:
    """What was learned.

    Attributes:
        objects: Corrects the logit of being an object, by the clues and then the features.
        classes: Corrects the logit of each class, by the features and a constant.
    """

    objects: np.ndarray
    classes: np.ndarray

    @classmethod
    def stored(cls, tables: dict) -> Rescoring:
        return cls(*(np.array(tables[field.name], np.float32) for field in fields(cls)))

    def to_json(self) -> dict:
        return {name: table.tolist() for name, table in vars(self).items()}

    def __call__(self, clues: Clues) -> Chances:
        seen, num_classes = clues.seen, self.classes.shape[1]
        real, named = np.empty((2, len(seen)))
        label, prior = np.empty(len(seen), np.intp), clues.prior
        for start in range(0, len(seen), _ROWS_AT_ONCE):
            rows = np.s_[start : start + _ROWS_AT_ONCE]
            part = clues[rows]
            plain, looks = _plain_inputs(part, num_classes), part.seen.features.astype(np.float32)
            by_plain, by_looks = np.split(self.objects, [plain.shape[1]])
            real[rows] = expit(prior[rows] + plain @ by_plain + looks @ by_looks)
            logits = _class_prior(part.seen, num_classes) + looks @ self.classes[:-1]
            classes = softmax(logits + self.classes[-1], axis=1)
            label[rows], named[rows] = classes.argmax(axis=1), classes.max(axis=1)
        return Chances(real, label, named)


class Learner:
    """Fits a :class:`Rescoring` to any lessons on one dataset's sightings."""

    def __init__(self, clues: Clues) -> None:
        self.clues = clues
        # Inputs are measured from the boxes at the threshold, so that only the shift moves that.
        doubtful = np.argsort(np.abs(clues.margin), kind='stable')
        self._doubtful = clues[doubtful[: np.clip(len(doubtful) // 10, 50, _ROWS_AT_ONCE)]]

    def fit(self, lessons: Lessons, num_classes: int) -> Rescoring:
        return Rescoring(
            self._fit_objects(lessons.select(lessons.source != Source.GIVEN), num_classes),
            self._fit_classes(lessons.select(lessons.label != NO_OBJECT), num_classes),
        )

    def _fit_objects(self, lessons: Lessons, num_classes: int) -> np.ndarray:
        taught, usual = self.clues[lessons.rows], self._doubtful
        centre = np.r_[0, 0, _inputs(usual, num_classes).mean(axis=0)[2:]]
        plain = np.r_[
            _SHIFT_SPREAD,
            _SLOPE_SPREAD,
            np.full(num_classes, _CLASS_SPREAD),
            _TRAIT_SPREAD / (usual.traits.std(axis=0) + 0.1),
        ]
        spreads = np.r_[plain, np.full(len(centre) - len(plain), _LOOKS_SPREAD)]
        inputs, offsets = (_inputs(taught, num_classes) - centre) * spreads, taught.prior
        drawn = lessons.source == Source.DRAWN
        inputs[drawn, : len(plain)], offsets[drawn] = 0, offsets[drawn].clip(_LEAST_DRAWN_LOGIT)
        weights = spreads * _most_probable(inputs, lessons.label != NO_OBJECT, offsets)
        weights[0] -= centre @ weights
        return weights.astype(np.float32)

    def _fit_classes(self, lessons: Lessons, num_classes: int) -> np.ndarray:
        objects = self.clues.seen[lessons.rows]
        if num_classes == 1 or not objects.features.size:
            return np.zeros((objects.features.shape[1] + 1, num_classes), np.float32)
        chances = (1 - _CLASS_SLIPS) * np.eye(num_classes) + _CLASS_SLIPS / num_classes
        table, bias = fit_softmax(
            objects.features,
            chances[lessons.label],
            np.ones(len(objects)),
            _CLASS_DECAY,
            _class_prior(objects, num_classes),
        )
        return np.r_[table, bias[None]]


def best_cut(chances: np.ndarray, missing: float, num_known: int) -> float:
    """The chance from which boxes raise the expected F1, which is half of that F1.

    Args:
        missing: How many objects without a box there are expected to be.
    """
    cut = _CHANCE_AT_THRESHOLD
    for _ in range(3):
        accepted = chances[chances >= cut]
        cut = (num_known + accepted.sum() + 1) / (2 * num_known + len(accepted) + missing + 2)
    return float(cut)


def _most_probable(inputs: np.ndarray, real: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Logistic weights under a standard normal prior, if a few of the lessons are slips."""
    weights, sign = np.zeros(inputs.shape[1]), np.where(real, 1, -1)

    def cost(weights: np.ndarray) -> float:
        agreed = expit(sign * (offsets + inputs @ weights))
        return weights @ weights / 2 - np.log(_SLIPS + (1 - 2 * _SLIPS) * agreed).sum()

    for _ in range(_NEWTON_STEPS):
        agreed = expit(sign * (offsets + inputs @ weights))
        variances = agreed * (1 - agreed)
        pulls = sign * (1 - 2 * _SLIPS) * variances / (_SLIPS + (1 - 2 * _SLIPS) * agreed)
        curvature = (inputs.T * variances) @ inputs + np.eye(len(weights))
        step = solve(curvature, inputs.T @ pulls - weights, assume_a='pos')
        weights = min((weights + step / 2**halvings for halvings in range(6)), key=cost)
    return weights


def _inputs(clues: Clues, num_classes: int) -> np.ndarray:
    return np.c_[_plain_inputs(clues, num_classes), clues.seen.features]


def _plain_inputs(clues: Clues, num_classes: int) -> np.ndarray:
    classes = clues.seen.boxes.label[:, None] == np.arange(num_classes)
    return np.c_[np.ones(len(classes)), clues.margin, classes, clues.traits]


def _class_prior(seen: Sightings, num_classes: int) -> np.ndarray:
    chances = np.zeros((len(seen), num_classes), np.float32)
    chances[np.arange(len(seen)), seen.boxes.label] = 1
    chances[:, : seen.class_chances.shape[1]] = seen.class_chances
    trust = _CLASS_TRUST if seen.class_chances.shape[1] else 1
    return trust * np.log(chances + _LEAST_CLASS_CHANCE)


def _overlaps(boxes: Boxes, likely: np.ndarray) -> np.ndarray:
    """The most of each box that lies in a better one, and the most of a better one in it."""
    rivals = np.flatnonzero(likely)
    better, rows = near(boxes[rivals], boxes, reach=1)
    beaten = boxes.score[rivals[better]] > boxes.score[rows]
    better, rows, corners = rivals[better[beaten]], rows[beaten], boxes.xyxy
    shared, areas = intersection(corners[rows], corners[better]), area(corners).clip(1e-6)
    overlaps = np.zeros((len(boxes), 2))
    np.maximum.at(overlaps, rows, np.c_[shared / areas[rows], shared / areas[better]])
    return overlaps


def _logits(scores: np.ndarray) -> np.ndarray:
    return logit(scores.clip(1e-3, 1 - 1e-3))
