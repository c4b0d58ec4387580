"""The score from which a found box joins the labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..annotations import Boxes
from .calibration import Calibration

# Most queries land on plain background and score less. Listing them all would take gigabytes.
CANDIDATE_SCORE = 0.1


@dataclass(frozen=True)
class Thresholds:
    """A threshold for each class label, and what it rests on.

    Attributes:
        held_out: How many drawn boxes were hidden from training; ``recovered`` were accepted.
        recall: The estimated share of all objects that are drawn or accepted, if it is known.
    """

    values: tuple[float, ...]
    method: Literal['estimated', 'fallback', 'fixed']
    held_out: int = 0
    recovered: int = 0
    recall: float | None = None

    @classmethod
    def fixed(cls, value: float, num_classes: int) -> Thresholds:
        return cls((value,) * num_classes, 'fixed')

    @classmethod
    def stored(cls, fields: dict) -> Thresholds:
        return cls(**{k: v for k, v in fields.items() if k != 'counts'})

    @classmethod
    def estimate(cls, calibration: Calibration, num_drawn: int, num_classes: int) -> Thresholds:
        """Those under which drawn and accepted boxes together have the best expected F1."""
        candidates, missing = calibration.candidates, calibration.missing
        order = np.argsort(-missing, kind='stable')
        right = num_drawn + np.r_[0, missing[order].cumsum()]
        listed = num_drawn + np.arange(len(right))
        best = np.argmax(right / (listed + right[-1]))
        counts = np.bincount(candidates.label[order[:best]], minlength=num_classes)
        values = _admitting(counts, candidates[~calibration.hits])
        hits = candidates[calibration.hits]
        evidence = calibration.held_out, int(np.sum(hits.score >= np.take(values, hits.label)))
        if not calibration.estimated:
            return cls(values, 'fallback', *evidence)
        return cls(values, 'estimated', *evidence, float(right[best] / right[-1]))

    def accepts(self, boxes: Boxes) -> np.ndarray:
        return boxes.score >= np.array(self.values)[boxes.label]

    def candidates(self, boxes: Boxes) -> Boxes:
        """Those that are worth listing: from ``CANDIDATE_SCORE``, or from half their threshold."""
        return boxes[
            boxes.score >= np.minimum(np.take(self.values, boxes.label) / 2, CANDIDATE_SCORE)
        ]

    def counts(self, boxes: Boxes) -> np.ndarray:
        """How many boxes of each class are accepted."""
        return np.bincount(boxes.label[self.accepts(boxes)], minlength=len(self.values))

    def admitting(self, counts: np.ndarray, boxes: Boxes) -> Thresholds:
        """Moved to accept ``counts`` of ``boxes``: further training shifts scores, not counts."""
        return replace(self, values=_admitting(counts, boxes))


def _admitting(counts: np.ndarray, boxes: Boxes) -> tuple[float, ...]:
    """For each class, the score midway between its last accepted box and its first other one."""
    values = []
    for label, count in enumerate(counts):
        scores = np.r_[1, -np.sort(-boxes.score[boxes.label == label]), 0]
        values.append(float(scores[min(count, len(scores) - 2) :][:2].mean()))
    return tuple(values)
