"""Parting objects from background by the shape of the scores, which no habit of drawing skews."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

# Plain background scores less.
_BACKGROUND_LOGIT = logit(0.12)
_STEP, _SMOOTHING = 0.05, 0.2
_LOGITS = np.arange(-3, 7, _STEP)
# Added to every count, so that a few strays make no hill.
_FEW = 2
# A valley is at most the first share of the hill above it, or the second if there are so many
# scores that the difference is over this many times their noise.
_DEEP, _SHALLOW, _SIGNIFICANT = 0.6, 0.8, 4
# The background's wall begins where scores are this many times as dense as at the valley's bottom.
_WALL = 1.5
# The objects' hill may peak this many logits below the expected midpoint, as it does on images
# unlike those that were drawn on. It may hold this many times the expected boxes.
_PEAK_MARGIN, _COUNT_MARGIN = 0.7, 5


class Valley(NamedTuple):
    """The logits of the foot of the background's wall, and of the bottom above it."""

    wall: float
    bottom: float


def valley(scores: np.ndarray, expected: float) -> Valley | None:
    """Below the highest hill that may be the objects', which would reach down to ``expected``."""
    logits, width = logit(scores), _SMOOTHING / _STEP
    counts = np.histogram(logits.clip(_LOGITS[0], _LOGITS[-1]), np.r_[_LOGITS, np.inf])[0]
    # About how many scores lie near each logit.
    from scipy.ndimage import gaussian_filter1d  # slow to import, and `fuse` has no use for it

    density = gaussian_filter1d(counts.astype(float), width) * width * np.sqrt(2 * np.pi) + _FEW
    count = np.sum(logits > expected)
    rises = np.diff(density)  # scipy.signal finds peaks too, but takes a second to import
    for peak in np.flatnonzero((rises[:-1] > 0) & (rises[1:] < 0))[::-1] + 1:
        if _LOGITS[peak] > expected - _PEAK_MARGIN and (
            below := _valley_below(density[: peak + 1])
        ):
            held = np.sum(logits > below.bottom)
            # The drawn boxes' own scores, or one class's, may form a small hill above the rest.
            if count / 2 <= held <= _COUNT_MARGIN * count:
                return below
    return None


def _valley_below(density: np.ndarray) -> Valley | None:
    """``density`` ends at a peak."""
    downhill = density[::-1]
    before_wall = np.cumsum(downhill > _WALL * np.minimum.accumulate(downhill)) == 0
    logits, depths = _LOGITS[: len(density)][::-1][before_wall], downhill[before_wall]
    peak = downhill[0]
    deep_enough = np.clip(peak - _SIGNIFICANT * np.sqrt(peak), _DEEP * peak, _SHALLOW * peak)
    # With no wall below it, the hill is the background itself.
    if depths.min() > deep_enough or before_wall.all():
        return None
    lowest = logits[depths <= 1.1 * depths.min()]
    # Only the plainest background gets a query below this, so scores thin out there in any case.
    if not len(lowest := lowest[lowest > _BACKGROUND_LOGIT]):
        return None
    bottom = float(np.median(lowest))
    empty = depths.min() < 2 * _FEW
    return Valley(bottom if empty else float(max(logits[-1], _BACKGROUND_LOGIT)), bottom)
