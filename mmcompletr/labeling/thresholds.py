"""The score from which a found box joins the labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ..annotations import Boxes, InputError
from .calibration import Calibration
from .curve import Curve

# Most queries land on plain background and score less. Listing them all would take gigabytes.
# A calibrated score is lower for the same box, as it is a probability.
CANDIDATE_SCORE, CANDIDATE_PROBABILITY = 0.1, 0.02
# Before there is a model, a detection is suggested from this score. A few boxes give low ones.
SUGGESTED = 0.25
# A model that accepts less than this share of the held-out boxes has not learned the objects.
POOR_RECOVERY = 0.4
# A cautious run accepts only boxes that are at least this likely to be right.
CAUTIOUS_CHANCE = 0.6
# From about this chance, a box raises the expected F1.
_ACCEPTABLE_CHANCE = 0.4

Method = Literal['estimated', 'fallback', 'fixed', 'answered']


@dataclass(frozen=True)
class Thresholds:
    """A threshold for each class label, and what it rests on.

    Attributes:
        held_out: How many drawn boxes were hidden from training; ``recovered`` were accepted.
        recall: Always None. Held-out boxes cannot measure it, as people draw the easy objects.
        cautious: Whether nothing shows the boxes to be good, so that fewer are accepted.
        unlabelled: The thresholds for photos without any box. ``values`` are higher, as the more
            objects are drawn, the fewer of the other candidates are real.
        curve: From scores to chances, under which the training images hold so many ``objects``.
        calibrated: Whether the model's scores are probabilities.
    """

    values: tuple[float, ...]
    method: Method
    held_out: int = 0
    recovered: int = 0
    recall: float | None = None
    cautious: bool = False
    unlabelled: tuple[float, ...] | None = None
    curve: Curve | None = None
    objects: float | None = None
    calibrated: bool = False

    @classmethod
    def fixed(cls, value: float, num_classes: int, calibrated: bool = False) -> Thresholds:
        return cls((value,) * num_classes, 'fixed', calibrated=calibrated)

    @classmethod
    def stored(cls, fields: dict) -> Thresholds:
        """Format 1 also kept counts, and an estimate of the recall that was too high."""
        known = {name: value for name, value in fields.items() if name not in ('counts', 'recall')}
        known = {name: tuple(v) if isinstance(v, list) else v for name, v in known.items()}
        if curve := known.get('curve'):
            known['curve'] = Curve(tuple(curve['midpoints']), curve['slope'])
        return cls(**known)

    @classmethod
    def estimate(
        cls, seen: Boxes, calibration: Calibration, num_drawn: int, held_out: int
    ) -> Thresholds:
        """Those under which drawn and accepted boxes together have the best expected F1."""
        recovered = int(np.sum(calibration.real[calibration.hits] >= _ACCEPTABLE_CHANCE))
        if calibration.estimated or held_out:
            cautious = not calibration.estimated or recovered < POOR_RECOVERY * held_out
        else:
            cautious = not calibration.apart
        method: Method = 'estimated' if calibration.estimated else 'fallback'
        grounds = cls((), method, held_out, recovered, cautious=cautious)
        return grounds.placed(seen, calibration, num_drawn)

    def placed(self, seen: Boxes, calibration: Calibration, num_drawn: int) -> Thresholds:
        """With the same grounds, for another model's scores."""
        named, addable = (
            seen.score / seen.objectness.clip(1e-12),
            calibration.new & ~calibration.hits,
        )
        limits = len(calibration.curve.midpoints), CAUTIOUS_CHANCE * self.cautious
        missing = (calibration.missing * named)[addable]
        return replace(
            self,
            values=_best(seen.bare[addable], missing, num_drawn, *limits),
            unlabelled=_best(seen.bare, calibration.real * named, 0, *limits),
            curve=calibration.curve,
            objects=float(calibration.curve(seen.replace(score=seen.objectness)).sum()),
        )

    def overruled(self, chosen: Sequence[float | None]) -> Thresholds:
        """With a person's value for each class that has one."""

        def mixed(own: tuple[float, ...]) -> tuple[float, ...]:
            return tuple(a if b is None else b for a, b in zip(own, chosen, strict=True))

        if all(value is None for value in chosen):
            return self
        unlabelled = self.unlabelled and mixed(self.unlabelled)
        return replace(self, values=mixed(self.values), unlabelled=unlabelled)

    def for_classes(self, labels: np.ndarray, num_classes: int) -> Thresholds:
        """``labels`` are those that its classes now have. A class that is new accepts nothing."""

        def moved(values: tuple[float, ...]) -> tuple[float, ...]:
            by_label = dict(reversed([*zip(labels.tolist(), values, strict=False)]))
            return tuple(by_label.get(label, 1.0) for label in range(num_classes))

        unlabelled = self.unlabelled and moved(self.unlabelled)
        return replace(self, values=moved(self.values), unlabelled=unlabelled)

    def on_new_photos(self) -> Thresholds:
        return replace(self, values=self.unlabelled or self.values, method='fixed')

    def accepts(self, boxes: Boxes) -> np.ndarray:
        return boxes.score >= np.array(self.values)[boxes.label]

    def candidates(self, boxes: Boxes) -> Boxes:
        """Those that are worth listing: from a least score, or from half their threshold."""
        least = CANDIDATE_PROBABILITY if self.calibrated else CANDIDATE_SCORE
        return boxes[boxes.score >= np.minimum(np.take(self.values, boxes.label) / 2, least)]


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f'The threshold is a score from 0 to 1, not {threshold}.')


def _best(
    boxes: Boxes, chances: np.ndarray, num_known: int, num_classes: int, least: float
) -> tuple[float, ...]:
    """For each class, the score midway between its last accepted box and its first other one."""
    order = np.argsort(-chances, kind='stable')
    right = num_known + np.r_[0, chances[order].cumsum()]
    listed = num_known + np.arange(len(right))
    count = min(int(np.argmax(right / (listed + right[-1] + 1e-9))), int(np.sum(chances >= least)))
    values = []
    for label, accepted in enumerate(
        np.bincount(boxes.label[order[:count]], minlength=num_classes)
    ):
        scores = np.r_[1, -np.sort(-boxes.score[boxes.label == label]), 0]
        values.append(float(scores[accepted:][:2].mean()))
    return tuple(values)
