"""From a model's scores and people's answers to the probability that each detection is right.

Two linear models correct the detector: one says whether a box is an object, and the other which
class it has. They start from its own probabilities, so a few answers change little but the
threshold, and many move the boxes that look like the answered ones.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve
from scipy.special import expit, logit, softmax

from ..annotations import Boxes
from ..annotations.geometry import area, intersection
from .identity import NO_CLASS
from .linear import fit_softmax
from .merging import near
from .thresholds import SUGGESTED, Thresholds

NO_OBJECT = -1
# A detection's margin is 0 at this probability, and grows by 1 for so many logits. An uncalibrated
# model's margin is taken to be the logits by which a score passes its threshold.
PROBABILITY_AT_THRESHOLD, _SLOPE = 0.4, 3.0
# A class that the detector rules out, or has never seen, keeps this probability.
_LEAST_CLASS_PROBABILITY = 0.003
# The detector is too sure of its classes, so its logits count only this much.
_CLASS_TRUST = 0.7
# The priors, in logits: how far answers may move all boxes, one class, the slope, a box by each
# standard deviation of a trait, and a box by its features.
_SHIFT_SPREAD, _CLASS_SPREAD, _SLOPE_SPREAD, _TRAIT_SPREAD, _LOOKS_SPREAD = 1.5, 0.5, 0.8, 0.4, 1.5
_CLASS_DECAY = 0.05
# The shares of answers that are taken to be slips: on whether there is an object, and on its class.
_SLIPS, _CLASS_SLIPS = 0.03, 0.01
# However low it scored, a drawn box is no slip, and so teaches as if it had this logit.
_LEAST_DRAWN_LOGIT = -2
# Newton's method stops after so many steps, or at one that moves no weight by more than this.
_NEWTON_STEPS, _TOLERANCE = 8, 0.01
# The tenth of the detections that is nearest to the threshold stands for it, within these numbers.
_BORDERLINE_COUNT = 50, 4096
# A fit takes an even selection of so many given and answered boxes, so that its time is bounded.
_MOST_GIVEN, _MOST_ANSWERED = 1000, 4000
# Features are kept in half precision, and widened so many rows at a time.
_ROWS_AT_ONCE = 512


class Lesson(IntEnum):
    """How a detection came to be settled, which decides what it can teach."""

    NONE = 0
    # The model offered it, so it is a fair sample of the boxes with its score.
    ASKED = 1
    # Someone picked it out. That shows what objects look like, but not how common they are.
    DRAWN = 2
    # The model was trained on it, so it only keeps the classes in place.
    GIVEN = 3


class Probabilities(NamedTuple):
    """That each detection is an object, its likeliest class, and that this class is then right."""

    real: np.ndarray
    label: np.ndarray
    named: np.ndarray

    @classmethod
    def of_model(cls, detections: Boxes, thresholds: Thresholds) -> Probabilities:
        """Before any answer. An uncalibrated model's thresholds allow for wrong classes already."""
        named = _class_share(detections) if thresholds.calibrated else np.ones(len(detections))
        return cls(expit(_object_prior(detections)), detections.label, named)

    @property
    def right(self) -> np.ndarray:
        return self.real * self.named

    def applied_to(self, detections: Boxes) -> Boxes:
        return detections.replace(score=self.right, label=self.label, objectness=self.real)

    def best_cut(self, rows: np.ndarray | slice, num_known: float) -> float:
        """The probability from which these ``rows`` raise the expected F1, which is half of it."""
        right, missing, cut = self.right[rows], self.real[rows].sum(), PROBABILITY_AT_THRESHOLD
        for _ in range(3):
            accepted = right[right >= cut]
            cut = (num_known + accepted.sum() + 1) / (2 * num_known + len(accepted) + missing + 2)
        return float(cut)


def first_cut(found: Boxes, num_known: float) -> float:
    """A calibrated model's threshold before any answer. It falls where the model doubts much.

    It does not rise, as the expected F1 is too high by the objects that have no candidate.
    """
    probabilities = Probabilities(found.objectness, found.label, _class_share(found))
    cut = round(probabilities.best_cut(np.s_[:], num_known), 1)
    return min(max(cut, SUGGESTED), PROBABILITY_AT_THRESHOLD)


def with_traits(detections: Boxes, thresholds: Thresholds) -> Boxes:
    """With their size and shape, the opinions behind them, and how better boxes overlap them.

    A model's file keeps a weight for each trait, so a change here changes that format.
    """
    if 'traits' in detections.optional:
        return detections
    width, height = np.log(detections.xywh[:, 2:].clip(1)).T
    traits = np.c_[
        width + height,
        np.abs(width - height),
        np.log(_class_share(detections).clip(0.01)),
        detections.table('opinions').clip(-5, 5),
        _overlaps(detections, _margins(detections, thresholds) > -1),
    ]
    return detections.replace(traits=traits.astype(np.float32))


def as_inputs(detections: Boxes, thresholds: Thresholds, labels: np.ndarray) -> Boxes:
    """With the columns ``traits`` and ``margin``, and in the classes that now stand.

    Args:
        labels: For each of the model's classes, its label now or ``NO_CLASS``.
    """
    inputs = with_traits(detections, thresholds).replace(margin=_margins(detections, thresholds))
    if np.array_equal(labels, np.arange(len(labels))):
        return inputs
    merging = labels[: inputs.class_probs.shape[1], None] == np.arange(labels.max(initial=0) + 1)
    if inputs.class_probs.size:
        inputs = inputs.replace(class_probs=inputs.class_probs @ merging.astype(np.float32))
    return inputs.replace(label=labels[inputs.label])


@dataclass(frozen=True, eq=False)
class Scorer:
    """What answers have taught. It takes detections from :func:`as_inputs`.

    Attributes:
        objects: Corrects the logit of being an object, by :func:`_clues` and then the features.
        classes: Corrects the logit of each class, by the features and a constant.
    """

    objects: np.ndarray
    classes: np.ndarray

    @classmethod
    def fit(cls, inputs: Boxes, lessons: np.ndarray, truth: np.ndarray, num_classes: int) -> Scorer:
        """Each of the ``inputs`` has a :class:`Lesson`, and with one a class or ``NO_OBJECT``."""
        given = _evenly(np.flatnonzero(lessons == Lesson.GIVEN), _MOST_GIVEN)
        answered = _evenly(np.flatnonzero(is_answer(lessons)), _MOST_ANSWERED)
        named = np.r_[answered[truth[answered] != NO_OBJECT], given]
        real, drawn = truth[answered] != NO_OBJECT, lessons[answered] == Lesson.DRAWN
        return cls(
            _fit_objects(inputs[answered], real, drawn, _borderline(inputs), num_classes),
            _fit_classes(inputs[named], truth[named], num_classes),
        )

    @classmethod
    def stored(cls, tables: dict) -> Scorer:
        return cls(*(np.array(tables[name], np.float32) for name in ('objects', 'classes')))

    def to_json(self) -> dict:
        return {name: table.tolist() for name, table in vars(self).items()}

    def __call__(self, inputs: Boxes) -> Probabilities:
        features, num_classes = inputs.features, self.classes.shape[1]
        (shift, slope), by_class, by_traits, by_features = np.split(
            self.objects, [2, 2 + num_classes, len(self.objects) - features.shape[1]]
        )
        table = np.c_[by_features, self.classes[:-1]]
        # Objects and then classes x boxes, as NumPy is slow to reduce short rows.
        logits = np.empty((1 + num_classes, len(inputs)), np.float32)
        for start in range(0, len(inputs), _ROWS_AT_ONCE):
            rows = np.s_[start : start + _ROWS_AT_ONCE]
            logits[:, rows] = (widened(features[rows]) @ table).T
        clues = slope * inputs.optional['margin'] + inputs.table('traits') @ by_traits
        real = expit(_object_prior(inputs) + shift + by_class[inputs.label] + clues + logits[0])
        logits[1:] += (_class_prior(inputs, num_classes) + self.classes[-1]).T
        classes = softmax(logits[1:], axis=0)
        label = np.where(inputs.label == NO_CLASS, NO_CLASS, classes.argmax(axis=0))
        return Probabilities(real, label, classes.max(axis=0))


def is_answer(lessons: np.ndarray) -> np.ndarray:
    return (lessons == Lesson.ASKED) | (lessons == Lesson.DRAWN)


def widened(features: np.ndarray) -> np.ndarray:
    """Finite values in single precision. From half precision, ``astype`` takes thrice as long."""
    if features.dtype != np.float16:
        return features.astype(np.float32)
    bits = features.view(np.int16).astype(np.int32)
    bits <<= 13  # the fraction is that much longer
    bits &= ~0x7000_0000  # copies of the sign, in the exponent's three further bits
    values = bits.view(np.float32)
    values *= 2.0**112  # the exponents' biases differ by that
    return values


def _margins(detections: Boxes, thresholds: Thresholds) -> np.ndarray:
    if thresholds.calibrated:
        return (_logits(detections.objectness) - logit(PROBABILITY_AT_THRESHOLD)) / _SLOPE
    return _logits(detections.score) - _logits(np.take(thresholds.values, detections.label))


def _object_prior(inputs: Boxes) -> np.ndarray:
    return logit(PROBABILITY_AT_THRESHOLD) + _SLOPE * inputs.optional['margin']


def _class_prior(inputs: Boxes, num_classes: int) -> np.ndarray:
    """The logit of each class before any answer. Answers may have added classes."""
    known = inputs.class_probs[:, :num_classes]
    probabilities = (inputs.label[:, None] == np.arange(num_classes)).astype(np.float32)
    probabilities[:, : known.shape[1]] = known
    trust = _CLASS_TRUST if known.shape[1] else 1
    return trust * np.log(probabilities + _LEAST_CLASS_PROBABILITY)


def _class_share(detections: Boxes) -> np.ndarray:
    """The probability that a box has the right class, if it is an object."""
    return detections.score / detections.objectness.clip(1e-12)


def _clues(inputs: Boxes, num_classes: int) -> np.ndarray:
    """A table of a constant, the margin, a column for each class, and the traits."""
    classes = inputs.label[:, None] == np.arange(num_classes)
    return np.c_[np.ones(len(inputs)), inputs.optional['margin'], classes, inputs.table('traits')]


def _borderline(inputs: Boxes) -> Boxes:
    count = min(int(np.clip(len(inputs) // 10, *_BORDERLINE_COUNT)), len(inputs))
    return inputs[np.argpartition(np.abs(inputs.optional['margin']), count - 1)[:count]]


def _fit_objects(
    taught: Boxes, real: np.ndarray, drawn: np.ndarray, borderline: Boxes, num_classes: int
) -> np.ndarray:
    def table(boxes: Boxes) -> np.ndarray:
        return np.c_[_clues(boxes, num_classes), boxes.features].astype(np.float32)

    # Inputs are measured from the boxes at the threshold, so that only the shift moves that.
    centre = np.r_[0, 0, table(borderline).mean(axis=0)[2:]]
    of_clues = np.r_[
        _SHIFT_SPREAD,
        _SLOPE_SPREAD,
        np.full(num_classes, _CLASS_SPREAD),
        _TRAIT_SPREAD / (borderline.table('traits').std(axis=0) + 0.1),
    ]
    spreads = np.r_[of_clues, np.full(taught.features.shape[1], _LOOKS_SPREAD)]
    inputs, offsets = (table(taught) - centre) * spreads, _object_prior(taught)
    inputs[drawn, : len(of_clues)] = 0
    offsets[drawn] = offsets[drawn].clip(_LEAST_DRAWN_LOGIT)
    weights = spreads * _most_probable(inputs.astype(np.float32), real, offsets)
    weights[0] -= centre @ weights
    return weights.astype(np.float32)


def _fit_classes(taught: Boxes, labels: np.ndarray, num_classes: int) -> np.ndarray:
    features = taught.features
    if num_classes == 1 or not features.size:
        return np.zeros((features.shape[1] + 1, num_classes), np.float32)
    targets = (1 - _CLASS_SLIPS) * np.eye(num_classes) + _CLASS_SLIPS / num_classes
    prior = _class_prior(taught, num_classes)
    table, bias = fit_softmax(features, targets[labels], np.ones(len(labels)), _CLASS_DECAY, prior)
    return np.r_[table, bias[None]]


def _most_probable(inputs: np.ndarray, real: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Logistic weights under a standard normal prior, if a few of the answers are slips."""
    weights, logits, sign = np.zeros(inputs.shape[1]), offsets, np.where(real, 1, -1)

    def cost(trial: tuple[np.ndarray, np.ndarray]) -> float:
        weights, agreed = trial[0], expit(sign * trial[1])
        return weights @ weights / 2 - np.log(_SLIPS + (1 - 2 * _SLIPS) * agreed).sum()

    for _ in range(_NEWTON_STEPS):
        agreed = expit(sign * logits)
        variances = agreed * (1 - agreed)
        pulls = sign * (1 - 2 * _SLIPS) * variances / (_SLIPS + (1 - 2 * _SLIPS) * agreed)
        weighted = inputs * np.sqrt(variances, dtype=np.float32)[:, None]
        curvature = weighted.T @ weighted + np.eye(len(weights))
        step = solve(curvature, pulls.astype(np.float32) @ inputs - weights, assume_a='pos')
        change = inputs @ step.astype(np.float32)
        trials = [(weights + step / 2**i, logits + change / 2**i) for i in range(6)]
        weights, logits = min(trials, key=cost)
        if np.abs(step).max() < _TOLERANCE:
            break
    return weights


def _overlaps(detections: Boxes, likely: np.ndarray) -> np.ndarray:
    """The most of each box that lies in a better one, and the most of a better one in it."""
    boxes, scores, rivals = detections.bare, detections.objectness, np.flatnonzero(likely)
    better, rows = near(boxes[rivals], boxes, reach=1)
    beaten = scores[rivals[better]] > scores[rows]
    better, rows, corners = rivals[better[beaten]], rows[beaten], boxes.xyxy
    shared, areas = intersection(corners[rows], corners[better]), area(corners).clip(1e-6)
    overlaps = np.zeros((len(boxes), 2))
    np.maximum.at(overlaps, rows, np.c_[shared / areas[rows], shared / areas[better]])
    return overlaps


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: max(math.ceil(len(rows) / most), 1)]


def _logits(scores: np.ndarray) -> np.ndarray:
    return logit(scores.clip(1e-3, 1 - 1e-3))
