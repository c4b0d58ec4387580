# The smaller download: a frozen DINOv2, a dense first stage for queries, and rounds of
# self-training. It suits one plain kind of object, and takes a pass for each class.
_base_ = '../_base_/completer.py'

embed_dims = 64
token_channels = 384
loss_cls = dict(type='SoftSampling', a=0.5, loss=dict(type='QualityFocalLoss'))
resnet18 = dict(type='Pretrained', checkpoint='hf://timm/resnet18.a1_in1k/model.safetensors')

model = dict(
    type='CompleTR',
    as_two_stage=True,
    num_feature_levels=1,
    spare_negative_class=True,
    data_preprocessor=dict(
        type='DetDataPreprocessor',
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
    ),
    backbone=dict(type='FrozenDINOv2', pretrained='facebook/dinov2-small', out_layers=(8,)),
    neck=dict(type='TokenNeck', in_channels=token_channels, out_channels=embed_dims),
    patch_encoder=dict(
        type='PooledPatchEncoder', in_channels=token_channels, embed_dims=embed_dims
    ),
    query_generator=dict(
        type='ProposalQueries',
        embed_dims=embed_dims,
        stride=7,
        box_fitter=dict(type='BoxFitter', stem=dict(type='ResNetStem', init_cfg=resnet18)),
        loss_cls=loss_cls,
        loss_iou=dict(type='GIoULoss', loss_weight=4.0),
    ),
    encoder=None,
    positional_encoding=dict(num_feats=embed_dims // 2),
    decoder=dict(
        num_layers=1,
        return_intermediate=True,
        post_norm_cfg=None,
        layer_cfg=dict(
            self_attn_cfg=dict(embed_dims=embed_dims, num_heads=4, batch_first=True),
            cross_attn_cfg=dict(
                embed_dims=embed_dims, num_heads=8, num_levels=1, dropout=0.0, batch_first=True
            ),
            ffn_cfg=dict(embed_dims=embed_dims, feedforward_channels=4 * embed_dims),
        ),
    ),
    bbox_head=dict(
        type='CompleTRHead',
        embed_dims=embed_dims,
        loss_cls=loss_cls,
        loss_bbox=dict(type='L1Loss', loss_weight=1.0),
        loss_iou=dict(type='GIoULoss', loss_weight=1.0),
    ),
    train_cfg=dict(
        assigner=dict(
            type='HungarianAssigner',
            match_costs=[
                dict(type='FocalLossCost', weight=0.5),
                dict(type='BBoxL1Cost', weight=5.0, box_format='xywh'),
                dict(type='IoUCost', iou_mode='giou', weight=2.0),
            ],
        )
    ),
    test_cfg=dict(score_thr=0.02),
)

tiling = dict(typical_side=3.75, smallest_side=2, max_aspect=4)
train_pipeline = [
    dict(type='LoadTile'),
    dict(type='LoadTargets'),
    dict(type='QueryPool', loader=dict(type='PooledPatches'), num_patches=8, max_class_patches=512),
    dict(type='CropAroundTarget', cells=18),
    dict(type='MirrorCells'),
    dict(type='SpareLookalikes'),
    dict(type='AddCloseUps'),
    dict(type='PackTargets'),
]

train_dataloader = dict(
    sampler=dict(type='TargetSampler', samples_per_box=24, min_samples=160, max_samples=900),
    dataset=dict(tiling=tiling, pipeline=train_pipeline),
)
test_dataloader = dict(dataset=dict(tiling=tiling))

# An epoch is one round of self-training.
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=3)
param_scheduler = [dict(type='RoundsLR', convert_to_iter_based=True)]
optim_wrapper = dict(
    type='OptimWrapper',
    # So strong a decay keeps the model from learning which of the objects happen to be drawn.
    optimizer=dict(type='AdamW', lr=5e-3, weight_decay=2.0, fused=True),
    paramwise_cfg=dict(custom_keys=dict(box_fitter=dict(decay_mult=0.05))),
    clip_grad=dict(max_norm=1.0),
)

custom_hooks = [
    dict(type='TrainingMetaHook'),
    dict(type='FeatureCacheHook'),
    dict(type='ClassPatchHook'),
    dict(type='SelfTrainingHook'),
    dict(type='ThresholdHook'),
]
