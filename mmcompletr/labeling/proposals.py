"""What known boxes teach about the boxes of a pre-trained proposer."""

from typing import NamedTuple

import numpy as np

from ..annotations.geometry import iou

# A proposal fits a box from this IoU.
FITS = 0.5
# The proposer earns its cost if it fits the first share of the drawn boxes, and can be relied on
# from the second.
USEFUL_SHARE, RELIABLE_SHARE = 0.5, 0.7
# Proposals that come this near to a box's best one are as good as that.
_NEARLY_BEST = 0.85
# Between these overlaps with a known box, a proposal is a part of the object or a group.
_MISFIT = (0.15, 0.45)
# Weights as background, where the proposals that fit a drawn box weigh 1 together. Misfits are
# surely wrong; any other proposal may be an object that nobody drew.
_MISFIT_WEIGHT, _UNKNOWN_WEIGHT = 0.3, 0.015
# Nobody may have looked at a tile without a box.
_UNSEEN_WEIGHT = 0.004


class Lessons(NamedTuple):
    """For each proposal, whether it is taken for an object, and how much that counts."""

    is_object: np.ndarray
    weights: np.ndarray


def fitted(corners: np.ndarray, proposals: np.ndarray) -> np.ndarray:
    """Which boxes one of the proposals fits."""
    return iou(corners[:, None], proposals).max(axis=1, initial=0) >= FITS


def proposer_share(fitted_share: float) -> float:
    """The proposer's say in a query, beside the dense stage's, if it fits so many drawn boxes."""
    return float(np.interp(fitted_share, (0.3, 0.85), (0, 0.6)))


def lessons(
    proposals: np.ndarray, corners: np.ndarray, weights: np.ndarray, are_objects: np.ndarray
) -> Lessons:
    """From one tile's known boxes. Those that are no objects were rejected."""
    if not len(corners):
        return Lessons(np.zeros(len(proposals), bool), np.full(len(proposals), _UNSEEN_WEIGHT))
    overlaps = iou(proposals[:, None], corners)
    nearest, overlap = overlaps.argmax(axis=1), overlaps.max(axis=1)
    fits = overlap >= np.maximum(FITS, _NEARLY_BEST * overlaps.max(axis=0, initial=0)[nearest])
    sharers = np.bincount(nearest[fits], minlength=len(corners)).clip(1)
    misfit_weights = _UNKNOWN_WEIGHT + _MISFIT_WEIGHT * (weights * are_objects)[nearest]
    return Lessons(
        fits & are_objects[nearest],
        np.select(
            [fits, overlap > _MISFIT[1], overlap > _MISFIT[0]],
            [(weights / sharers)[nearest], 0, misfit_weights],
            _UNKNOWN_WEIGHT,
        ),
    )
