"""Faster R-CNN's second stage, for targets that are not certain."""

import torch
from mmdet.models import StandardRoIHead
from mmdet.models.task_modules import SamplingResult
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmdet.structures.bbox import bbox2roi
from mmdet.utils import InstanceList
from torch import Tensor

from ..losses.soft_sampling import classification_loss, highest_overlaps


@MODELS.register_module()
class SoftRoIHead(StandardRoIHead):
    """Trains each positive RoI towards its object's soft label, at its object's weight.

    It needs ``LoadTargets`` and ``PackTargets`` in the pipeline. Its classification loss may be
    wrapped in ``SoftSampling``, or be ``BackgroundRecalibrationLoss``.
    """

    def loss(
        self, x: tuple[Tensor], rpn_results_list: InstanceList, batch_data_samples: SampleList
    ) -> dict:
        # Upstream passes on only the sampling results, which have no place for these.
        self._objects = [sample.gt_instances for sample in batch_data_samples]
        return super().loss(x, rpn_results_list, batch_data_samples)

    def bbox_loss(self, x: tuple[Tensor], sampling_results: list[SamplingResult]) -> dict:
        head = self.bbox_head
        rois = bbox2roi([sampled.priors for sampled in sampling_results])
        results = self._bbox_forward(x, rois)
        labels, weights, box_targets, box_weights = head.get_targets(
            sampling_results, self.train_cfg
        )

        images = list(zip(self._objects, sampling_results, strict=True))
        matched = [objects[sampled.pos_assigned_gt_inds] for objects, sampled in images]
        overlaps = torch.cat([highest_overlaps(s.priors, objects.bboxes) for objects, s in images])
        positive = labels < head.num_classes
        soft_labels = weights.new_zeros(len(rois), head.num_classes + 1)
        soft_labels[positive, :-1] = torch.cat([objects.soft_labels for objects in matched])
        # The rest is background: all of a negative, and the doubt about a box that nobody drew.
        soft_labels[:, -1] = 1 - soft_labels.sum(dim=1)
        weights[positive] *= torch.cat([objects.weights for objects in matched])

        box_weights = box_weights * weights[:, None]
        losses = head.loss(
            None, results['bbox_pred'], rois, labels, weights, box_targets, box_weights
        )
        losses['loss_cls'] = classification_loss(
            head.loss_cls,
            results['cls_score'],
            soft_labels,
            weights,
            overlaps.masked_fill(positive, 1),
            avg_factor=max(len(rois), 1),
        )
        return dict(results, loss_bbox=losses)
