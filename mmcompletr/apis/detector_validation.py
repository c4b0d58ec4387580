"""Measuring a trained detector."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..annotations import Annotations
from ..evaluation import score
from ..formats.files import json_bytes, write_atomically

if TYPE_CHECKING:
    from ..engine.resident_model import ResidentModel

VALIDATION_FORMAT = 1


@dataclass(frozen=True)
class Validation:
    """A detector's scores, from 0 to 1, on images that people labelled in full.

    Attributes:
        objects: How many the people boxed; ``found`` is how many boxes the detector returned.
        precision: At the detector's thresholds and IoU 0.5; likewise ``recall``.
    """

    images: int
    objects: int
    found: int
    ap50: float
    ap: float
    precision: float
    recall: float
    ap50_by_class: dict[str, float]

    @classmethod
    def of(cls, model: ResidentModel, truth: Annotations) -> Validation:
        thresholds = model.weights.thresholds
        boxes = model.sight([image.path for image in truth.images if image.path]).boxes
        found = truth.replace(categories=model.weights.categories, boxes=boxes)
        accepted = found.replace(boxes=boxes[thresholds.accepts(boxes)])
        ranking, at_thresholds = score(found, truth), score(accepted, truth)
        return cls(
            len(truth.images),
            int(np.count_nonzero(~truth.boxes.crowd)),
            len(accepted.boxes),
            ranking.ap50,
            ranking.ap,
            at_thresholds.precision,
            at_thresholds.recall,
            ranking.ap50_by_class,
        )


def write_validation(
    path: Path, detector: Validation | None, without_added: Validation | None
) -> None:
    record = dict(
        format_version=VALIDATION_FORMAT,
        detector=detector and asdict(detector),
        without_added=without_added and asdict(without_added),
    )
    write_atomically(path, json_bytes(record))
