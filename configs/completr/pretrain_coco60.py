_base_ = ['./pretrain.py', '../_base_/datasets/coco60.py']

train_dataloader = dict(dataset=_base_.train_set)
