"""The first stage of CenterNet2 (Zhou et al., 2021)."""

from typing import Any

from mmdet.models import CenterNetUpdateHead
from mmdet.registry import MODELS
from mmdet.utils import InstanceList
from mmengine.structures import InstanceData
from torch import Tensor, nn

# In strides. Distances are cut off at 0, so half of them would start with no gradient.
INITIAL_DISTANCE = 8


@MODELS.register_module()
class CenterNetProposalHead(CenterNetUpdateHead):
    """MMDetection's one-stage head, mended where it falls short as a source of proposals."""

    def init_weights(self) -> None:
        super().init_weights()
        nn.init.constant_(self.conv_reg.bias, INITIAL_DISTANCE)

    def predict_by_feat(
        self, cls_scores: list[Tensor], bbox_preds: list[Tensor], *args: Any, **kwargs: Any
    ) -> InstanceList:
        if self.training:  # upstream leaves distances in strides then, for its loss
            bbox_preds = [pred * step for pred, step in zip(bbox_preds, self.strides, strict=True)]
        return super().predict_by_feat(cls_scores, bbox_preds, *args, **kwargs)

    def _get_targets_single(
        self, gt_instances: InstanceData, **kwargs: Tensor
    ) -> tuple[Tensor, Tensor]:
        heatmap, distances = super()._get_targets_single(gt_instances, **kwargs)
        # For an empty image upstream fills in the number of classes, which here means an object.
        return heatmap if len(gt_instances) else distances.new_zeros(heatmap.shape), distances
