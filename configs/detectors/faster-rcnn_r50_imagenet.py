# What `mmcompletr complete` fills in. It is meant for one process, and its only download comes
# from the Hugging Face Hub.
_base_ = './faster-rcnn_r50.py'

load_from = None
model = dict(
    backbone=dict(init_cfg=dict(checkpoint='hf://timm/resnet50.a1_in1k/model.safetensors'))
)

auto_scale_lr = dict(base_batch_size=2)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type='AdamW', lr=1e-4, weight_decay=0.05),
    clip_grad=dict(max_norm=10),
)
