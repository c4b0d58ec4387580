"""How each annotator shifts and scales boxes, and where that leaves the objects."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .box_geometry import displace, displacement
from .detector_evidence import DetectorEvidence
from .votes import Votes, mean_by, sum_by

# Errors are heavy-tailed twice over, with these degrees of freedom of Student's t: some objects are
# hard for everyone to outline, and anyone slips now and then.
_OBJECT_DOF, _BOX_DOF = 4, 8
# Until their own boxes say otherwise, someone is unbiased and as precise as the crowd. These say
# how many boxes each belief is worth.
_BIAS_PRIOR = 5
_SPREAD_PRIOR = 5
# The crowd's spread, likewise, until there are boxes to compare.
_USUAL_SPREAD = 0.1
_ROUNDS = 15


class GaussianGamma(NamedTuple):
    """The mean and precision of each annotator's errors; see ``Posteriors``."""

    bias: np.ndarray
    strength: np.ndarray
    shape: np.ndarray
    rate: np.ndarray

    @property
    def precision(self) -> np.ndarray:
        return self.shape / self.rate

    @classmethod
    def unbiased(
        cls, annotators: int, strength: float, shape: float, rate: float | np.ndarray
    ) -> GaussianGamma:
        return cls(*(np.full((annotators, 4), x, np.float64) for x in (0, strength, shape, rate)))

    def update(
        self,
        annotator: np.ndarray,
        error: np.ndarray,
        count: np.ndarray | float = 1.0,
        weight: np.ndarray | float = 1.0,
        reference_variance: np.ndarray | float = 0.0,
    ) -> GaussianGamma:
        """The posterior of this prior, which must be unbiased.

        Args:
            count: How far each error is to be believed at all, from 0 to 1.
            weight: Its precision, relative to the annotator's usual one.
            reference_variance: The variance of the box that it was measured against.
        """

        def total(values: np.ndarray | float) -> np.ndarray:
            return sum_by(annotator, np.broadcast_to(count * values, error.shape), len(self.bias))

        strength = self.strength + total(weight)
        bias = total(weight * error) / strength
        squares = total(weight * (error**2 + reference_variance)) - strength * bias**2
        return GaussianGamma(bias, strength, self.shape + total(1.0) / 2, self.rate + squares / 2)


def fit_boxes(
    votes: Votes, members: np.ndarray, real: np.ndarray, detector: DetectorEvidence | None
) -> tuple[np.ndarray, GaussianGamma]:
    """The box of each object, and what its members say about their annotators.

    The detector is fitted as a last annotator. People are compared with it too, but it has no
    influence on the boxes, nor on where zero bias lies.
    """
    people, annotator, xyxy = len(votes.annotators), votes.annotator, votes.xyxy
    reference = mean_by(members, xyxy)
    if detector is not None:
        members, xyxy = np.r_[members, detector.objects], np.r_[xyxy, detector.xyxy]
        annotator = np.r_[annotator, np.full(len(detector.objects), people)]
    human = (annotator < people)[:, None]
    offset = displacement(xyxy, reference[members])
    size = np.bincount(members)[:, None]
    # A box with nothing beside it says nothing about who drew it.
    count = (real[:, None] * (size > 1))[members]
    of_people = count * human

    model = _prior(people + 1, _USUAL_SPREAD**2)
    # Factors on the precision: low for an object that is hard to outline, and for a box's slip.
    object_weight, weight = np.ones((len(real), 1)), np.ones((len(members), 1))
    for _ in range(_ROUNDS):
        bias, precision = model.bias[annotator], model.precision[annotator]
        centre, reference_variance = _weighted_means(members, offset - bias, weight * precision)
        error, reference_variance = offset - centre[members], reference_variance[members]
        squares = (error - bias) ** 2 + reference_variance
        distance = (precision * squares).sum(axis=1, keepdims=True)  # Mahalanobis, squared
        box_weight = (_BOX_DOF + 4) / (_BOX_DOF + object_weight[members] * distance)
        of_object = sum_by(members, box_weight * distance)
        object_weight = (_OBJECT_DOF + 4 * size) / (_OBJECT_DOF + of_object)
        weight = box_weight * object_weight[members]
        total = (of_people * weight * squares).sum(axis=0) + _USUAL_SPREAD**2
        crowd = total / (of_people.sum() + 1)
        prior = _prior(people + 1, crowd)
        model = prior.update(annotator, error, count, weight, reference_variance)
        # Whoever is loose in one part is loose in all, and four parts give a steadier estimate.
        relative_variance = (model.rate / crowd).mean(axis=1, keepdims=True)
        model = _with_zero_mean_bias(model._replace(rate=relative_variance * crowd))

    trust = human * weight * model.precision[annotator]
    centre, _ = _weighted_means(members, offset - model.bias[annotator], trust)
    return displace(reference, centre), GaussianGamma(*(part[:people] for part in model))


def _prior(annotators: int, variance: float | np.ndarray) -> GaussianGamma:
    shape = _SPREAD_PRIOR / 2
    return GaussianGamma.unbiased(annotators, _BIAS_PRIOR, shape, shape * variance)


def _weighted_means(
    members: np.ndarray, values: np.ndarray, precision: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each object's precision-weighted mean, and its variance."""
    variance = 1 / sum_by(members, precision)
    return sum_by(members, precision * values) * variance, variance


def _with_zero_mean_bias(model: GaussianGamma) -> GaussianGamma:
    """Boxes show only how biases differ, so the people's mean, by precision, is defined as zero."""
    data_share = 1 - _BIAS_PRIOR / model.strength
    influence = (data_share * model.precision)[:-1]
    total = (influence * data_share[:-1]).sum(axis=0).clip(1e-12)
    mean = (influence * model.bias[:-1]).sum(axis=0) / total
    return model._replace(bias=model.bias - data_share * mean)
