"""Boxes as the page takes them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...annotations import Annotations, Boxes, Origin
from ...labeling.assessment import Assessment
from ...labeling.review import Reviewed
from ...labeling.review.decisions import DECIMALS
from ...labeling.review.review_file import Json
from ...labeling.thresholds import Thresholds

# A box that is left out is a near miss from this share of its threshold. The page gets no others.
NEAR_MISS = 0.5
# From this score, the scout suggests a box.
SUGGESTED = 0.5


def given_rows(labels: Annotations, boxes: Boxes) -> list[Json]:
    plain = np.where(boxes.origin == Origin.DRAWN, 'drawn', 'given')
    return _rows(labels, boxes, np.where(boxes.crowd, 'crowd', plain))


@dataclass(frozen=True, eq=False)
class Found:
    """What a model has found, also where people have settled the matter since.

    The page hides those boxes itself, so that it can show them again at once after an undo.

    Attributes:
        passing: What a box is called that reaches its threshold.
    """

    evidence: Reviewed
    boxes: Boxes
    thresholds: Thresholds
    passing: str

    @classmethod
    def by_model(cls, assessment: Assessment) -> Found:
        return cls(assessment.evidence, assessment.boxes, assessment.thresholds, 'kept')

    @classmethod
    def by_scout(cls, evidence: Reviewed, boxes: Boxes) -> Found:
        thresholds = Thresholds.fixed(SUGGESTED, len(evidence.labels.categories))
        return cls(evidence, boxes, thresholds, 'suggested')

    def on(self, image: int) -> list[Json]:
        boxes = self.boxes[self.boxes.image == image]
        thresholds = np.take(self.thresholds.values, boxes.label)
        shown = (boxes.score >= NEAR_MISS * thresholds) & self._beyond_the_page.allows(boxes)
        boxes = boxes[shown]
        kinds = np.where(self.thresholds.accepts(boxes), self.passing, 'left')
        rows = _rows(self.evidence.labels, boxes, kinds)
        for row, score, label in zip(rows, boxes.score.tolist(), boxes.label, strict=True):
            row.update(score=round(score, 4), threshold=self.thresholds.values[label])
        return rows

    @cached_property
    def _beyond_the_page(self) -> Reviewed:
        """The evidence that the page does not have: audited regions, and a session's answers."""
        open_classes = np.zeros_like(self.evidence.complete_classes)
        return replace(self.evidence, rejected=Boxes.of(), complete_classes=open_classes)


def _rows(labels: Annotations, boxes: Boxes, kinds: np.ndarray) -> list[Json]:
    names = labels.class_names
    columns = boxes.xywh.round(DECIMALS).tolist(), boxes.label.tolist(), kinds.tolist()
    return [
        {'bbox': xywh, 'class': names[label], 'kind': kind}
        for xywh, label, kind in zip(*columns, strict=True)
    ]
