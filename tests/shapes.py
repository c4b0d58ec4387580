"""Made-up scenes of red discs and green squares, and the presets shrunk to learn them at once."""

import json

import numpy as np
from mmengine.config import Config
from PIL import Image as Picture
from PIL import ImageDraw

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Category, Image
from mmcompletr.apis.configs import config_path, load_config

CATEGORIES = (Category(7, 'disc'), Category(3, 'square'))
COLOURS = ('#f03020', '#20e040')


def write_scenes(folder, images=8, grid=3, side=42, seed=0):
    """The full labels. Each image has a shape near every point of a grid, classes alternating."""
    rng, pitch = np.random.default_rng(seed), side * 5 // 3
    size = grid * pitch
    folder.mkdir(parents=True, exist_ok=True)
    listed, parts = [], []
    for index in range(images):
        picture = Picture.fromarray(rng.integers(40, 70, (size, size, 3), np.uint8))
        canvas = ImageDraw.Draw(picture)
        corners = np.array(list(np.ndindex(grid, grid))) * pitch
        corners += rng.integers(1, pitch - side, corners.shape)
        labels = rng.permutation(np.arange(grid**2) % 2)
        for (x, y), label in zip(corners.tolist(), labels, strict=True):
            draw = canvas.rectangle if label else canvas.ellipse
            draw([x, y, x + side - 1, y + side - 1], COLOURS[label])
        picture.save(path := folder / f'{index}.png')
        listed.append(Image(10 * (index + 1), path.name, size, size, path=path))
        parts.append(
            Boxes.of(np.c_[corners, np.full_like(corners, side)], image=index, label=labels)
        )
    return Annotations(tuple(listed), CATEGORIES, Boxes.concatenate(parts))


def write_labels(labels, path):
    formats.write(labels, path, 'coco')
    return path


def write_review(path, decisions):
    """In version 1. ``decisions`` maps an image's name to the rest of its entry."""
    images = [dict(entry, file_name=name) for name, entry in decisions.items()]
    path.write_text(json.dumps(dict(mmcompletr_review=1, images=images)))
    return path


def judging(verdict, class_name, *boxes):
    entries = [{'class': class_name, 'bbox': [*map(float, b)], 'verdict': verdict} for b in boxes]
    return dict(boxes=entries)


def rejecting(class_name, *boxes):
    return judging('rejected', class_name, *boxes)


def small_default(backbone, path, epochs=2, samples=16, more=''):
    """A user's config, inheriting from the installed one. Its first stage needs no steps."""
    proposer = str(backbone.with_name('proposer'))
    parts = f"proposer=dict(type='OwlViTProposer', pretrained={proposer!r}),"
    return _shrunk('default', parts, backbone, path, epochs, samples, more)


def small_dense(backbone, path, epochs=2, samples=160, more=''):
    parts = """neck=dict(in_channels=64, dropout=0.1),
    patch_encoder=dict(in_channels=64),
    query_generator=dict(box_fitter=dict(stem=dict(init_cfg=None))),"""
    return _shrunk('dense', parts, backbone, path, epochs, samples, more)


def _shrunk(preset, parts, backbone, path, epochs, samples, more):
    path.write_text(
        f"""_base_ = {str(config_path(f'completr/{preset}'))!r}
model = dict(
    backbone=dict(pretrained={str(backbone)!r}, out_layers=(1, 2)),
    {parts}
)
tiling = dict(typical_side=3)
train_dataloader = dict(
    sampler=dict(min_samples={samples}, max_samples={samples}), dataset=dict(tiling=tiling)
)
train_cfg = dict(max_epochs={epochs})
{more}"""
    )
    return path


def small_paper(repeats):
    slim = dict(embed_dims=32, dropout=0.0)
    feedforward = dict(embed_dims=32, feedforward_channels=64, ffn_drop=0.0)
    attention = dict(slim, num_heads=4)
    deformable = dict(attention, num_levels=1)
    model = dict(
        num_feature_levels=1,
        backbone=dict(
            depth=18,
            base_channels=16,
            stem_channels=16,
            num_stages=2,
            strides=(1, 2),
            dilations=(1, 1),
            out_indices=(1,),
            init_cfg=None,
            frozen_stages=-1,
        ),
        neck=dict(in_channels=[32], out_channels=32, num_outs=1, norm_cfg=dict(num_groups=4)),
        encoder=dict(num_layers=1, layer_cfg=dict(self_attn_cfg=deformable, ffn_cfg=feedforward)),
        decoder=dict(
            num_layers=1,
            layer_cfg=dict(self_attn_cfg=attention, cross_attn_cfg=deformable, ffn_cfg=feedforward),
        ),
        positional_encoding=dict(num_feats=16),
        patch_encoder=dict(in_channels=32, embed_dims=32),
        query_generator=dict(num_queries=12, embed_dims=32),
        bbox_head=dict(embed_dims=32),
    )
    cfg = load_config(config_path('completr/paper'), dict(model=model))
    load, targets, *_, pool, pack = cfg.train_pipeline
    pool['loader']['size'] = 16
    cfg.train_dataloader.update(num_workers=0, persistent_workers=False, batch_sampler=None)
    cfg.train_dataloader.dataset.update(
        pipeline=[load, targets, pool, pack], predict_pipeline=[load, pack]
    )
    cfg.train_dataloader.sampler = dict(
        type='TargetSampler', samples_per_box=0, min_samples=repeats, max_samples=repeats
    )
    cfg.optim_wrapper.optimizer.lr, cfg.optim_wrapper.paramwise_cfg = 3e-3, None
    cfg.param_scheduler = [dict(type='RoundsLR', convert_to_iter_based=True)]
    cfg.train_cfg.max_epochs = 1
    return cfg


def on_data(cfg, labels, images, work_dir):
    """Ready for a runner, which is quiet and quick to start."""
    cfg.train_dataloader.dataset.update(ann_file=str(labels), data_prefix=dict(img=str(images)))
    cfg.work_dir, cfg.log_level = str(work_dir), 'ERROR'
    return Config(cfg.to_dict(), format_python_code=False)
