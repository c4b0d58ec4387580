"""Which given boxes look wrong."""

from enum import Enum

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from ..annotations import Boxes, Origin
from ..annotations.geometry import iou
from .assessment import Assessor
from .merging import same_object

# Two boxes that overlap by more than this are as likely one object as two.
_DUPLICATE_IOU = 0.75
# A model that trained on a box and still scores it so many logits under its threshold sees nothing
# there. More often than not it is a hard object, so the doubt stays small.
_UNSEEN_MARGIN, _UNSEEN_DOUBT = -1.5, 0.03
_RIDGE = 1.0
# What is expected of the share of wrong classes, and how many boxes that belief is worth.
_USUAL_SWAPS, _PRIOR_BOXES = 0.01, 50
# Fewer boxes than this say too little of what their class looks like.
_LEAST_OF_A_CLASS = 5


class Reason(str, Enum):
    """Why a box is asked about."""

    FOUND = 'found'
    WRONG_CLASS = 'wrong class'
    NO_OBJECT = 'no object'
    DUPLICATE = 'duplicate'
    DISPUTED = 'disputed'


def doubts_on_given(assessor: Assessor) -> dict[Reason, np.ndarray]:
    """For each fault, the chance that each given box has it, roughly."""
    given, rows = assessor.findings.given.boxes, assessor.sightings_of_given
    sighted, wrong_class = rows >= 0, np.zeros(len(given))
    features = assessor.seen.features[rows[sighted]]
    wrong_class[sighted] = _swap_chances(features.astype(float), given.label[sighted])
    margin = np.r_[assessor.learner.clues.margin, -np.inf][rows]
    doubts = {
        Reason.WRONG_CLASS: wrong_class,
        Reason.NO_OBJECT: _UNSEEN_DOUBT * (margin < _UNSEEN_MARGIN),
        Reason.DUPLICATE: 0.5 * _repeats(given),
        Reason.DISPUTED: (1 - given.score) * (given.origin == Origin.FUSED),
    }
    askable = ~given.crowd & (given.xywh[:, 2:] > 0).all(axis=1)
    return {reason: chances * askable for reason, chances in doubts.items()}


def _swap_chances(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The chance that each box has the wrong class, going by all the others.

    The detector cannot tell, as it learned from these very labels. Ridge regression can leave each
    box out in closed form.
    """
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    judged = counts[labels] >= _LEAST_OF_A_CLASS
    if len(counts) < 2 or not features.size or not judged.any():
        return np.zeros(len(labels))
    inputs, targets = np.c_[features, np.ones(len(labels))], np.eye(len(counts))[labels]
    solved = np.linalg.solve(inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1]), inputs.T)
    leverage = (inputs * solved.T).sum(axis=1, keepdims=True)
    left_out = (inputs @ (solved @ targets) - leverage * targets) / (1 - leverage)

    def explanations(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chance of each label as a right one, and as a swapped one."""
        sharpness, share = np.exp(parameters[0]), expit(parameters[1])
        own = (softmax(sharpness * left_out, axis=1) * targets).sum(axis=1)
        return (1 - share) * own, share * (1 - own) / (len(counts) - 1)

    def cost(parameters: np.ndarray) -> float:
        share = expit(parameters[1])
        belief = _USUAL_SWAPS * np.log(share) + (1 - _USUAL_SWAPS) * np.log1p(-share)
        return -np.log(np.add(*explanations(parameters))[judged]).sum() - _PRIOR_BOXES * belief

    right, wrong = explanations(minimize(cost, (2, -4), bounds=[(0, 4), (-8, -1)]).x)
    return judged * wrong / (right + wrong)


def _repeats(boxes: Boxes) -> np.ndarray:
    """The later of two boxes on one object. An answer could not tell exact copies apart."""
    rows, others = same_object(boxes, boxes)
    a, b = boxes[rows], boxes[others]
    copies = (a.label == b.label) & (np.abs(a.xyxy - b.xyxy) <= 0.2).all(axis=1)
    repeats = (rows > others) & ~b.crowd & ~copies & (iou(a.xyxy, b.xyxy) > _DUPLICATE_IOU)
    return np.isin(np.arange(len(boxes)), rows[repeats])
