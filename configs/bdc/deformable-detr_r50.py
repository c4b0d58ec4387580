_base_ = [
    'mmdet::deformable_detr/deformable-detr_r50_16xb2-50e_coco.py',
    '../_base_/project.py',
    '../_base_/datasets/crowd.py',
]

custom_hooks = [dict(type='TrainingMetaHook'), dict(type='BDCHook', warmup_epochs=10)]

model = dict(bbox_head=dict(num_classes=_base_.num_classes), test_cfg=dict(max_per_img=300))

train_dataloader = dict(dataset=dict(_base_.train_set, predict_pipeline=_base_.test_pipeline))
val_dataloader = test_dataloader = dict(dataset=_base_.test_set)
val_evaluator = test_evaluator = dict(_base_.test_metric, _delete_=True)
