# What `mmcompletr train` fills in: a one-stage detector on three stages of ResNet-18, which learns
# from small crops in minutes on a CPU. It names no data.
_base_ = ['mmdet::_base_/default_runtime.py', '../_base_/project.py']

channels = 64
resnet18 = dict(type='Pretrained', checkpoint='hf://timm/resnet18.a1_in1k/model.safetensors')

model = dict(
    type='ChannelsLastDetector',
    data_preprocessor=dict(
        type='DetDataPreprocessor',
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        pad_size_divisor=16,
    ),
    backbone=dict(
        type='ResNet',
        depth=18,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(0, 1, 2),
        frozen_stages=1,
        norm_eval=False,
        init_cfg=resnet18,
    ),
    neck=dict(
        type='FPN',
        in_channels=[64, 128, 256],
        out_channels=channels,
        num_outs=3,
        norm_cfg=dict(type='BN'),
        act_cfg=dict(type='ReLU'),
    ),
    bbox_head=dict(
        type='WeightedPointHead',
        num_classes=1,
        in_channels=channels,
        feat_channels=channels,
        stacked_convs=0,
        strides=(4, 8, 16),
        loss_cls=dict(type='QualityFocalLoss', use_sigmoid=True),
        loss_bbox=dict(type='GIoULoss', loss_weight=2.0),
    ),
    test_cfg=dict(
        score_thr=0.05,
        nms_pre=10000,
        nms=dict(type='nms', iou_threshold=0.45, class_agnostic=True),
        max_per_img=1000,
    ),
)

# Lengths are in cells. The median box is scaled to 24 pixels.
tiling = dict(
    cell=16,
    typical_side=1.5,
    smallest_side=1,
    small_side=0.75,
    largest_side=9,
    max_scale=2,
    longest=64,
    margin=5,
)
train_pipeline = [
    dict(type='LoadTargets'),
    dict(type='ZoomedCrop', side=128),
    dict(type='YOLOXHSVRandomAug'),
    dict(type='RandomFlip', prob=0.5),
    dict(type='PackTargets'),
]
test_pipeline = [dict(type='LoadTile'), dict(type='PackTargets')]

train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    sampler=dict(type='TargetSampler', samples_per_box=0, min_samples=400, max_samples=400),
    dataset=dict(
        type='DetectorDataset',
        tiling=tiling,
        pipeline=train_pipeline,
        predict_pipeline=test_pipeline,
    ),
)
test_dataloader = dict(
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='CompletionDataset', tiling=tiling, pipeline=test_pipeline, test_mode=True),
)
test_evaluator = dict(type='DenseCocoMetric', one_per_object=True)
test_cfg = dict(type='TestLoop')

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=12)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.05, by_epoch=False, end=30),
    dict(type='CosineAnnealingLR', eta_min_ratio=0.01, convert_to_iter_based=True),
]
optim_wrapper = dict(
    type='OptimWrapper',
    optimizer=dict(type='AdamW', lr=2e-3, weight_decay=0.05, fused=True),
    clip_grad=dict(max_norm=10),
)

# MMEngine removes an old checkpoint before it writes the new one, so one alone could be lost.
default_hooks = dict(checkpoint=dict(max_keep_ckpts=2, backend_args=dict(backend='atomic')))
custom_hooks = [dict(type='TrainingMetaHook'), dict(type='EpochSeedHook')]

# `mmcompletr train` lays these over the rest on a GPU, where a step of more crops is hardly slower.
on_gpu = dict(
    train_dataloader=dict(
        batch_size=24, num_workers=4, sampler=dict(min_samples=2400, max_samples=2400)
    )
)
