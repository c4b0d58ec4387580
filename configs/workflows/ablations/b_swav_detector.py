# Deformable DETR is pre-trained on COCO from SwAV's weights too.
_base_ = '../minneapple.py'

swav = 'https://dl.fbaipublicfiles.com/deepcluster/swav_800ep_pretrain.pth.tar'
detector = dict(config='detectors/deformable-detr_r50')
detector_pretraining = dict(enable=True, model=dict(backbone=dict(init_cfg=dict(checkpoint=swav))))
