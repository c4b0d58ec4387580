# Faster R-CNN that learns from the annotators' consensus. It names no data.
_base_ = ['mmdet::faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py', '../project.py']

custom_hooks = [dict(type='TrainingMetaHook'), dict(type='BDCHook', method='bdc', warmup_epochs=5)]

# SoftRoIHead and the pipeline's two ends bring soft labels and weights into the loss.
model = dict(roi_head=dict(type='SoftRoIHead'), test_cfg=dict(rcnn=dict(max_per_img=1000)))
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadTargets'),
    *_base_.train_pipeline[2:-1],
    dict(type='PackTargets'),
]
train_dataloader = dict(
    dataset=dict(pipeline=train_pipeline, predict_pipeline=_base_.test_pipeline)
)
