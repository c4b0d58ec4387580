"""Fitting a rescoring to what people have said.

Its two models start from the detector's own opinion, so a few answers change little but the
threshold, and many move the boxes that look like the answered ones.
"""

import numpy as np
from scipy.linalg import solve
from scipy.special import expit

from .clues import Clues
from .lessons import NO_OBJECT, Lessons, Source
from .linear import fit_softmax
from .rescoring import Rescoring

# The priors, in logits: how far answers may move all boxes, one class, the slope, a box by each
# standard deviation of a trait, and a box by its looks.
_SHIFT_SPREAD, _CLASS_SPREAD, _SLOPE_SPREAD, _TRAIT_SPREAD, _LOOKS_SPREAD = 1.5, 0.5, 0.8, 0.4, 1.5
_CLASS_DECAY = 0.05
# The shares of answers that are taken to be slips: on whether there is an object, and on its class.
_SLIPS, _CLASS_SLIPS = 0.03, 0.01
# However low it scored, a drawn box is no slip, and so teaches as if it had this logit.
_LEAST_DRAWN_LOGIT = -2
# Newton's method stops after so many steps, or at one that moves no weight by more than this.
_NEWTON_STEPS, _TOLERANCE = 8, 0.01
# The tenth of the sightings that is nearest to the threshold stands for it, within these numbers.
_BORDERLINE_COUNT = 50, 4096


class Learner:
    """Fits a :class:`Rescoring` to any lessons on one dataset's sightings."""

    def __init__(self, clues: Clues) -> None:
        self.clues = clues
        # Inputs are measured from the boxes at the threshold, so that only the shift moves that.
        nearest = np.argsort(np.abs(clues.margin), kind='stable')
        self._borderline = clues[nearest[: np.clip(len(nearest) // 10, *_BORDERLINE_COUNT)]]

    def fit(self, lessons: Lessons, num_classes: int) -> Rescoring:
        return Rescoring(
            self._fit_objects(lessons.select(lessons.source != Source.GIVEN), num_classes),
            self._fit_classes(lessons.select(lessons.label != NO_OBJECT), num_classes),
        )

    def _fit_objects(self, lessons: Lessons, num_classes: int) -> np.ndarray:
        taught, borderline = self.clues[lessons.rows], self._borderline
        centre = np.r_[0, 0, _inputs(borderline, num_classes).mean(axis=0)[2:]]
        besides_looks = np.r_[
            _SHIFT_SPREAD,
            _SLOPE_SPREAD,
            np.full(num_classes, _CLASS_SPREAD),
            _TRAIT_SPREAD / (borderline.traits.std(axis=0) + 0.1),
        ]
        spreads = np.r_[besides_looks, np.full(taught.seen.features.shape[1], _LOOKS_SPREAD)]
        inputs, offsets = (_inputs(taught, num_classes) - centre) * spreads, taught.object_prior
        drawn = lessons.source == Source.DRAWN
        inputs[drawn, : len(besides_looks)] = 0
        offsets[drawn] = offsets[drawn].clip(_LEAST_DRAWN_LOGIT)
        weights = spreads * _most_probable(inputs, lessons.label != NO_OBJECT, offsets)
        weights[0] -= centre @ weights
        return weights.astype(np.float32)

    def _fit_classes(self, lessons: Lessons, num_classes: int) -> np.ndarray:
        taught = self.clues[lessons.rows]
        looks = taught.seen.features
        if num_classes == 1 or not looks.size:
            return np.zeros((looks.shape[1] + 1, num_classes), np.float32)
        chances = (1 - _CLASS_SLIPS) * np.eye(num_classes) + _CLASS_SLIPS / num_classes
        table, bias = fit_softmax(
            looks,
            chances[lessons.label],
            np.ones(len(looks)),
            _CLASS_DECAY,
            taught.class_prior(num_classes),
        )
        return np.r_[table, bias[None]]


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
        weighted = (inputs * np.sqrt(variances)[:, None]).astype(np.float32)
        curvature = weighted.T @ weighted + np.eye(len(weights))
        step = solve(curvature, inputs.T @ pulls - weights, assume_a='pos')
        weights = min((weights + step / 2**halvings for halvings in range(6)), key=cost)
        if np.abs(step).max() < _TOLERANCE:
            break
    return weights


def _inputs(clues: Clues, num_classes: int) -> np.ndarray:
    return np.c_[clues.besides_looks(num_classes), clues.seen.features]
