# Pre-training starts from supervised ImageNet weights in place of SwAV's.
_base_ = '../minneapple.py'

pretrain = dict(model=dict(backbone=dict(init_cfg=dict(checkpoint='torchvision://resnet50'))))
