"""What a detector is trained towards, as the hooks revise it between epochs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from ..annotations import Annotations, Boxes, Origin
from ..annotations.geometry import area, to_xywh
from .evidence import Evidence
from .merging import is_new

# Only drawn boxes bring new knowledge, and found ones soon outnumber them twenty to one.
DRAWN_EMPHASIS = 10
REJECTED_EMPHASIS = 5


@dataclass(frozen=True, eq=False)
class Targets:
    """Boxes, each with a chance per class (``soft_labels``) and a weight in the loss.

    A box with no chance of any class is one that a reviewer rejected.
    """

    boxes: Boxes
    soft_labels: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, boxes: Boxes, num_classes: int, chance: np.ndarray | float = 1) -> Targets:
        """Targets that have their own class with the given chance, and no other."""
        soft_labels = np.zeros((len(boxes), num_classes), np.float32)
        soft_labels[np.arange(len(boxes)), boxes.label] = chance
        return cls(boxes, soft_labels, np.ones(len(boxes), np.float32))

    @classmethod
    def concatenate(cls, parts: Sequence[Targets]) -> Targets:
        return cls(
            Boxes.concatenate([part.boxes for part in parts]),
            np.concatenate([part.soft_labels for part in parts]),
            np.concatenate([part.weights for part in parts]),
        )

    @property
    def rejected(self) -> np.ndarray:
        return self.soft_labels.sum(axis=1) == 0

    @property
    def drawn(self) -> np.ndarray:
        """Which are single objects that people drew, fused or not."""
        return (self.boxes.origin != Origin.COMPLETED) & ~self.boxes.crowd & ~self.rejected

    @property
    def emphasis(self) -> np.ndarray:
        """How often each is to be shown, relative to the others."""
        likely = self.soft_labels.max(axis=1) * ~self.boxes.crowd
        return likely * np.where(self.drawn, DRAWN_EMPHASIS, 1) + REJECTED_EMPHASIS * self.rejected

    def corrected(self, reviewed: Evidence) -> Targets:
        """With the reviewer's decisions, which overrule the annotators."""
        numbered = self.boxes.replace(row=np.arange(len(self)))
        evidence = reviewed.on(reviewed.labels.replace(boxes=numbered))
        boxes = evidence.standing
        judged = np.isin(boxes.id, evidence.judged_ids)
        accepted = Targets.of(boxes[judged].bare, self.soft_labels.shape[1])
        return Targets.concatenate([self[boxes.optional['row'][~judged]], accepted])

    def learnable(self, labels: Annotations) -> Targets:
        """Cut to the images of ``labels``, less those with nothing left."""
        sizes = np.array([(image.width, image.height) * 2 for image in labels.images], float)
        corners = self.boxes.xyxy.clip(0, sizes.reshape(-1, 4)[self.boxes.image])
        cut = replace(self, boxes=self.boxes.replace(xywh=to_xywh(corners)))
        return cut[(area(corners) > 0) & (self.boxes.xywh[:, 2:] > 0).all(axis=1)]

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: np.ndarray) -> Targets:
        return Targets(*(getattr(self, field.name)[rows] for field in fields(self)))


@dataclass(frozen=True, eq=False)
class TargetStore:
    """The one place that the hooks write to.

    Attributes:
        given: The input's boxes, or their consensus once ``BDCHook`` has fused them.
        held_out: Boxes that ``ThresholdHook`` hides from training. They are known by place and
            not by row, because each round of fusion moves and renumbers ``given``.
        hidden_images: The images that ``ThresholdHook`` hides whole.
        rejected: What a reviewer said is no object.
        found: What ``SelfTrainingHook`` has added.
    """

    given: Targets
    held_out: Boxes
    hidden_images: tuple[int, ...]
    rejected: Targets
    found: Targets

    @classmethod
    def of(cls, reviewed: Evidence) -> TargetStore:
        labels, num_classes = reviewed.labels, len(reviewed.labels.categories)
        return cls(
            given=Targets.of(labels.boxes, num_classes).learnable(labels),
            held_out=Boxes.of(),
            hidden_images=(),
            rejected=Targets.of(reviewed.rejected, num_classes, chance=0).learnable(labels),
            found=Targets.of(Boxes.of(), num_classes),
        )

    @property
    def num_classes(self) -> int:
        return self.given.soft_labels.shape[1]

    def as_shown(self, evidence: Evidence) -> Evidence:
        """With the boxes that training gets to see."""
        return evidence.showing(self.shown.boxes)

    @property
    def shown(self) -> Targets:
        """The given boxes that are not hidden."""
        given = self._on_shown_images(self.given)
        return given[is_new(given.boxes, self.held_out) | given.boxes.crowd]

    @property
    def current(self) -> Targets:
        shown = self.shown
        found = self.found[is_new(self.found.boxes, shown.boxes)]
        return Targets.concatenate([shown, self._on_shown_images(self.rejected), found])

    def _on_shown_images(self, targets: Targets) -> Targets:
        return targets[~np.isin(targets.boxes.image, self.hidden_images)]
