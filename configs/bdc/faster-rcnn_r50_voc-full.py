_base_ = ['../_base_/bdc/faster-rcnn_r50_50e.py', '../_base_/datasets/voc.py']

crowd = dict(
    ann_file='crowd_full.json',
    missing_hint=_base_.data.missing_hint + ' Then run `mmcompletr simulate data/voc/train.json '
    '--setting full --out data/voc/crowd_full.json`.',
)
model = dict(roi_head=dict(bbox_head=dict(num_classes=_base_.num_classes)))
train_dataloader = dict(dataset=dict(_base_.train_set, **crowd))
val_dataloader = test_dataloader = dict(dataset=_base_.test_set)
val_evaluator = test_evaluator = dict(_base_.test_metric, _delete_=True)
