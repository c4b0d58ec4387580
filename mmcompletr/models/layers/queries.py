"""What a query generator hands to the decoder, and what a patch asks the model to find."""

from __future__ import annotations

from typing import NamedTuple

import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from torch import Tensor

from ..losses.soft_sampling import highest_overlaps

# A box counts towards a class from this share of its soft label.
MIN_CHANCE = 0.05
# A prediction with more than this share inside an ignored region is not background.
IGNORED_SHARE = 0.5
# A prediction that overlaps a known box by more is about that object, not a lookalike of it.
NEAR_KNOWN_IOU = 0.2


class Encoded(NamedTuple):
    """A batch of images, as far as it gets without a patch.

    Attributes:
        sizes: Each image's width and height, without the batch's padding.
        proposals: Each image's likely boxes from a pre-trained proposer, if one is used, and
            ``proposer_share`` its say in a query.
    """

    images: Tensor
    sizes: Tensor
    feats: tuple[Tensor, ...]
    decoder_inputs: dict
    proposals: list[InstanceData] | None = None
    proposer_share: Tensor | None = None


class Queries(NamedTuple):
    """Object queries before the patch is added, each batch x queries x channels.

    ``references`` are points (x, y) or boxes (cx, cy, w, h), as fractions of the image.
    Proposals also have ``priors``, the logits that they were chosen for. Under the patches of
    several classes at once, each has its own of ``patches``. If they come from two sources,
    ``opinions`` holds each source's logit.
    """

    content: Tensor
    position: Tensor
    references: Tensor
    priors: Tensor | None = None
    patches: Tensor | None = None
    opinions: Tensor | None = None


class PatchTargets(NamedTuple):
    """One image's binary targets under one patch. Boxes are corners in pixels.

    Attributes:
        boxes: What to find, each with the ``chances`` that it has the class, and its ``weights``
            in the loss.
        known: All boxes of any class, and rejected ones: near them, background is sure.
        ignored: Regions that are not background.
        trust: A map of how far background is to be believed, over an image of this ``size``.
        complete: Whether all background is surely background.
    """

    boxes: Tensor
    chances: Tensor
    weights: Tensor
    known: Tensor
    ignored: Tensor
    trust: Tensor | None
    size: tuple[int, int]
    complete: bool = False

    @classmethod
    def positive(cls, sample: DetDataSample) -> PatchTargets:
        instances = sample.gt_instances
        chances = instances.soft_labels[:, sample.target_label]
        wanted = chances >= MIN_CHANCE
        return cls(
            instances.bboxes[wanted],
            chances[wanted],
            instances.weights[wanted],
            *_known_and_ignored(sample),
            sample.get('positive_trust'),
            sample.img_shape[::-1],
            complete=bool(sample.complete_classes[sample.target_label]),
        )

    @classmethod
    def negative(cls, sample: DetDataSample, spare_own_class: bool) -> PatchTargets:
        instances = sample.gt_instances
        spared = (instances.labels == sample.negative_label) & spare_own_class
        known, ignored = _known_and_ignored(sample)
        ignored = torch.cat([ignored, instances.bboxes[spared]])
        nothing = instances.weights[:0]
        trust, size = sample.get('negative_trust'), sample.img_shape[::-1]
        return cls(instances.bboxes[:0], nothing, nothing, known, ignored, trust, size)

    def background(self, predicted: Tensor) -> tuple[Tensor, Tensor]:
        """Each predicted box's weight as background, and its overlap for soft sampling."""
        overlaps = highest_overlaps(predicted, self.known).clamp(min=float(self.complete))
        weights = (highest_overlaps(predicted, self.ignored, 'iof') <= IGNORED_SHARE).float()
        if self.trust is not None:
            grid = predicted.new_tensor(self.trust.shape[::-1])
            centres = (predicted[:, :2] + predicted[:, 2:]) / 2 / predicted.new_tensor(self.size)
            x, y = (centres * grid).nan_to_num().clamp(min=0).minimum(grid - 1).long().unbind(dim=1)
            weights *= self.trust[y, x].float().masked_fill(overlaps > NEAR_KNOWN_IOU, 1)
        return weights, overlaps


def _known_and_ignored(sample: DetDataSample) -> tuple[Tensor, Tensor]:
    # Rejected boxes travel among the ignored ones, where any other detector leaves them alone.
    others = sample.ignored_instances
    rejected = ~others.soft_labels.any(dim=1)
    return torch.cat([sample.gt_instances.bboxes, others.bboxes[rejected]]), others.bboxes[
        ~rejected
    ]


class BatchTargets(NamedTuple):
    """A batch's targets under one kind of patch, and the count that its losses are divided by."""

    images: list[PatchTargets]
    num_objects: float
