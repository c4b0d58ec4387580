# CompleTR as published: the fine-tuning of section 4.4. It names no data.
# The paper starts from a completer pre-trained on COCO: make one with pretrain_coco.py and give it
# as load_from. Without one, this starts from ImageNet and will fall far short of the paper.
_base_ = [
    'mmdet::deformable_detr/deformable-detr_r50_16xb2-50e_coco.py',
    '../_base_/project.py',
]

model = dict(
    type='CompleTR',
    patch_encoder=dict(type='CroppedPatchEncoder', in_channels=2048, embed_dims=256),
    query_generator=dict(type='LearnedQueries', num_queries=300, embed_dims=256),
    bbox_head=dict(
        type='CompleTRHead',
        num_classes=1,
        loss_cls=dict(_delete_=True, type='SoftSampling', loss=_base_.model.bbox_head.loss_cls),
    ),
    test_cfg=dict(_delete_=True, score_thr=0.02),
)

train_pipeline = [
    dict(type='LoadTile'),
    dict(type='LoadTargets'),
    *_base_.train_pipeline[2:-1],  # Deformable DETR's flips, scales and crops
    dict(type='QueryPool', loader=dict(type='CroppedPatches', size=256)),
    dict(type='PackTargets'),
]
test_pipeline = [
    dict(type='LoadTile'),
    dict(type='Resize', scale=(1333, 800), keep_ratio=True),
    dict(type='PackTargets'),
]

train_dataloader = dict(
    dataset=dict(
        _delete_=True,
        type='CompletionDataset',
        filter_cfg=dict(filter_empty_gt=True),
        pipeline=train_pipeline,
        predict_pipeline=test_pipeline,
    )
)
test_dataloader = dict(
    dataset=dict(_delete_=True, type='CompletionDataset', pipeline=test_pipeline, test_mode=True)
)
test_evaluator = dict(_delete_=True, type='DenseCocoMetric', one_per_object=True)
val_dataloader = val_evaluator = val_cfg = None

train_cfg = dict(max_epochs=15)
param_scheduler = [dict(type='MultiStepLR', milestones=[10], gamma=0.1)]
auto_scale_lr = dict(base_batch_size=16)

# MMEngine removes an old checkpoint before it writes the new one, so one alone could be lost.
default_hooks = dict(checkpoint=dict(max_keep_ckpts=2, backend_args=dict(backend='atomic')))
custom_hooks = [
    dict(type='TrainingMetaHook'),
    dict(type='ClassPatchHook'),
    dict(type='ThresholdHook', fixed=0.3),
]
