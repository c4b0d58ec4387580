# The schedule of BDC's authors, which starts from a detector trained on COCO.
_base_ = './faster-rcnn_r50.py'

load_from = (
    'https://download.openmmlab.com/mmdetection/v2.0/faster_rcnn/faster_rcnn_r50_fpn_1x_coco/'
    'faster_rcnn_r50_fpn_1x_coco_20200130-047c8118.pth'
)
train_cfg = dict(max_epochs=50)
train_dataloader = dict(batch_size=8)
auto_scale_lr = dict(base_batch_size=8)
optim_wrapper = dict(optimizer=dict(lr=0.001, weight_decay=0.0005))
param_scheduler = [
    dict(type='LinearLR', start_factor=0.001, end=3, convert_to_iter_based=True),
    dict(type='CosineAnnealingLR', eta_min_ratio=0.1, begin=3, end=50),
]
