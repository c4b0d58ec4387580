# The default preset: frozen networks, a first stage that the drawn boxes fit in seconds, and a
# decoder that was pre-trained on other datasets. It names no data. See minneapple_1pct.py for a
# config that does.
_base_ = ['mmdet::_base_/default_runtime.py', '../_base_/project.py']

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
test_pipeline = [dict(type='LoadTile'), dict(type='PackTargets')]

train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    sampler=dict(type='TargetSampler', samples_per_box=2, min_samples=80, max_samples=320),
    dataset=dict(
        type='CompletionDataset',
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

# The steps teach the edge fitter. With BDCHook, an epoch is also one round of fusion.
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=3)
param_scheduler = [dict(type='RoundsLR', warmup=5, convert_to_iter_based=True)]
optim_wrapper = dict(
    type='OptimWrapper', optimizer=dict(type='AdamW', lr=2e-3, weight_decay=0.02, fused=True)
)

default_hooks = dict(
    # MMEngine removes an old checkpoint before it writes the new one, so one alone could be lost.
    checkpoint=dict(max_keep_ckpts=2, backend_args=dict(backend='atomic')),
    # By name, so that they stay when a config replaces or indexes the list of custom hooks.
    threads=dict(type='TrainingThreadsHook'),
    linear_heads=dict(type='LinearHeadsHook'),
)
custom_hooks = [
    dict(type='TrainingMetaHook'),
    dict(type='FeatureCacheHook'),
    dict(type='ThresholdHook'),
]
