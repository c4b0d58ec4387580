"""What shrinks a Faster R-CNN config until it trains on one core in minutes."""

from copy import deepcopy
from pathlib import Path

import numpy as np
from mmengine.config import Config

from mmcompletr.apis.configs import config_path, fit_to_labels, load_config
from mmcompletr.formats.loading import load_labels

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
# In pixels: images are scaled until the median drawn box is this wide, and then cropped.
BOX_SIDE, CROP_SIDE = 24, 160
BATCH_SIZE, ITERATIONS = 4, 500


def options() -> dict:
    """A copy, because MMEngine removes `_delete_` from what it merges."""
    return deepcopy(
        dict(model=MODEL, optim_wrapper=OPTIM_WRAPPER, load_from=None, log_level='ERROR')
    )


def on_crops(name: str, train_set: dict, drawn: Path, work_dir: Path) -> Config:
    """The named config, shrunk, to train on crops at the scale that suits the ``drawn`` boxes."""
    cfg = load_config(config_path(name), options())
    fit_to_labels(cfg, train_set)
    # Unlike those for training, these caps must not depend on the labels.
    cfg.model.test_cfg.rpn.update(nms_pre=1000, max_per_img=300)
    cfg.model.train_cfg.rpn_proposal.update(NMS)

    side = np.median(np.sqrt(load_labels(drawn).boxes.xywh[:, 2:].prod(axis=1)))
    resize = dict(type='Resize', scale_factor=float(BOX_SIDE / side), keep_ratio=True)
    crop = dict(type='RandomCrop', crop_size=(CROP_SIDE, CROP_SIDE))
    train = cfg.train_dataloader
    train.update(batch_size=BATCH_SIZE, num_workers=0)
    train.dataset.pipeline[2:3] = [resize, crop]
    train.dataset.predict_pipeline[1] = resize

    cfg.train_cfg.max_iters = ITERATIONS
    cfg.param_scheduler = [WARMUP, dict(type='CosineAnnealingLR', by_epoch=False, end=ITERATIONS)]
    cfg.work_dir = str(work_dir)
    return cfg
