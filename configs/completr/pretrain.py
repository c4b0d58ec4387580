# Stage 1: the paper's completer learns to complete on a fully labelled set. It names no data.
_base_ = './paper.py'

swav = 'https://dl.fbaipublicfiles.com/deepcluster/swav_800ep_pretrain.pth.tar'
model = dict(
    backbone=dict(frozen_stages=4, init_cfg=dict(checkpoint=swav)),
    # With full labels, all background is trusted.
    bbox_head=dict(loss_cls=dict(a=1)),
)

train_pipeline = _base_.train_pipeline
train_pipeline[-2].update(same_image=0.5)
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
test_dataloader = test_evaluator = test_cfg = None

train_cfg = dict(max_epochs=100)
param_scheduler = [dict(type='MultiStepLR', milestones=[80], gamma=0.1)]

# Without ClassPatchHook the checkpoint is bound to no classes, and completes any dataset.
custom_hooks = [dict(type='TrainingMetaHook')]
