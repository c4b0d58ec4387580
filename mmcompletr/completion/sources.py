"""Weighing the dense stage against the proposer, by how each ranks boxes that it has not seen."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit, softmax

from .merging import is_new, same_object
from .sightings import Sightings
from .targets import TargetStore

# The proposer's say before anything is known, and how far that may be off.
USUAL_SHARE, _SHARE_SPREAD = 0.65, 0.25
_SHARES = np.linspace(0, 1, 11)


def proposer_share(seen: Sightings, store: TargetStore, otherwise: float) -> float:
    seen = seen[is_new(seen.boxes, store.shown.boxes)]
    if not len(store.held_out) or not len(seen):
        return otherwise
    sought, rows = same_object(store.held_out, seen.boxes)
    fits = []
    for share in _SHARES:
        logits = seen.opinions @ [1 - share, share]
        ranks = np.argsort(np.argsort(-logits))
        best = np.full(len(store.held_out), len(seen))
        np.minimum.at(best, sought, ranks[rows])
        fits.append(-np.log(best + np.median(best) + 1).sum())
    return float(softmax(fits - 0.5 * ((_SHARES - USUAL_SHARE) / _SHARE_SPREAD) ** 2) @ _SHARES)


def reweighed(seen: Sightings, before: float, after: float) -> Sightings:
    """The scores that the model would have given with another share."""
    shift = (after - before) * (seen.opinions[:, 1] - seen.opinions[:, 0])
    objectness = expit(logit(seen.objectness) + shift)
    boxes = seen.boxes.replace(score=seen.class_chance * objectness)
    return replace(seen, boxes=boxes, objectness=objectness)
