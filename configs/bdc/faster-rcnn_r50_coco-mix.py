_base_ = './faster-rcnn_r50_coco-full.py'

crowd = dict(
    ann_file='crowd_mix.json',
    missing_hint=_base_.data.missing_hint + ' Then run `mmcompletr simulate data/coco/train.json '
    '--setting coco-mix --out data/coco/crowd_mix.json`.',
)
train_dataloader = dict(dataset=crowd)
