_base_ = [
    'mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py',
    '../_base_/project.py',
    '../_base_/datasets/crowd.py',
]

custom_hooks = [dict(type='TrainingMetaHook'), dict(type='BDCHook', warmup_epochs=5)]

# SoftRoIHead and the pipeline's two ends bring soft labels and weights into the loss.
model = dict(
    roi_head=dict(type='SoftRoIHead', bbox_head=dict(num_classes=_base_.num_classes)),
    test_cfg=dict(rcnn=dict(max_per_img=1000)),
)
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadTargets'),
    *_base_.train_pipeline[2:-1],
    dict(type='PackTargets'),
]

train_dataloader = dict(
    dataset=dict(_base_.train_set, pipeline=train_pipeline, predict_pipeline=_base_.test_pipeline)
)
val_dataloader = test_dataloader = dict(dataset=_base_.test_set)
val_evaluator = test_evaluator = dict(_base_.test_metric, _delete_=True)
