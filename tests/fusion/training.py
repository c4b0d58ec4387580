"""A made-up crowd with images, and the configs in configs/bdc shrunk to train on it at once."""

import numpy as np
from mmengine.config import Config
from PIL import Image as Picture

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Image
from mmcompletr.apis.configs import config_path, load_config
from tests.fusion.scenes import categories, crowd

WIDTH, HEIGHT = 96, 64
# One object of each class on each image, so placed that no flip maps one onto another.
OBJECTS = np.array([[4, 6, 24, 20], [34, 34, 22, 24], [62, 10, 20, 26]])

_SLIM = 32
_RESNET = dict(depth=18, base_channels=8, stem_channels=8, init_cfg=None, frozen_stages=-1)
_FEW = dict(nms_pre=50, max_per_img=20)
_ATTENTION, _FFN = dict(embed_dims=_SLIM), dict(embed_dims=_SLIM, feedforward_channels=_SLIM)
SMALL_MODELS = {
    'faster-rcnn_r50': dict(
        backbone=_RESNET,
        neck=dict(in_channels=[8, 16, 32, 64], out_channels=8),
        rpn_head=dict(in_channels=8, feat_channels=8),
        roi_head=dict(
            bbox_roi_extractor=dict(out_channels=8),
            bbox_head=dict(in_channels=8, fc_out_channels=_SLIM),
        ),
        train_cfg=dict(rpn_proposal=_FEW, rcnn=dict(sampler=dict(num=16))),
        test_cfg=dict(rpn=_FEW),
    ),
    'deformable-detr_r50': dict(
        num_queries=100,
        backbone=_RESNET,
        neck=dict(in_channels=[16, 32, 64], out_channels=_SLIM, norm_cfg=dict(num_groups=4)),
        encoder=dict(num_layers=1, layer_cfg=dict(self_attn_cfg=_ATTENTION, ffn_cfg=_FFN)),
        decoder=dict(
            num_layers=1,
            layer_cfg=dict(self_attn_cfg=_ATTENTION, cross_attn_cfg=_ATTENTION, ffn_cfg=_FFN),
        ),
        positional_encoding=dict(num_feats=_SLIM // 2),
        bbox_head=dict(embed_dims=_SLIM),
    ),
    'retinanet_r50': dict(
        backbone=_RESNET,
        neck=dict(in_channels=[8, 16, 32, 64], out_channels=8),
        bbox_head=dict(in_channels=8, feat_channels=8),
        test_cfg=dict(score_thr=0),
    ),
    'yolox_tiny': dict(
        backbone=dict(widen_factor=0.0625),
        neck=dict(in_channels=[16, 32, 64], out_channels=16),
        bbox_head=dict(in_channels=16, feat_channels=16),
        test_cfg=dict(score_thr=0),
    ),
}
# The stock pipelines' steps all stay, at sizes that suit these images.
_SMALL_SIZES = dict(
    scale=(WIDTH, WIDTH),
    img_scale=(WIDTH, WIDTH),
    border=(-WIDTH // 2, -WIDTH // 2),
    crop_size=(40, 60),
    random_size_range=(64, 128),
    num_workers=0,
    persistent_workers=False,
)


def write_crowd(folder, images=4):
    """The layout of configs/_base_/datasets/crowd.py. Each class is a patch of one channel."""
    root = folder / 'data/crowd'
    (root / 'images').mkdir(parents=True)
    clean = Annotations(
        tuple(Image(i + 1, f'{i}.png', WIDTH, HEIGHT) for i in range(images)),
        categories(3),
        Boxes.of(
            np.concatenate([OBJECTS + np.array([i, 0, 0, 0]) for i in range(images)]),
            image=np.arange(images).repeat(3),
            label=[0, 1, 2] * images,
        ),
    )
    pixels = np.zeros((images, HEIGHT, WIDTH, 3), np.uint8)
    for image, label, (x1, y1, x2, y2) in zip(
        clean.boxes.image, clean.boxes.label, clean.boxes.xyxy.astype(int), strict=True
    ):
        pixels[image, y1:y2, x1:x2, label] = 255
    for image, picture in zip(clean.images, pixels, strict=True):
        Picture.fromarray(picture[..., ::-1]).save(root / 'images' / image.file_name)
    formats.write(clean, root / 'test.json', 'coco')
    formats.write(crowd(clean, average=2, weak=2).labels, root / 'train.json', 'coco')
    return clean


def small_config(name, epochs=2, path=None, **hook):
    """To be run from the folder given to ``write_crowd``. ``hook`` is for ``BDCHook``."""
    cfg = load_config(path or config_path(f'bdc/{name}'), dict(model=SMALL_MODELS[name]))
    for part in ('model', 'train_dataloader', 'val_dataloader', 'test_dataloader'):
        _shrink(cfg[part])
    cfg.train_dataloader.batch_size = 2
    cfg.train_cfg.update(max_epochs=epochs, val_interval=epochs)
    cfg.custom_hooks[-1].update({'warmup_epochs': 1, **hook})
    cfg.work_dir, cfg.log_level = 'work', 'ERROR'
    # A runner prints its config many times, and laying that out takes longer than these trainings.
    return Config(cfg.to_dict(), format_python_code=False)


def _shrink(node):
    if isinstance(node, dict):
        node.update({key: _SMALL_SIZES[key] for key in node.keys() & _SMALL_SIZES.keys()})
        if node.get('type') == 'RandomChoiceResize':
            node['scales'] = [(HEIGHT, WIDTH), (80, 120)]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            _shrink(child)
