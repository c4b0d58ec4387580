"""What a detector is trained towards, as the hooks revise it between epochs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from ..annotations import Annotations, Boxes, Origin
from ..annotations.geometry import area, to_xywh
from ..completion.merging import is_new

# Only drawn boxes bring new knowledge, and found ones soon outnumber them twenty to one.
DRAWN_EMPHASIS = 10


@dataclass(frozen=True, eq=False)
class Targets:
    """Boxes, each with a chance per class (``soft_labels``) and a weight in the loss."""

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
    def drawn(self) -> np.ndarray:
        """Which are single objects that people drew, fused or not."""
        return (self.boxes.origin != Origin.COMPLETED) & ~self.boxes.crowd

    @property
    def emphasis(self) -> np.ndarray:
        """How often each is to be shown, relative to the others."""
        return self.soft_labels.max(axis=1) * np.where(
            self.drawn, DRAWN_EMPHASIS, ~self.boxes.crowd
        )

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
        found: What ``SelfTrainingHook`` has added.
    """

    given: Targets
    held_out: Boxes
    found: Targets

    @classmethod
    def of(cls, labels: Annotations) -> TargetStore:
        given, found = (Targets.of(b, len(labels.categories)) for b in (labels.boxes, Boxes.of()))
        return cls(given.learnable(labels), Boxes.of(), found)

    @property
    def shown(self) -> Targets:
        """The given boxes that are not held out."""
        boxes = self.given.boxes
        return self.given[is_new(boxes, self.held_out) | boxes.crowd]

    @property
    def current(self) -> Targets:
        shown = self.shown
        return Targets.concatenate([shown, self.found[is_new(self.found.boxes, shown.boxes)]])
