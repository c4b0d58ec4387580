"""What shrinks a Faster R-CNN config until it trains on one core in minutes."""

from copy import deepcopy

BACKBONE = 'hf://timm/resnet18.a1_in1k/model.safetensors'
CHANNELS, STRIDES = 48, [8, 16]
NMS = dict(nms_pre=300, max_per_img=100)

MODEL = dict(
    backbone=dict(
        depth=18,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(1, 2),
        init_cfg=dict(checkpoint=BACKBONE),
    ),
    neck=dict(in_channels=[128, 256], out_channels=CHANNELS, num_outs=len(STRIDES)),
    rpn_head=dict(
        in_channels=CHANNELS,
        feat_channels=CHANNELS,
        anchor_generator=dict(scales=[1.5, 3.5], ratios=[1.0], strides=STRIDES),
    ),
    roi_head=dict(
        bbox_roi_extractor=dict(
            roi_layer=dict(output_size=5), out_channels=CHANNELS, featmap_strides=STRIDES
        ),
        bbox_head=dict(in_channels=CHANNELS, roi_feat_size=5, fc_out_channels=256),
    ),
    train_cfg=dict(rpn_proposal=NMS, rcnn=dict(sampler=dict(num=96, pos_fraction=0.5))),
    test_cfg=dict(rpn=NMS),
)
OPTIM_WRAPPER = dict(
    optimizer=dict(_delete_=True, type='AdamW', lr=1e-3, weight_decay=0.05),
    clip_grad=dict(max_norm=10),
)
WARMUP = dict(type='LinearLR', start_factor=0.05, by_epoch=False, end=30)


def options() -> dict:
    """A copy, because MMEngine removes `_delete_` from what it merges."""
    return deepcopy(
        dict(model=MODEL, optim_wrapper=OPTIM_WRAPPER, load_from=None, log_level='ERROR')
    )
