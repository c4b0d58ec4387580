custom_hooks = [
    dict(type='TrainingMetaHook'),
    dict(type='FeatureCacheHook'),
    dict(type='ClassPatchHook'),
    dict(type='SelfTrainingHook'),
    dict(type='ThresholdHook'),
]
custom_imports = dict(imports=[
    'mmcompletr.datasets',
    'mmcompletr.engine',
    'mmcompletr.models',
])
default_hooks = dict(
    checkpoint=dict(
        _scope_='mmdet',
        backend_args=dict(backend='atomic'),
        interval=1,
        max_keep_ckpts=2,
        type='CheckpointHook'),
    linear_heads=dict(type='LinearHeadsHook'),
    logger=dict(_scope_='mmdet', interval=50, type='LoggerHook'),
    param_scheduler=dict(_scope_='mmdet', type='ParamSchedulerHook'),
    sampler_seed=dict(_scope_='mmdet', type='DistSamplerSeedHook'),
    timer=dict(_scope_='mmdet', type='IterTimerHook'),
    visualization=dict(_scope_='mmdet', type='DetVisualizationHook'))
default_scope = 'mmdet'
embed_dims = 64
env_cfg = dict(
    cudnn_benchmark=False,
    dist_cfg=dict(backend='nccl'),
    mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0))
load_from = None
log_level = 'INFO'
log_processor = dict(
    _scope_='mmdet', by_epoch=True, type='LogProcessor', window_size=50)
loss_cls = dict(a=0.5, loss=dict(type='QualityFocalLoss'), type='SoftSampling')
model = dict(
    as_two_stage=True,
    backbone=dict(
        out_layers=(1, ),
        pretrained='backbone',
        semantics=True,
        type='FrozenDINOv2'),
    bbox_head=dict(
        embed_dims=16,
        loss_bbox=dict(loss_weight=1.0, type='L1Loss'),
        loss_cls=dict(
            a=0.5, loss=dict(type='QualityFocalLoss'), type='SoftSampling'),
        loss_iou=dict(loss_weight=1.0, type='GIoULoss'),
        type='CompleTRHead'),
    data_preprocessor=dict(
        bgr_to_rgb=True,
        mean=[
            123.675,
            116.28,
            103.53,
        ],
        std=[
            58.395,
            57.12,
            57.375,
        ],
        type='DetDataPreprocessor'),
    decoder=dict(
        layer_cfg=dict(
            cross_attn_cfg=dict(
                batch_first=True,
                dropout=0.0,
                embed_dims=16,
                num_heads=2,
                num_levels=1),
            ffn_cfg=dict(embed_dims=16, feedforward_channels=16),
            self_attn_cfg=dict(batch_first=True, embed_dims=16, num_heads=2)),
        num_layers=1,
        post_norm_cfg=None,
        return_intermediate=True),
    encoder=None,
    linear_heads=dict(type='LinearHeads'),
    neck=dict(dropout=0.0, in_channels=16, out_channels=16, type='TokenNeck'),
    num_feature_levels=1,
    patch_encoder=dict(
        embed_dims=16, in_channels=16, type='PooledPatchEncoder'),
    positional_encoding=dict(num_feats=8),
    proposer=dict(pretrained='proposer', type='OwlViTProposer'),
    query_generator=dict(
        box_fitter=dict(
            channels=8,
            stem=dict(
                base_channels=4,
                depth=18,
                dilations=(1, ),
                frozen_stages=1,
                init_cfg=None,
                num_stages=1,
                out_indices=(0, ),
                stem_channels=4,
                strides=(1, ),
                type='ResNet'),
            stem_channels=4,
            type='BoxFitter'),
        embed_dims=16,
        loss_cls=dict(
            a=0.5, loss=dict(type='QualityFocalLoss'), type='SoftSampling'),
        loss_iou=dict(loss_weight=4.0, type='GIoULoss'),
        stride=7,
        type='ProposalQueries'),
    spare_negative_class=True,
    test_cfg=dict(score_thr=0.02),
    train_cfg=dict(
        assigner=dict(
            match_costs=[
                dict(type='FocalLossCost', weight=0.5),
                dict(box_format='xywh', type='BBoxL1Cost', weight=5.0),
                dict(iou_mode='giou', type='IoUCost', weight=2.0),
            ],
            type='HungarianAssigner')),
    type='CompleTR')
optim_wrapper = dict(
    clip_grad=dict(max_norm=1.0),
    optimizer=dict(fused=True, lr=0.005, type='AdamW', weight_decay=2.0),
    paramwise_cfg=dict(custom_keys=dict(box_fitter=dict(decay_mult=0.05))),
    type='OptimWrapper')
param_scheduler = [
    dict(convert_to_iter_based=True, type='RoundsLR'),
]
randomness = dict(seed=0)
resnet18 = dict(
    checkpoint='hf://timm/resnet18.a1_in1k/model.safetensors',
    type='Pretrained')
resume = False
test_cfg = None
test_dataloader = None
test_evaluator = None
test_pipeline = [
    dict(type='LoadTile'),
    dict(type='PackTargets'),
]
tiling = dict(smallest_side=2, typical_side=3.75)
token_channels = 384
train_cfg = dict(max_epochs=2, type='EpochBasedTrainLoop')
train_dataloader = dict(
    batch_size=4,
    dataset=dict(
        ann_file=[
            '/elsewhere/labels.json',
        ],
        data_prefix=dict(img='/elsewhere/images'),
        format=None,
        pipeline=[
            dict(type='LoadTile'),
            dict(type='LoadTargets'),
            dict(
                loader=dict(type='PooledPatches'),
                max_class_patches=512,
                num_patches=8,
                type='QueryPool'),
            dict(cells=18, type='CropAroundTarget'),
            dict(type='MirrorCells'),
            dict(type='SpareLookalikes'),
            dict(type='AddCloseUps'),
            dict(type='PackTargets'),
        ],
        predict_pipeline=[
            dict(type='LoadTile'),
            dict(type='PackTargets'),
        ],
        review='/elsewhere/answered/decisions.json',
        sampling=None,
        tiling=dict(smallest_side=2, typical_side=3),
        type='CompletionDataset'),
    num_workers=0,
    sampler=dict(
        max_samples=320,
        min_samples=320,
        samples_per_box=24,
        type='TargetSampler'))
train_pipeline = [
    dict(type='LoadTile'),
    dict(type='LoadTargets'),
    dict(
        loader=dict(type='PooledPatches'),
        max_class_patches=512,
        num_patches=8,
        type='QueryPool'),
    dict(cells=18, type='CropAroundTarget'),
    dict(type='MirrorCells'),
    dict(type='SpareLookalikes'),
    dict(type='AddCloseUps'),
    dict(type='PackTargets'),
]
val_cfg = None
val_dataloader = None
val_evaluator = None
vis_backends = [
    dict(_scope_='mmdet', type='LocalVisBackend'),
]
visualizer = dict(
    _scope_='mmdet',
    name='visualizer',
    type='DetLocalVisualizer',
    vis_backends=[
        dict(type='LocalVisBackend'),
    ])
work_dir = '/elsewhere/answered/training'
