"""Which detections are real objects, judged without full labels.

Two things tell. Drawn boxes that were held out of training show how objects score, once it is
allowed for that people draw the easy ones. And where the objects' scores form a hill of their own,
everything on that hill is an object, whatever was drawn.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv, logit

from ..annotations import Boxes
from .curve import Curve
from .evidence import Evidence
from .habits import readiness, unevenness
from .merging import finds, is_new
from .valley import valley

# With fewer held-out boxes found than this, they say nothing.
MIN_EVIDENCE = 4
# Where the midpoint is expected, as a share of the median score of the boxes trained on.
PRIOR_SHARE = 0.55
# How sure we are that a rare class has no more objects than it is allowed.
RARITY_CONFIDENCE = 0.9
# Someone who drew a class at a higher rate than this was not sampling all classes alike.
MAX_SAMPLING_RATE = 0.25
# Which objects there are, and which of them were drawn, are estimated in turns.
_TURNS = 3
# Between these degrees of unevenness, held-out boxes put the midpoint so many logits too high.
_CLEAR_ONES_BIAS = (1.1, 1.8), (0, 0.6)
# Likewise, they may leave the number of objects so many times too low.
_MOST_UNDERCOUNT = (0.2, 1.3), (1.6, 5)
# Between these, the midpoint moves this share of the way from a valley's bottom to its wall. It
# may stray from there by so many logits.
_TOWARDS_WALL, _VALLEY_TOLERANCE = ((0.3, 0.7), (0, 0.75)), 0.05


@dataclass(frozen=True)
class Calibration:
    """Each array has a row for each detection.

    Attributes:
        real: The chance that it is an object.
        missing: The chance that it is one without a box. Where most objects have one, a detection
            without is seldom real.
        new: Whether it repeats no box trained on, and lies where boxes may be added.
        hits: Whether it is one of the held-out boxes.
        apart: Whether the objects' scores form a hill of their own.
    """

    curve: Curve
    real: np.ndarray
    missing: np.ndarray
    new: np.ndarray
    hits: np.ndarray
    apart: bool

    @property
    def estimated(self) -> bool:
        return np.count_nonzero(self.hits) >= MIN_EVIDENCE


def calibrate(
    found: Boxes, evidence: Evidence, held_out: Boxes, curve: Curve | None = None
) -> Calibration:
    """``found`` are distinct, and scored as objects of any class.

    Args:
        evidence: What the model was trained on.
        curve: From an earlier round, to serve if too few boxes are held out now.
    """
    trained_on, classes = evidence.labels.boxes, len(evidence.labels.categories)
    drawn, new = ~is_new(found, trained_on[~trained_on.crowd]), evidence.may_add(found)
    hits = new & finds(found, held_out)
    learned = found.score[finds(found, trained_on)]
    typical = np.median(learned) if len(learned) else 1
    expected = float(logit(PRIOR_SHARE * typical))
    parting = valley(found.score, expected)

    curve = curve or Curve((expected,) * classes)
    unsettled, shown = new | drawn & evidence.allows(found), np.ones(len(found))
    some = found[unsettled]
    for _ in range(_TURNS):
        shown[unsettled] = readiness(some, curve(some), drawn[unsettled], evidence.image_sizes)
        odds, choosy = shown / (1 - shown).clip(1e-3), unevenness(shown[unsettled], curve(some))
        # Who picks objects by size and place also picks clear ones. The model learns to score the
        # others lower, and nothing in the drawn boxes says by how much.
        if hits.sum() >= MIN_EVIDENCE:
            curve = Curve.fit(found[new], hits[new], odds[new], expected, classes)
            curve = curve.moved(-float(np.interp(choosy, *_CLEAR_ONES_BIAS)))
        if parting:
            way = (parting.wall - parting.bottom) * np.interp(choosy, *_TOWARDS_WALL)
            parted = curve.near(parting.bottom + way, _VALLEY_TOLERANCE)
            # A hill with far more on it than held-out boxes allow holds lookalikes too.
            most = np.interp(choosy, *_MOST_UNDERCOUNT) * curve(found).sum()
            if hits.sum() < MIN_EVIDENCE or parted(found).sum() <= most:
                curve = parted

    real = curve(found)
    real[new] *= _plausible(
        found[new], real[new], hits[new], np.r_[trained_on.label, held_out.label]
    )
    hidden = (odds * len(held_out) / max(len(trained_on), 1)).clip(max=1)
    undrawn = real * (1 - shown) * (1 - hidden)
    missing = (new & ~hits) * undrawn / (1 - real + undrawn).clip(1e-9)
    return Calibration(curve, real, missing, new, hits, parting is not None)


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
