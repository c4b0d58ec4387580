_base_ = ['mmdet::deformable_detr/deformable-detr_r50_16xb2-50e_coco.py', '../_base_/project.py']

load_from = (
    'https://download.openmmlab.com/mmdetection/v3.0/deformable_detr/'
    'deformable-detr_r50_16xb2-50e_coco/'
    'deformable-detr_r50_16xb2-50e_coco_20221029_210934-6bc7d21b.pth'
)
model = dict(bbox_head=dict(num_classes=1), test_cfg=dict(max_per_img=300))

train_pipeline = [dict(type='LoadTile'), *_base_.train_pipeline[1:]]
test_pipeline = [*_base_.test_pipeline[:2], dict(type='PackDetInputs')]
train_dataloader = dict(
    dataset=dict(
        _delete_=True,
        type='CompletionDataset',
        filter_cfg=dict(filter_empty_gt=True),
        pipeline=train_pipeline,
        predict_pipeline=[train_pipeline[0], *test_pipeline[1:]],
    )
)
test_dataloader = dict(
    dataset=dict(
        _delete_=True, type='CompletionDataset', ann_file='', pipeline=test_pipeline, test_mode=True
    )
)
test_evaluator = dict(_delete_=True, type='DenseCocoMetric')
val_cfg = val_dataloader = val_evaluator = None

train_cfg = dict(max_epochs=15)
param_scheduler = [dict(type='MultiStepLR', milestones=[10])]
auto_scale_lr = dict(base_batch_size=16)

default_hooks = dict(checkpoint=dict(max_keep_ckpts=2, backend_args=dict(backend='atomic')))
custom_hooks = [dict(type='TrainingMetaHook')]
