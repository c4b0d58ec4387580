"""Measuring a model on images that people have declared complete."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..annotations import Annotations, Boxes
from ..evaluation import score


@dataclass(frozen=True)
class HeldOutScores:
    """Precision and recall at IoU 0.5, on complete images that the model had not trained on."""

    images: int
    precision: float
    recall: float

    @classmethod
    def measure(
        cls, accepted: Boxes, truth: Annotations, images: Sequence[int]
    ) -> HeldOutScores | None:
        """None if those images hold no object."""
        chosen = np.isin(np.arange(len(truth.images)), images)
        found, truth = (s.select_images(chosen) for s in (truth.replace(boxes=accepted), truth))
        if truth.boxes.crowd.all():
            return None
        scores = score(found, truth)
        return cls(len(images), scores.precision, scores.recall)
