"""Which candidates are real objects, judged from drawn boxes alone.

Drawn boxes that were held out of training are a random sample of the objects. So the chance that
a candidate is a held-out box is a constant, the labelling rate, times the chance that it is real.
The latter is modelled as a logistic curve in the score's logit, and its midpoint and slope are
averaged over their posterior, which is steady even on a dozen held-out boxes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, gammaincinv, logit, softmax

from ..annotations import Boxes
from .habits import readiness
from .merging import finds, is_new

# With fewer held-out boxes found than this, nothing is estimated and the fallback applies.
MIN_EVIDENCE = 4
# Where the midpoint is expected, as a share of the median score of the boxes trained on.
PRIOR_SHARE = 0.55
# Neighbouring scores this many times apart, the upper one above plain background, are a gap.
GAP_RATIO, BACKGROUND_SCORE = 1.5, 0.12
# The priors, in logits: how far the midpoint strays from there, and a class's from the midpoint.
MIDPOINT_SPREAD = 0.5
CLASS_SPREAD = 0.3
TYPICAL_SLOPE = 4.0
LOG_SLOPE_SPREAD = 0.5
# How sure we are that a rare class has no more objects than it is allowed.
RARITY_CONFIDENCE = 0.9
# Someone who drew a class at a higher rate than this was not sampling all classes alike.
MAX_SAMPLING_RATE = 0.25

_PASSES = 3
_LOGITS = np.linspace(-7, 7, 281)
_MIDPOINTS = np.linspace(-5, 3, 81)
_SLOPES = TYPICAL_SLOPE * np.exp(LOG_SLOPE_SPREAD * np.linspace(-2.5, 2.5, 11))
# midpoint x slope x logit
_CURVES = expit(_SLOPES[:, None] * (_LOGITS - _MIDPOINTS[:, None, None]))


@dataclass(frozen=True)
class Calibration:
    """What held-out boxes say of the candidates.

    Attributes:
        candidates: The found boxes that repeat no box trained on.
        real: The chance that each is an object.
        missing: The same for those that are no held-out box, given that; 0 for the others.
        hits: Which candidates are one of the ``held_out`` boxes.
    """

    candidates: Boxes
    real: np.ndarray
    missing: np.ndarray
    hits: np.ndarray
    held_out: int

    @property
    def estimated(self) -> bool:
        return np.count_nonzero(self.hits) >= MIN_EVIDENCE


def calibrate(found: Boxes, trained_on: Boxes, held_out: Boxes, sizes: np.ndarray) -> Calibration:
    """``found`` are distinct, and ``sizes`` holds each image's width and height."""
    new, learned = is_new(found, trained_on), finds(found, trained_on)
    candidates = found[new]
    hits = finds(candidates, held_out)
    typical = np.median(found.score[learned]) if learned.any() else 1
    estimated = hits.sum() >= MIN_EVIDENCE
    midpoint, valley = PRIOR_SHARE * typical, _valley(found.score, typical)
    above_valley = _curve(candidates.score, valley)
    real = np.maximum(_curve(candidates.score, midpoint), above_valley)

    # Each of the two depends on the other: which objects there are, and which of them were drawn.
    everywhere = np.ones(len(found))
    for _ in range(_PASSES):
        everywhere[new] = real
        shown = readiness(found, everywhere, ~new, sizes)[new]
        odds = shown / (1 - shown)
        if estimated:
            real = np.maximum(_chances(candidates, hits, odds, logit(midpoint)), above_valley)
    hidden = (odds * len(held_out) / max(len(trained_on), 1)).clip(max=1 - 1e-3)
    drawn = shown + (1 - shown) * hidden
    real *= _plausible(candidates, real, hits, np.r_[trained_on.label, held_out.label])
    missing = real * (1 - drawn) / (1 - real * drawn)
    return Calibration(candidates, real, missing * ~hits, hits, len(held_out))


def _chances(candidates: Boxes, hits: np.ndarray, odds: np.ndarray, expected: float) -> np.ndarray:
    """``odds`` say how readily each candidate would have been drawn, beside the others."""
    bins = np.searchsorted(_LOGITS[:-1], logit(candidates.score))
    classes = [candidates.label == label for label in np.unique(candidates.label)]
    likelihoods = [_likelihood(bins[rows], hits[rows], odds[rows]) for rows in classes]
    real = np.zeros(len(candidates))
    for rows, posterior in zip(classes, _class_posteriors(likelihoods, expected), strict=True):
        real[rows] = np.tensordot(posterior, _CURVES)[bins[rows]]
    return real


def _plausible(
    candidates: Boxes, real: np.ndarray, hits: np.ndarray, drawn_labels: np.ndarray
) -> np.ndarray:
    """False for a class's lowest candidates, where it has more than its drawn boxes allow.

    If 5% of the commonest class is drawn, three drawn platelets do not stand for 400. People draw
    rare classes more readily than common ones, so this is only a limit, and only for classes whose
    held-out boxes cannot speak for them.
    """
    plausible = np.ones(len(candidates), bool)
    if not real.any():
        return plausible
    objects = np.bincount(candidates.label, real)
    drawn = np.bincount(drawn_labels, minlength=len(objects))
    rate = drawn[objects.argmax()] / objects.max()
    if rate > MAX_SAMPLING_RATE:
        return plausible
    for label in np.unique(candidates.label):
        rows = np.flatnonzero(candidates.label == label)
        if hits[rows].sum() < MIN_EVIDENCE:
            most_drawn = gammaincinv(drawn[label] + 1, RARITY_CONFIDENCE)
            rows = rows[np.argsort(-candidates.score[rows], kind='stable')]
            plausible[rows] = rate * real[rows].cumsum() <= most_drawn
    return plausible


def _curve(scores: np.ndarray, midpoint: float | None) -> np.ndarray:
    if midpoint is None:
        return np.zeros(len(scores))
    return expit(TYPICAL_SLOPE * (logit(scores) - logit(midpoint)))


def _valley(scores: np.ndarray, typical: float) -> float | None:
    """The score at which objects and background part, if the objects form a hill of their own."""
    counts = np.bincount(np.searchsorted(_LOGITS[:-1], logit(scores)), minlength=len(_LOGITS))
    width = 0.2 / (_LOGITS[1] - _LOGITS[0])
    density = gaussian_filter1d(counts.astype(float), width) * width * 2.5 + 2
    depth = density / np.maximum.accumulate(density[::-1])[::-1]
    depth[(_LOGITS < logit(BACKGROUND_SCORE)) | (_LOGITS > logit(typical))] = 1
    if depth.min() > 0.55:
        return None
    return float(expit(np.median(_LOGITS[depth <= 1.1 * depth.min()])))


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


def _class_posteriors(likelihoods: list[np.ndarray], expected: float) -> list[np.ndarray]:
    """Classes share a slope and stray from a shared midpoint, so a rare one follows the rest."""
    strays = softmax(-0.5 * ((_MIDPOINTS[:, None] - _MIDPOINTS) / CLASS_SPREAD) ** 2, axis=1)
    votes = [np.log(strays @ likelihood) for likelihood in likelihoods]
    shared = sum(votes) - 0.5 * (
        ((_MIDPOINTS[:, None] - expected) / MIDPOINT_SPREAD) ** 2
        + (np.log(_SLOPES / TYPICAL_SLOPE) / LOG_SLOPE_SPREAD) ** 2
    )
    joint = [
        likelihood * (strays.T @ softmax(shared - vote))
        for likelihood, vote in zip(likelihoods, votes, strict=True)
    ]
    return [each / each.sum() for each in joint]
