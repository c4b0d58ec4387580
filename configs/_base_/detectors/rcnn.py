# What the R-CNNs share: their data pipelines, and the schedule of the paper's section 4.4.
# They train at one image size, as MMDetection's COCO weights did, where Detectron2 varies it. The
# warm-up is ours, as the paper gives none.
_base_ = ['mmdet::_base_/default_runtime.py', '../project.py']

resize = dict(type='Resize', scale=(1333, 800), keep_ratio=True)
train_pipeline = [
    dict(type='LoadTile'),
    dict(type='LoadTargets'),
    resize,
    dict(type='RandomFlip', prob=0.5),
    dict(type='PackTargets'),
]
# MMDetection's inference functions look for its own loader here.
test_pipeline = [dict(type='LoadImageFromFile'), resize, dict(type='PackDetInputs')]

# For each process. The paper has eight.
train_dataloader = dict(
    batch_size=2,
    num_workers=2,
    sampler=dict(type='InfiniteSampler'),
    batch_sampler=dict(type='AspectRatioBatchSampler'),
    dataset=dict(
        type='CompletionDataset',
        filter_cfg=dict(filter_empty_gt=True),
        pipeline=train_pipeline,
        predict_pipeline=[train_pipeline[0], *test_pipeline[1:]],
    ),
)
test_dataloader = dict(
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='CompletionDataset', ann_file='', pipeline=test_pipeline, test_mode=True),
)
test_evaluator = dict(type='DenseCocoMetric')
test_cfg = dict(type='TestLoop')

# `fit_to_labels` lengthens the schedule to this many epochs, in batches of `base_batch_size`.
min_epochs = 12
auto_scale_lr = dict(enable=False, base_batch_size=16)
train_cfg = dict(type='IterBasedTrainLoop', max_iters=1000)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.001, by_epoch=False, end=100),
    dict(type='MultiStepLR', by_epoch=False, milestones=[800]),
]
optim_wrapper = dict(
    type='OptimWrapper', optimizer=dict(type='SGD', lr=5e-4, momentum=0.9, weight_decay=1e-4)
)

default_hooks = dict(
    checkpoint=dict(
        by_epoch=False, interval=500, max_keep_ckpts=2, backend_args=dict(backend='atomic')
    )
)
log_processor = dict(by_epoch=False)
custom_hooks = [dict(type='TrainingMetaHook')]
