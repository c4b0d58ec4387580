"""Parting objects from background by the shape of the scores, which no habit of drawing skews."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import argrelmax
from scipy.special import logit

# Plain background scores less.
_BACKGROUND_LOGIT = logit(0.12)
_STEP, _SMOOTHING = 0.05, 0.2
_LOGITS = np.arange(-3, 7, _STEP)
# Added to every count, so that a few strays make no hill.
_FEW = 2
# A valley is at most this share of the hill above it.
_DEPTH = 0.6
# The background's wall begins where scores are this many times as dense as at the valley's bottom.
_WALL = 1.5
# The objects' hill may peak this many logits below the expected midpoint, as it does on images
# unlike those that were drawn on. It may hold this many times the expected boxes.
_PEAK_MARGIN, _COUNT_MARGIN = 0.7, 5


class Valley(NamedTuple):
    """Between these logits, objects and background are equally common.

    Objects thin out slowly and background rises like a wall, so that is between the foot of the
    wall and half way from there to the valley's bottom.
    """

    lowest: float
    highest: float


def valley(scores: np.ndarray, expected: float) -> Valley | None:
    """Below the highest hill that may be the objects', which would reach down to ``expected``."""
    logits, width = logit(scores), _SMOOTHING / _STEP
    counts = np.histogram(logits.clip(_LOGITS[0], _LOGITS[-1]), np.r_[_LOGITS, np.inf])[0]
    # About how many scores lie near each logit.
    density = gaussian_filter1d(counts.astype(float), width) * width * np.sqrt(2 * np.pi) + _FEW
    count = np.sum(logits > expected)
    for peak in argrelmax(density)[0][::-1]:
        if _LOGITS[peak] > expected - _PEAK_MARGIN and (
            below := _valley_below(density[: peak + 1])
        ):
            held = np.sum(logits > below.highest)
            # The drawn boxes' own scores, or one class's, may form a small hill above the rest.
            if count / 2 <= held <= _COUNT_MARGIN * count:
                return below
    return None


def _valley_below(density: np.ndarray) -> Valley | None:
    """``density`` ends at a peak."""
    downhill = density[::-1]
    before_wall = np.cumsum(downhill > _WALL * np.minimum.accumulate(downhill)) == 0
    logits, depths = _LOGITS[: len(density)][::-1][before_wall], downhill[before_wall]
    # With no wall below it, the hill is the background itself.
    if depths.min() > _DEPTH * downhill[0] or before_wall.all():
        return None
    bottom = float(max(np.median(logits[depths <= 1.1 * depths.min()]), _BACKGROUND_LOGIT))
    wall = bottom if depths.min() < 2 * _FEW else float(max(logits[-1], _BACKGROUND_LOGIT))
    return Valley(wall, (wall + bottom) / 2)
