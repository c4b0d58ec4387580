"""What people's own outlines and boxes teach about using SAM's masks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import shapely
from scipy.optimize import minimize
from scipy.special import expit

from ..annotations.geometry import iou
from ..annotations.outlines import Outline

if TYPE_CHECKING:
    from .outliner import Masks

# An outline reaches at most this far from its box's centre, in half sides.
_REACH = 1.25
# In logits for each half side: about as steep as SAM's own edges.
_SLOPE = 10
# In outlines: how strongly the weights are held at the default.
_PRIOR = 0.1
_LEAST_BOXES = 10


@dataclass(frozen=True)
class Style:
    """The default leaves boxes as they are, and takes SAM's mask of the whole object.

    It takes in the blurred edge too, which SAM leaves out, and without which areas are too small.

    Attributes:
        weights: An outline is where the weighted sum of these is positive: SAM's three masks, the
            ellipse in the box, and 1. People differ in the part that they outline, and in how much
            hidden or ragged edge they round off.
        growth: How far outside that they draw, as a share of the root of its area.
        pull: The share of the way that a found box moves towards its outline.
        margins: How far people's boxes reach past each edge of the outline, in its sides.
    """

    weights: tuple[float, ...] = (0, 0, 1, 0, 1.5)
    growth: float = 0
    pull: float = 0
    margins: tuple[float, ...] = (0, 0, 0, 0)

    def outline(self, masks: Masks, corners: np.ndarray) -> Outline | None:
        """``masks`` answer the box with these ``corners``."""
        cues, distance = _cues(masks, corners)
        outline = masks.outline(np.minimum(cues @ self.weights, 2 * _SLOPE * (_REACH - distance)))
        if not outline or not self.growth:
            return outline
        grown = outline.region.buffer(self.growth * outline.area**0.5, quad_segs=2)
        grown &= shapely.box(*masks.origin, *masks.places[-1, -1] + masks.step / 2)
        return Outline(grown) if grown.area else outline

    def outlines_as(self, other: Style) -> bool:
        return (self.weights, self.growth) == (other.weights, other.growth)

    def tighten(self, corners: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """The corners of found boxes, given those of their outlines' ``bounds``."""
        return corners + self.pull * (bounds + _sides(bounds) * self.margins - corners)

    def outlining_like(self, examples: Iterable[tuple[Masks, np.ndarray, Outline]]) -> Style:
        """By logistic regression. An example is the masks for a box, its corners and the truth."""
        made = [(*each, own) for each in examples if (own := self.outline(*each[:2]))]
        if not made:
            return self
        growth = float(np.median([_growth(own, true) for *_, true, own in made]))
        tables = []
        for masks, corners, true, own in made:
            cues, distance = _cues(masks, corners)
            region, near = true.region.buffer(-growth * own.area**0.5), distance < _REACH
            inside = shapely.contains_xy(region, masks.places[near])
            tables.append((cues[near], inside, np.ones(len(inside)) / len(inside)))
        cues, inside, shares = map(np.concatenate, zip(*tables, strict=True))

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits, change = cues @ weights, weights - self.weights
            return (
                shares @ (np.logaddexp(0, logits) - inside * logits) + _PRIOR / 2 * change @ change,
                (shares * (expit(logits) - inside)) @ cues + _PRIOR * change,
            )

        weights = tuple(minimize(loss, self.weights, jac=True).x.tolist())
        return replace(self, weights=weights, growth=growth)

    def boxing_like(self, drawn: np.ndarray, found: np.ndarray, bounds: np.ndarray) -> Style:
        """With the pull that brings found boxes nearest to the drawn ones, if any clearly does.

        All three are the corners of the same objects; ``bounds`` are of the found boxes' outlines.
        """
        if len(drawn) < _LEAST_BOXES:
            return self
        margins = tuple(np.median((drawn - bounds) / _sides(bounds), axis=0).tolist())

        def sure_gain(style: Style) -> float:
            gains = iou(style.tighten(found, bounds), drawn) - iou(found, drawn)
            return gains.mean() - gains.std() / np.sqrt(len(gains))

        pulled = (replace(self, pull=pull, margins=margins) for pull in (0.25, 0.5, 0.75, 1))
        return max([replace(self, pull=0), *pulled], key=sure_gain)


def _cues(masks: Masks, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell: what the weights weigh, and how far out in the box it lies, up to 1."""
    offsets = (2 * masks.places - corners[:2] - corners[2:]) / (corners[2:] - corners[:2])
    ellipse = _SLOPE * (1 - np.linalg.norm(offsets, axis=2))
    cues = np.stack([*masks.logits, ellipse, np.ones_like(ellipse)], axis=2)
    return cues, np.abs(offsets).max(axis=2)


def _growth(own: Outline, true: Outline) -> float:
    """The width of the rim between the two, as :class:`Style` counts it."""
    return 2 * (true.area - own.area) / (true.region.length + own.region.length) / own.area**0.5


def _sides(corners: np.ndarray) -> np.ndarray:
    return np.tile(corners[..., 2:] - corners[..., :2], 2)
