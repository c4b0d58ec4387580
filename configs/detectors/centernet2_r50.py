# A cascade whose proposals, and part of whose scores, come from a one-class CenterNet.
# It inherits all that it can, so it keeps Cascade R-CNN's box losses and MMDetection's choice of
# positives, and averages its stages' logits where its authors average probabilities.
_base_ = './cascade-rcnn_r50.py'

# MMDetection has no COCO weights for it, and the schedule is too short without them. A workflow
# makes them with detector_pretraining.enable=True.
load_from = None

strides = [8, 16, 32, 64, 128]
proposals = dict(score_thr=1e-4, nms=dict(iou_threshold=0.9))
model = dict(
    neck=dict(start_level=1, add_extra_convs='on_output', relu_before_extra_convs=True),
    rpn_head=dict(
        _delete_=True,
        type='CenterNetProposalHead',
        in_channels=256,
        strides=strides,
        loss_cls=dict(type='GaussianFocalLoss', pos_weight=0.125, neg_weight=0.375),
        loss_bbox=dict(type='GIoULoss'),
    ),
    roi_head=dict(
        type='ProbabilisticRoIHead',
        stage_loss_weights=[1, 1, 1],
        bbox_roi_extractor=dict(featmap_strides=strides, finest_scale=112),
    ),
    train_cfg=dict(
        rpn=None,
        rpn_proposal=dict(proposals, nms_pre=4000),
        rcnn=[
            dict(stage, assigner=dict(stage.assigner, pos_iou_thr=iou, neg_iou_thr=iou))
            for stage, iou in zip(_base_.model.train_cfg.rcnn, (0.6, 0.7, 0.8), strict=True)
        ],
    ),
    test_cfg=dict(rpn=proposals, rcnn=dict(nms=dict(iou_threshold=0.7))),
)
