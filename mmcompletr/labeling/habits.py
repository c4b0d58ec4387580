"""Which objects a person chose to draw.

People draw large, whole and free-standing objects first, a few of each class, and often many on
one image and none on the next. So the drawn boxes are no fair sample, but how unfair they are can
be read from their places and sizes alone.
"""

import numpy as np
from scipy.special import expit, logit

from ..annotations import Boxes
from ..annotations.geometry import area, intersection
from .linear import fit_logistic
from .merging import near

# A box this many pixels from its image's edge is cut by it.
_EDGE = 3
# An image's or a class's rate of drawn objects starts from the common one, at so many objects.
_PRIOR_OBJECTS = 2
_DECAY = 1


def readiness(found: Boxes, real: np.ndarray, drawn: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """For each found box, the chance that it would have been drawn if it is an object.

    Args:
        real: The chance that each is an object.
        drawn: Which of them were drawn.
        sizes: Each image's width and height.
    """
    weights = np.where(drawn, 1, real)
    if not drawn.any():
        return np.zeros(len(found))
    corners = found.xyxy
    cut = ((corners[:, :2] < _EDGE) | (corners[:, 2:] > sizes[found.image] - _EDGE)).any(axis=1)
    traits = np.c_[
        np.log(_size_ranks(found, weights)),
        np.log(1.05 - _covered(found, weights)),
        cut,
        _rate_among(found.image, weights, drawn),
        _rate_among(found.label, weights, drawn).clip(0),
    ]
    coefficients, bias = fit_logistic(traits, drawn, weights, _DECAY)
    return expit(traits @ coefficients + bias).clip(1e-4, 1 - 1e-3)


def unevenness(chances: np.ndarray, real: np.ndarray) -> float:
    """How choosy the person was, as the spread of the objects' ``readiness`` in logarithms.

    Even objects that were drawn at random give up to about a half.
    """
    if not real.any() or not chances.all():
        return 0
    return float(np.sqrt(np.cov(np.log(chances), aweights=real, bias=True)))


def _size_ranks(found: Boxes, weights: np.ndarray) -> np.ndarray:
    """The share of its class's objects that each box is at least as large as."""
    ranks, areas = np.ones(len(found)), area(found.xyxy)
    for label in np.unique(found.label):
        rows = np.flatnonzero(found.label == label)
        rows = rows[np.argsort(areas[rows], kind='stable')]
        ranks[rows] = (weights[rows].cumsum() + 1) / (weights[rows].sum() + 1)
    return ranks.clip(0.05)


def _covered(found: Boxes, weights: np.ndarray) -> np.ndarray:
    """The share of each box that other objects overlap."""
    likely = np.flatnonzero(weights > 0.1)
    rows, others = near(found, found[likely], reach=1.25)
    rows, others = rows[rows != likely[others]], likely[others][rows != likely[others]]
    shared = intersection(found.xyxy[rows], found.xyxy[others]) * weights[others]
    return (np.bincount(rows, shared, len(found)) / area(found.xyxy).clip(1e-6)).clip(0, 1)


def _rate_among(groups: np.ndarray, weights: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """How much more readily than usual the other objects of each one's group were drawn."""
    usual = drawn.sum() / (weights.sum() + 1)
    others_drawn = np.bincount(groups, drawn)[groups] - drawn
    others = np.bincount(groups, weights)[groups] - weights
    return logit((others_drawn + usual * _PRIOR_OBJECTS) / (others + _PRIOR_OBJECTS)) - logit(usual)
