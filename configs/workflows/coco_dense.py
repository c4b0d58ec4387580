_base_ = ['../_base_/workflow.py', '../_base_/datasets/coco_dense.py']

# These classes are to be new to every model, so nothing starts from the whole of COCO.
pretrain = dict(config='completr/pretrain_coco60')
detector_pretraining = dict(enable=True)
