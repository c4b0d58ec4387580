_base_ = ['../_base_/bdc/faster-rcnn_r50.py', '../_base_/datasets/crowd.py']

model = dict(roi_head=dict(bbox_head=dict(num_classes=_base_.num_classes)))
train_dataloader = dict(dataset=_base_.train_set)
val_dataloader = test_dataloader = dict(dataset=_base_.test_set)
val_evaluator = test_evaluator = dict(_base_.test_metric, _delete_=True)
