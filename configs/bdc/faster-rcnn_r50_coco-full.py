# From ImageNet and on MMDetection's schedule: COCO's weights have seen the clean labels.
_base_ = ['../_base_/bdc/faster-rcnn_r50.py', '../_base_/datasets/coco.py']

crowd = dict(
    ann_file='crowd_full.json',
    missing_hint=_base_.data.missing_hint + ' Then run `mmcompletr simulate data/coco/train.json '
    '--setting full --out data/coco/crowd_full.json`.',
)
model = dict(roi_head=dict(bbox_head=dict(num_classes=_base_.num_classes)))
train_dataloader = dict(dataset=dict(_base_.train_set, **crowd))
val_dataloader = test_dataloader = dict(dataset=_base_.test_set)
val_evaluator = test_evaluator = dict(_base_.test_metric, _delete_=True)
