"""What a query generator hands to the decoder, and what a patch asks the model to find."""

from __future__ import annotations

from typing import NamedTuple

import torch
from mmdet.structures import DetDataSample
from torch import Tensor

from ..losses.soft_sampling import highest_overlaps

# A box counts towards a class from this share of its soft label.
MIN_CHANCE = 0.05
# A prediction with more than this share inside an ignored region is not background.
IGNORED_SHARE = 0.5


class Queries(NamedTuple):
    """Object queries before the patch is added, each batch x queries x channels.

    ``references`` are points (x, y) or boxes (cx, cy, w, h), as fractions of the image.
    """

    content: Tensor
    position: Tensor
    references: Tensor
    logits: Tensor | None = None


class PatchTargets(NamedTuple):
    """One image's binary targets under one patch. Boxes are corners in pixels.

    Attributes:
        boxes: What to find, each with the ``chances`` that it has the class and ``weights``.
        known: All boxes of any class: near them, background is surely background.
        ignored: Regions that are not background.
    """

    boxes: Tensor
    chances: Tensor
    weights: Tensor
    known: Tensor
    ignored: Tensor

    @classmethod
    def positive(cls, sample: DetDataSample) -> PatchTargets:
        instances = sample.gt_instances
        chances = instances.soft_labels[:, sample.target_label]
        wanted = chances >= MIN_CHANCE
        return cls(
            instances.bboxes[wanted],
            chances[wanted],
            instances.weights[wanted],
            instances.bboxes,
            sample.ignored_instances.bboxes,
        )

    @classmethod
    def negative(cls, sample: DetDataSample, spare_own_class: bool) -> PatchTargets:
        instances = sample.gt_instances
        spared = (instances.labels == sample.negative_label) & spare_own_class
        ignored = torch.cat([sample.ignored_instances.bboxes, instances.bboxes[spared]])
        nothing = instances.weights[:0]
        return cls(instances.bboxes[:0], nothing, nothing, instances.bboxes, ignored)

    def overlaps(self, predicted: Tensor) -> Tensor:
        """Each predicted box's highest IoU with a known one."""
        return highest_overlaps(predicted, self.known)

    def ignores(self, predicted: Tensor) -> Tensor:
        return highest_overlaps(predicted, self.ignored, 'iof') > IGNORED_SHARE


class Goal(NamedTuple):
    """A batch's targets under one kind of patch, and the count that its losses are divided by."""

    images: list[PatchTargets]
    num_objects: float
