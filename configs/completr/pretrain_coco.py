_base_ = ['./pretrain.py', '../_base_/datasets/coco.py']

train_dataloader = dict(dataset=_base_.train_set)
