"""What is known of a sighting before any answer, and the chances that follow from that."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from ..annotations import Boxes
from ..annotations.geometry import area, intersection
from .merging import near
from .thresholds import Thresholds

# Before any answer, a box on its threshold has this chance, and its logit grows by this factor.
CHANCE_AT_THRESHOLD, _SLOPE = 0.4, 3.0
# A class that the detector rules out, or has never seen, keeps this chance.
_LEAST_CLASS_CHANCE = 0.003
# The detector is too sure of its classes, so its logits count only this much.
_CLASS_TRUST = 0.7


@dataclass(frozen=True, eq=False)
class Clues:
    """All that rescoring knows of each sighting.

    Attributes:
        margin: By how many logits its score passes its threshold.
        traits: Its size and shape, the opinions behind it, and how better boxes overlap it. A
            model's file keeps a weight for each, so a change here changes that format.
    """

    seen: Boxes
    margin: np.ndarray
    traits: np.ndarray

    @classmethod
    def of(cls, seen: Boxes, thresholds: Thresholds) -> Clues:
        boxes = seen.bare
        margin = _logits(boxes.score) - _logits(np.take(thresholds.values, boxes.label))
        width, height = np.log(boxes.xywh[:, 2:].clip(1)).T
        traits = np.c_[
            width + height,
            np.abs(width - height),
            np.log((seen.score / seen.objectness.clip(1e-12)).clip(0.01)),
            seen.table('opinions').clip(-5, 5),
            _overlaps(seen.bare.replace(score=seen.objectness), margin > -1),
        ]
        return cls(seen, margin, traits.astype(np.float32))

    @property
    def object_prior(self) -> np.ndarray:
        """The logit of being an object, before any answer."""
        return logit(CHANCE_AT_THRESHOLD) + _SLOPE * self.margin

    def class_prior(self, num_classes: int) -> np.ndarray:
        """The logit of each class, before any answer. Answers may have added classes."""
        boxes, known = self.seen.bare, self.seen.class_probs
        chances = np.zeros((len(boxes), num_classes), np.float32)
        chances[np.arange(len(boxes)), boxes.label] = 1
        chances[:, : known.shape[1]] = known
        return (_CLASS_TRUST if known.shape[1] else 1) * np.log(chances + _LEAST_CLASS_CHANCE)

    def besides_looks(self, num_classes: int) -> np.ndarray:
        """A table of a constant, the margin, a column for each class, and the traits."""
        classes = self.seen.label[:, None] == np.arange(num_classes)
        return np.c_[np.ones(len(classes)), self.margin, classes, self.traits]

    @property
    def chances(self) -> Chances:
        """Before any answer. The thresholds then allow for wrong classes already."""
        return Chances(expit(self.object_prior), self.seen.label, np.ones(len(self.seen)))

    def __getitem__(self, rows: np.ndarray | slice) -> Clues:
        return Clues(self.seen[rows], self.margin[rows], self.traits[rows])


class Chances(NamedTuple):
    """That each sighting is an object, its likeliest class, and that this class is then right."""

    real: np.ndarray
    label: np.ndarray
    named: np.ndarray

    @property
    def right(self) -> np.ndarray:
        return self.real * self.named

    def applied_to(self, boxes: Boxes) -> Boxes:
        return boxes.replace(score=self.right, label=self.label)


def _overlaps(boxes: Boxes, likely: np.ndarray) -> np.ndarray:
    """The most of each box that lies in a better one, and the most of a better one in it."""
    rivals = np.flatnonzero(likely)
    better, rows = near(boxes[rivals], boxes, reach=1)
    beaten = boxes.score[rivals[better]] > boxes.score[rows]
    better, rows, corners = rivals[better[beaten]], rows[beaten], boxes.xyxy
    shared, areas = intersection(corners[rows], corners[better]), area(corners).clip(1e-6)
    overlaps = np.zeros((len(boxes), 2))
    np.maximum.at(overlaps, rows, np.c_[shared / areas[rows], shared / areas[better]])
    return overlaps


def _logits(scores: np.ndarray) -> np.ndarray:
    return logit(scores.clip(1e-3, 1 - 1e-3))
