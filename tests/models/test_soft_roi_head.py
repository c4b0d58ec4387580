from math import log

import pytest
import torch
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine.config import ConfigDict
from mmengine.registry import DefaultScope
from mmengine.structures import InstanceData

import mmcompletr.models  # noqa: F401

# Every RoI is given these chances of the two classes and background, and no box correction.
CHANCES = [1 / 2, 1 / 8, 3 / 8]
A, B, FAR = [0, 0, 10, 10], [30, 30, 50, 50], [52, 0, 62, 10]
# Off by a tenth of the width, and a fifth of the height: their L1 losses are 0.1 and 0.2.
NEAR_A, NEAR_B = [1, 0, 11, 10], [30, 34, 50, 54]


def build(kind='SoftRoIHead', loss_cls=None):
    cfg = ConfigDict(
        type=kind,
        bbox_roi_extractor=dict(
            type='SingleRoIExtractor',
            roi_layer=dict(type='RoIAlign', output_size=1),
            out_channels=1,
            featmap_strides=[8],
        ),
        bbox_head=dict(
            type='BBoxHead',
            with_avg_pool=True,
            in_channels=1,
            roi_feat_size=1,
            num_classes=2,
            bbox_coder=dict(type='DeltaXYWHBBoxCoder'),
            loss_cls=loss_cls or dict(type='CrossEntropyLoss'),
            loss_bbox=dict(type='L1Loss'),
        ),
        train_cfg=dict(
            assigner=dict(
                type='MaxIoUAssigner', pos_iou_thr=0.5, neg_iou_thr=0.5, match_low_quality=False
            ),
            sampler=dict(type='RandomSampler', num=8, pos_fraction=0.5, add_gt_as_proposals=False),
            pos_weight=-1,
        ),
    )
    with DefaultScope.overwrite_default_scope('mmdet'):
        head = MODELS.build(cfg)
    head.bbox_head.fc_cls.bias.data = torch.tensor(CHANCES).log()
    head.bbox_head.fc_reg.bias.data.zero_()
    return head


def image(proposals, boxes=(), soft_labels=(), weights=()):
    soft_labels = torch.tensor(soft_labels, dtype=torch.float32).view(-1, 2)
    objects = InstanceData(
        bboxes=torch.tensor(boxes, dtype=torch.float32).view(-1, 4),
        labels=soft_labels.argmax(dim=1),
        soft_labels=soft_labels,
        weights=torch.tensor(weights, dtype=torch.float32),
    )
    return InstanceData(bboxes=torch.tensor(proposals).float()), DetDataSample(gt_instances=objects)


def losses(head, *images):
    proposals, samples = map(list, zip(*images, strict=True))
    found = head.loss((torch.zeros(len(images), 1, 8, 8),), proposals, samples)
    return found['loss_cls'].item(), found['loss_bbox'].item()


def test_certain_targets_give_the_stock_losses():
    scene = [FAR, NEAR_B, NEAR_A], [A, B], [[1, 0], [0, 1]], [1, 1]
    expected = pytest.approx(((log(2) + log(8) + log(8 / 3)) / 3, (0.1 + 0.2) / 3))
    assert losses(build(), image(*scene)) == expected
    assert losses(build('StandardRoIHead'), image(*scene)) == expected


def test_each_positive_takes_its_own_soft_label_and_weight_and_background_neither():
    first = image([FAR, NEAR_B, NEAR_A], [A, B], [[0.75, 0.25], [0.4, 0.6]], [0.5, 2])
    second = image([NEAR_A], [B, A], [[1, 0], [0, 1]], [9, 0.25])
    on_a = 0.5 * (0.75 * log(2) + 0.25 * log(8))
    on_b = 2 * (0.4 * log(2) + 0.6 * log(8))
    classes = on_a + on_b + log(8 / 3) + 0.25 * log(8)
    boxes = 0.5 * 0.1 + 2 * 0.2 + 0.25 * 0.1
    assert losses(build(), first, second) == pytest.approx((classes / 4, boxes / 4))


def test_what_a_soft_label_leaves_over_is_background():
    loss_cls, _ = losses(build(), image([NEAR_A], [A], [[0.7, 0]], [1]))
    assert loss_cls == pytest.approx(0.7 * log(2) + 0.3 * log(8 / 3))


def test_an_image_without_objects_is_all_background():
    assert losses(build(), image([FAR, NEAR_A])) == pytest.approx((log(8 / 3), 0))


def test_soft_sampling_discounts_background_by_its_distance_from_a_box():
    head = build(loss_cls=dict(type='SoftSampling', loss=dict(type='CrossEntropyLoss')))
    a_fifth_of_a = [0, 0, 10, 2]
    loss_cls, _ = losses(head, image([FAR, a_fifth_of_a, NEAR_A], [A], [[1, 0]], [0.5]))
    # 0.25 + 0.75 exp(-50 exp(-20 IoU)) is 0.25 at no overlap, and 0.5502 at a fifth.
    assert loss_cls == pytest.approx((0.5 * log(2) + (0.25 + 0.5502) * log(8 / 3)) / 3, abs=1e-4)
