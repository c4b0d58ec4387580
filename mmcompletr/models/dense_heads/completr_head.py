"""CompleTR's binary head (equations 3 and 4)."""

from typing import Any

import torch
from mmdet.models import DeformableDETRHead, QualityFocalLoss
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, bbox_overlaps, bbox_xyxy_to_cxcywh
from mmengine.model import constant_init
from mmengine.structures import InstanceData
from torch import Tensor

from ..layers.queries import BatchTargets, PatchTargets
from ..losses.soft_sampling import classification_loss

# The units of a proposal's corrections. Small ones keep the decoder from undoing the first stage
# before it has learned anything itself.
_SHIFT, _GROWTH, _RESCORING = 0.1, 0.2, 0.3


@MODELS.register_module()
class CompleTRHead(DeformableDETRHead):
    """Says of each query whether it is an object of the patch's class, and where.

    Under ``QualityFocalLoss`` a matched query's target is scaled by its IoU, as in MMDetection.
    """

    def __init__(self, num_classes: int = 1, **kwargs: Any) -> None:
        if num_classes != 1:
            raise ValueError(
                f'CompleTRHead is binary, so num_classes is 1, not {num_classes}: '
                'classes come from the dataset, through the query patches.'
            )
        super().__init__(num_classes=1, **kwargs)

    def init_weights(self) -> None:
        super().init_weights()
        if self.as_two_stage:
            for branch in self.cls_branches:
                constant_init(branch, 0)

    def forward(
        self, hidden_states: Tensor, references: list[Tensor], priors: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Logits and normalised (cx, cy, w, h), each layers x batch x queries x channels.

        Queries that are proposals come with ``priors``, the logits that they were chosen for.
        """
        if priors is None:
            logits, boxes = super().forward(hidden_states, references)
            return logits.float(), boxes.float()
        # Upstream corrects boxes in fractions of the image. Corrections in fractions of the box
        # mean the same in a training crop as in a whole tile.
        shift, growth = self.reg_branches[0](hidden_states).float().chunk(2, dim=-1)
        centres, sides = references[0].chunk(2, dim=-1)
        boxes = torch.cat(
            [centres + _SHIFT * shift * sides, sides * (_GROWTH * growth).exp()], dim=-1
        )
        return priors.float() + _RESCORING * self.cls_branches[0](hidden_states).float(), boxes

    def loss(self, decoded: dict, sizes: Tensor, batch_targets: BatchTargets) -> dict[str, Tensor]:
        """Summed over the decoder's layers. ``sizes`` holds each image's width and height."""
        layers = [
            self._layer_loss(logits, boxes, sizes, batch_targets)
            for logits, boxes in zip(*self(**decoded), strict=True)
        ]
        return {name: torch.stack([layer[name] for layer in layers]).sum() for name in layers[0]}

    def predict(self, decoded: dict, sizes: Tensor) -> tuple[Tensor, Tensor]:
        """The last layer's scores, and its boxes as corners inside the image."""
        logits, boxes = self(**decoded)
        corners = bbox_cxcywh_to_xyxy(boxes[-1]).clamp(0, 1) * sizes.repeat(1, 2)[:, None]
        return logits[-1].squeeze(-1).sigmoid(), corners

    def _layer_loss(
        self, logits: Tensor, boxes: Tensor, sizes: Tensor, batch_targets: BatchTargets
    ) -> dict[str, Tensor]:
        scale = sizes.repeat(1, 2)[:, None]
        corners = bbox_cxcywh_to_xyxy(boxes) * scale
        per_image = [
            self._targets(*image)
            for image in zip(
                logits.detach(), corners.detach(), sizes, batch_targets.images, strict=True
            )
        ]
        chances, weights, overlaps, wanted = map(torch.stack, zip(*per_image, strict=True))
        scores = chances
        if any(isinstance(loss, QualityFocalLoss) for loss in self.loss_cls.modules()):
            scores = chances * bbox_overlaps(corners.detach(), wanted, is_aligned=True)
        matched = chances > 0
        box_weights = (chances * weights)[matched].unsqueeze(1).expand(-1, 4)
        return dict(
            loss_cls=classification_loss(
                self.loss_cls,
                logits.reshape(-1, 1),
                scores.reshape(-1, 1),
                weights.flatten(),
                overlaps.flatten(),
                avg_factor=batch_targets.num_objects,
            ),
            loss_bbox=self.loss_bbox(
                boxes[matched],
                bbox_xyxy_to_cxcywh(wanted / scale)[matched],
                box_weights,
                avg_factor=batch_targets.num_objects,
            ),
            loss_iou=self.loss_iou(
                corners[matched], wanted[matched], box_weights, avg_factor=batch_targets.num_objects
            ),
        )

    def _targets(
        self, logits: Tensor, corners: Tensor, size: Tensor, image: PatchTargets
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """For each query: its chance, its weight, its overlap for soft sampling, and its box."""
        assignment = self.assigner.assign(
            # The matcher refuses NaN. The loss keeps it, and so stops the run with a message.
            pred_instances=InstanceData(
                scores=logits.nan_to_num(), bboxes=corners.nan_to_num(0, 0, 0)
            ),
            gt_instances=InstanceData(
                bboxes=image.boxes, labels=torch.zeros_like(image.chances, dtype=torch.long)
            ),
            img_meta=dict(img_shape=size.flip(0).tolist()),
        )
        matched = assignment.gt_inds > 0
        rows = assignment.gt_inds[matched] - 1
        chances, wanted = corners.new_zeros(len(corners)), corners.clone()
        weights, overlaps = image.background(corners)
        chances[matched] = image.chances[rows]
        weights[matched] = image.weights[rows]
        wanted[matched] = image.boxes[rows]
        return chances, weights, overlaps.masked_fill(matched, 1), wanted
