# The default preset: frozen networks, a first stage that the drawn boxes fit in seconds, and a
# decoder that was pre-trained on other datasets. It names no data. See minneapple_1pct.py for a
# config that does.
_base_ = '../_base_/completer.py'

model = dict(
    type='FewShotCompleTR',
    data_preprocessor=dict(type='DetDataPreprocessor'),
    backbone=dict(
        type='FrozenDINOv2',
        pretrained='facebook/dinov2-small',
        out_layers=(4, 8),
        semantics=True,
        window=26,
    ),
    proposer=dict(type='OwlViTProposer', pretrained='google/owlvit-base-patch32', stride=23.33),
    query_generator=dict(
        type='FewShotQueries',
        edge_fitter=dict(
            type='EdgeFitter',
            init_cfg=dict(type='Pretrained', checkpoint='mmcompletr://edges.safetensors'),
        ),
        loss_cls=dict(type='SoftSampling', a=0.05, loss=dict(type='MSELoss')),
    ),
    decoder=dict(
        type='PatchDecoder',
        init_cfg=dict(type='Pretrained', checkpoint='mmcompletr://decoder.safetensors'),
    ),
    test_cfg=dict(score_thr=0.02),
)

tiling = dict(typical_side=3.75, smallest_side=2, max_aspect=4, longest=96, cheap_cells=1000)
train_pipeline = [
    dict(type='LoadTile'),
    dict(type='LoadTargets'),
    dict(type='QueryPool', max_class_patches=128),
    dict(type='CropAroundTarget', cells=6, centred=True),
    dict(type='PackTargets'),
]

train_dataloader = dict(
    sampler=dict(type='TargetSampler', samples_per_box=2, min_samples=80, max_samples=320),
    dataset=dict(tiling=tiling, pipeline=train_pipeline),
)
test_dataloader = dict(dataset=dict(tiling=tiling))

# The steps teach the edge fitter. With BDCHook, an epoch is also one round of fusion.
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=3)
param_scheduler = [dict(type='RoundsLR', warmup=5, convert_to_iter_based=True)]
optim_wrapper = dict(
    type='OptimWrapper', optimizer=dict(type='AdamW', lr=2e-3, weight_decay=0.02, fused=True)
)

default_hooks = dict(linear_heads=dict(type='LinearHeadsHook'))
custom_hooks = [
    dict(type='TrainingMetaHook'),
    dict(type='FeatureCacheHook'),
    dict(type='ThresholdHook'),
]
