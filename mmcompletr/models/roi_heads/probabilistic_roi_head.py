"""The second stage of CenterNet2 (Zhou et al., 2021)."""

from mmdet.models import CascadeRoIHead
from mmdet.models.layers import multiclass_nms
from mmdet.registry import MODELS
from mmdet.utils import ConfigType, InstanceList
from mmengine.structures import InstanceData
from torch import Tensor


@MODELS.register_module()
class ProbabilisticRoIHead(CascadeRoIHead):
    """A cascade that says which class an object has, and leaves it to the proposal to say if."""

    def predict_bbox(
        self,
        x: tuple[Tensor],
        batch_img_metas: list[dict],
        rpn_results_list: InstanceList,
        rcnn_test_cfg: ConfigType,
        rescale: bool = False,
    ) -> InstanceList:
        # Without settings for NMS, upstream gives every proposal's scores for all classes.
        refined = super().predict_bbox(x, batch_img_metas, rpn_results_list, None, rescale)
        return [
            _detections(boxes, proposals.scores, rcnn_test_cfg)
            for boxes, proposals in zip(refined, rpn_results_list, strict=True)
        ]


def _detections(refined: InstanceData, objectness: Tensor, cfg: ConfigType) -> InstanceData:
    # The roots are the authors': a heatmap's peaks are far lower than a classifier's scores.
    scores = (refined.scores * objectness[:, None].sqrt()).sqrt()
    # The cascade's boxes are the same for all classes.
    boxes = refined.bboxes[:, :4]
    kept, labels = multiclass_nms(boxes, scores, cfg.score_thr, cfg.nms, cfg.max_per_img)
    return InstanceData(bboxes=kept[:, :4], scores=kept[:, 4], labels=labels)
