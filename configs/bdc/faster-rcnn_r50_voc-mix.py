_base_ = './faster-rcnn_r50_voc-full.py'

crowd = dict(
    ann_file='crowd_mix.json',
    missing_hint=_base_.data.missing_hint + ' Then run `mmcompletr simulate data/voc/train.json '
    '--setting voc-mix --out data/voc/crowd_mix.json`.',
)
train_dataloader = dict(dataset=crowd)
