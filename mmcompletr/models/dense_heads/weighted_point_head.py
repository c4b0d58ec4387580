"""A one-stage head for labels that are not all equally sure."""

import warnings
from typing import Any

import torch
from mmdet.models.dense_heads import AnchorFreeHead
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_overlaps, bbox_xyxy_to_cxcywh
from mmdet.utils import InstanceList, reduce_mean
from mmengine.structures import InstanceData
from torch import Tensor
from torch.nn.functional import one_hot

# In strides. No box's centre is further from the nearest point, so even a speck has one.
_LEAST_RADIUS = 0.75
# Neighbouring levels both learn boxes within this factor of the size at which they meet.
_LEVEL_OVERLAP = 1.2
# In strides: an untrained head's boxes have this side.
_PRIOR_SIDE = 4

# MMDetection's point generator relies on the default, which is the one that it needs.
warnings.filterwarnings('ignore', 'torch.meshgrid: in an upcoming release')


@MODELS.register_module()
class WeightedPointHead(AnchorFreeHead):
    """Each point near a box's centre predicts that box, and its IoU as the score of its class.

    A box counts in the loss by its ``weights``. One of weight 0 thus marks a place as neither
    object nor background, as ignored instances do with their whole area. In the box loss, a
    box's points share its weight, so that a small object is fitted as carefully as a large one.

    Args:
        centre_share: The points within this share of a box's width and height learn it.
        longest_side: In strides. Larger boxes are left to the next level.
    """

    def __init__(
        self, *args: Any, centre_share: float = 0.5, longest_side: float = 8, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        self.centre_share, self.longest_side = centre_share, longest_side

    def forward(self, x: tuple[Tensor, ...]) -> tuple[list[Tensor], list[Tensor]]:
        """For each level, the class logits and the distances to the box's four edges."""
        logits, distances = [], []
        for level_logits, raw, stride in zip(*super().forward(x), self.strides, strict=True):
            # A shift and a size, as the point of a tiny box may lie outside it.
            shift, log_size = raw.float().split(2, dim=1)
            half = _PRIOR_SIDE / 2 * log_size.clamp(max=4).exp()
            logits.append(level_logits.float())
            distances.append(stride * torch.cat([half - shift, half + shift], dim=1))
        return logits, distances

    def decode(self, logits: list[Tensor], distances: list[Tensor]) -> tuple[Tensor, ...]:
        """Over all levels: the points with their strides, and each image's logits and corners."""
        sizes = [level.shape[2:] for level in logits]
        points = torch.cat(
            self.prior_generator.grid_priors(sizes, device=logits[0].device, with_stride=True)
        )
        by_point, reach = (
            torch.cat([level.flatten(2) for level in levels], dim=2).transpose(1, 2)
            for levels in (logits, distances)
        )
        corners = torch.cat([points[:, :2] - reach[..., :2], points[:, :2] + reach[..., 2:]], dim=2)
        return points, by_point, corners

    def loss_by_feat(
        self,
        cls_scores: list[Tensor],
        bbox_preds: list[Tensor],
        batch_gt_instances: InstanceList,
        batch_img_metas: list[dict],
        batch_gt_instances_ignore: InstanceList,
    ) -> dict[str, Tensor]:
        points, logits, corners = self.decode(cls_scores, bbox_preds)
        logits, corners = logits.flatten(0, 1), corners.flatten(0, 1)
        pairs = zip(batch_gt_instances, batch_gt_instances_ignore, strict=True)
        targets = [self.get_targets(points, *pair) for pair in pairs]
        labels, boxes, weights, shares = map(torch.cat, zip(*targets, strict=True))

        positive = labels < self.num_classes
        shares = shares[positive]
        quality = bbox_overlaps(corners.detach(), boxes, is_aligned=True)
        scores = one_hot(labels, self.num_classes + 1)[:, :-1] * quality[:, None]
        return dict(
            loss_cls=self.loss_cls(logits, scores, weights, avg_factor=_total(weights[positive])),
            loss_bbox=self.loss_bbox(
                corners[positive], boxes[positive], shares, avg_factor=_total(shares)
            ),
        )

    def get_targets(
        self, points: Tensor, instances: InstanceData, ignored: InstanceData
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each point's label, box and weight, and that weight shared among the box's points.

        Background has the label after the last class.
        """
        places, strides = points[:, None, :2], points[:, None, 2:]
        centres, sizes = bbox_xyxy_to_cxcywh(instances.bboxes).split(2, dim=1)
        radii = torch.maximum(sizes * self.centre_share / 2, _LEAST_RADIUS * strides)
        offsets = ((places - centres) / radii).norm(dim=2)
        eligible = (offsets <= 1) & self._on_level(sizes.prod(dim=1).sqrt(), points[:, 2:3])
        # The nearest box wins a point, but one without weight only if no other wants it.
        costs = torch.where(eligible, offsets + (instances.weights == 0), torch.inf)
        chosen = torch.cat([costs, costs.new_full((len(points), 1), 3)], dim=1).argmin(dim=1)

        labels = torch.cat([instances.labels, instances.labels.new_tensor([self.num_classes])])
        boxes = torch.cat([instances.bboxes, points.new_zeros(1, 4)])
        weights = torch.cat([instances.weights, points.new_ones(1)])[chosen]
        inside = (places >= ignored.bboxes[:, :2]) & (places <= ignored.bboxes[:, 2:])
        weights[inside.all(dim=2).any(dim=1) & (chosen == len(instances))] = 0
        return labels[chosen], boxes[chosen], weights, weights / chosen.bincount()[chosen]

    def _on_level(self, sides: Tensor, strides: Tensor) -> Tensor:
        """Points x boxes. Each level's stride is twice the one before."""
        longest = self.longest_side * strides
        not_too_small = (strides == self.strides[0]) | (sides > longest / 2 / _LEVEL_OVERLAP)
        not_too_large = (strides == self.strides[-1]) | (sides <= longest * _LEVEL_OVERLAP)
        return not_too_small & not_too_large


def _total(weights: Tensor) -> Tensor:
    """The mean of all processes' sums, to divide a loss by."""
    return reduce_mean(weights.sum()).clamp(min=1)
