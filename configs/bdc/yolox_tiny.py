_base_ = [
    'mmdet::yolox/yolox_tiny_8xb8-300e_coco.py',
    '../_base_/project.py',
    '../_base_/datasets/crowd.py',
]

custom_hooks = [
    *_base_.custom_hooks,
    dict(type='TrainingMetaHook'),
    dict(type='BDCHook', warmup_epochs=10),
]

model = dict(bbox_head=dict(num_classes=_base_.num_classes))

# Inside the wrapper that makes mosaics.
train_dataloader = dict(
    dataset=dict(dataset=dict(_base_.train_set, predict_pipeline=_base_.test_pipeline))
)
val_dataloader = test_dataloader = dict(dataset=_base_.test_set)
val_evaluator = test_evaluator = dict(_base_.test_metric, _delete_=True)
