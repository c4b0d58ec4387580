"""From a model's scores to the chances that its boxes are objects."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax

from ..annotations import Boxes

TYPICAL_SLOPE = 4.0
# The priors, in logits: how far the midpoint strays from where it is expected, and a class's from
# the midpoint.
_MIDPOINT_SPREAD, _CLASS_SPREAD = 0.5, 0.3
_LOG_SLOPE_SPREAD = 0.5

_LOGITS = np.linspace(-7, 7, 281)
_MIDPOINTS = np.linspace(-5, 3, 81)
_SLOPES = TYPICAL_SLOPE * np.exp(_LOG_SLOPE_SPREAD * np.linspace(-2.5, 2.5, 11))
# midpoint x slope x logit
_CURVES = expit(_SLOPES[:, None] * (_LOGITS - _MIDPOINTS[:, None, None]))


@dataclass(frozen=True)
class Curve:
    """A logistic curve in the score's logit, which reaches a half at each class's midpoint."""

    midpoints: tuple[float, ...]
    slope: float = TYPICAL_SLOPE

    def logits(self, found: Boxes) -> np.ndarray:
        return self.slope * (_logits(found.score) - np.take(self.midpoints, found.label))

    def __call__(self, found: Boxes) -> np.ndarray:
        return expit(self.logits(found))

    def moved(self, logits: float) -> Curve:
        return replace(self, midpoints=tuple(midpoint + logits for midpoint in self.midpoints))

    def near(self, logit: float, tolerance: float) -> Curve:
        midpoints = np.clip(self.midpoints, logit - tolerance, logit + tolerance)
        return replace(self, midpoints=tuple(midpoints.tolist()))

    def holding(self, objects: float, found: Boxes) -> Curve:
        """Moved so that it expects this many objects: more training shifts scores, not counts."""

        def excess(logits: float) -> float:
            return self.moved(logits)(found).sum() - objects

        return self.moved(brentq(excess, -3, 3)) if excess(-3) > 0 > excess(3) else self

    @classmethod
    def fit(
        cls, candidates: Boxes, hits: np.ndarray, odds: np.ndarray, expected: float, classes: int
    ) -> Curve:
        """From which candidates are held-out boxes, as the mean of the posterior.

        The chance of such a hit is the chance of an object, times the ``odds`` that it would have
        been drawn, times a constant. Classes share a slope and stray from a shared midpoint, so
        that a rare one follows the rest.
        """
        bins = _bins(candidates.score)
        likelihoods = [
            _likelihood(bins[rows], hits[rows], odds[rows])
            for rows in (candidates.label == label for label in range(classes))
        ]
        strays = softmax(-0.5 * ((_MIDPOINTS[:, None] - _MIDPOINTS) / _CLASS_SPREAD) ** 2, axis=1)
        votes = [np.log(strays @ likelihood) for likelihood in likelihoods]
        shared = sum(votes) - 0.5 * (
            ((_MIDPOINTS[:, None] - expected) / _MIDPOINT_SPREAD) ** 2
            + (np.log(_SLOPES / TYPICAL_SLOPE) / _LOG_SLOPE_SPREAD) ** 2
        )
        posteriors = [
            (likelihood * (strays.T @ softmax(shared - vote))).sum(axis=1)
            for likelihood, vote in zip(likelihoods, votes, strict=True)
        ]
        midpoints = (float(np.average(_MIDPOINTS, weights=each)) for each in posteriors)
        return cls(tuple(midpoints), float(softmax(shared).sum(axis=0) @ _SLOPES))


def _likelihood(bins: np.ndarray, hits: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """Of each curve, at the labelling rate that explains the number of hits under it."""
    if not hits.any():
        return np.ones(_CURVES.shape[:2])
    # Candidates with about the same score and odds are counted together.
    kinds, kind = np.unique(np.c_[bins, np.log2(odds).round()], axis=0, return_inverse=True)
    hit, other = (np.bincount(kind.ravel()[rows], minlength=len(kinds)) for rows in (hits, ~hits))
    # Even the lowest scores hide an object now and then, so one such hit must not move the curve.
    real, relative = 0.005 + 0.99 * _CURVES[..., kinds[:, 0].astype(int)], 2 ** kinds[:, 1]
    rate = hit.sum() / (real @ (relative * (hit + other)))
    chance = real * np.minimum(rate[..., None] * relative, 1)
    return softmax(np.log(chance) @ hit + np.log1p(-chance) @ other) + 1e-300


def _bins(scores: np.ndarray) -> np.ndarray:
    return np.searchsorted(_LOGITS[:-1], _logits(scores))


def _logits(scores: np.ndarray) -> np.ndarray:
    return logit(scores.clip(1e-9, 1 - 1e-9))
