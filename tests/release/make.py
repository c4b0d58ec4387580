"""Make ``stored``: what the first release writes for five tiny scenes.

Run it with that release's code, and never to make a failing test pass:

    git worktree add ../release 29938cb
    PYTHONPATH=../release python tests/release/make.py
"""

import contextlib
import json
import shutil
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from conftest import WORKFLOW
from mmcompletr.apis.simulation import simulate
from PIL import Image as Picture
from PIL import ImageDraw
from transformers import Dinov2Config, Dinov2Model

from mmcompletr import apis, formats
from mmcompletr.annotations import Annotations, Boxes, Category, Image
from mmcompletr.apis.configs import config_path, load_config, save_config
from mmcompletr.apis.workflow import Workflow
from mmcompletr.fusion.simulation import Team

STORED = Path(__file__).resolve().with_name('stored')
SIDE, PITCH = 42, 70
# Large, and read by nothing.
LEFT_OUT = 'report.html', '[0-9]*_[0-9]*', 'last_checkpoint', 'epoch_1.pth'


def write_scenes(folder, count, seed):
    """Red discs and green squares, nine to an image."""
    rng, images, boxes = np.random.default_rng(seed), [], []
    folder.mkdir()
    for index in range(count):
        picture = Picture.new('RGB', (3 * PITCH, 3 * PITCH), '#383838')
        canvas = ImageDraw.Draw(picture)
        corners = np.array(list(np.ndindex(3, 3))) * PITCH + rng.integers(1, PITCH - SIDE, (9, 2))
        labels = rng.permutation(np.arange(9) % 2)
        for (x, y), label in zip(corners.tolist(), labels, strict=True):
            draw = canvas.rectangle if label else canvas.ellipse
            draw([x, y, x + SIDE - 1, y + SIDE - 1], '#20e040' if label else '#f03020')
        picture.save(folder / f'{index}.png')
        images.append(Image(10 * (index + 1), f'{index}.png', *picture.size))
        boxes.append(Boxes.of(np.c_[corners, np.full((9, 2), SIDE)], image=index, label=labels))
    categories = Category(7, 'disc'), Category(3, 'square')
    return Annotations(tuple(images), categories, Boxes.concatenate(boxes))


def write_inputs():
    truth = write_scenes(Path('images'), 4, seed=0)
    write_scenes(Path('new'), 1, seed=1)
    formats.write(truth, Path('truth.json'))
    formats.write(truth.replace(boxes=truth.boxes[::2]), Path('labels.json'))
    simulate('truth.json', 'crowd.json', teams=[Team('expert', 3)])

    def verdict(row, verdict):
        name, box = truth.class_names[truth.boxes.label[row]], truth.boxes.xywh[row].tolist()
        return {'class': name, 'bbox': box, 'verdict': verdict}

    images = [
        dict(file_name='0.png', boxes=[verdict(1, 'rejected'), verdict(3, 'accepted')]),
        dict(file_name='1.png', complete_classes=dict(disc=True)),
    ]
    Path('review.json').write_text(json.dumps(dict(mmcompletr_review=1, images=images)))


def write_tiny_model():
    """The default preset, narrowed, as a config that inherits from nothing."""
    torch.manual_seed(0)
    width = dict(embed_dims=16)
    sizes = dict(hidden_size=16, num_hidden_layers=1, num_attention_heads=2, mlp_ratio=1)
    Dinov2Model(Dinov2Config(image_size=28, patch_size=14, **sizes)).save_pretrained('backbone')
    stem = dict(type='ResNet', depth=18, base_channels=4, stem_channels=4, frozen_stages=1)
    stem |= dict(num_stages=1, strides=(1,), dilations=(1,), out_indices=(0,), init_cfg=None)
    layer = dict(
        self_attn_cfg=dict(width, num_heads=2),
        cross_attn_cfg=dict(width, num_heads=2),
        ffn_cfg=dict(width, feedforward_channels=16),
    )
    model = dict(
        backbone=dict(pretrained='backbone', out_layers=(1,)),
        neck=dict(in_channels=16, out_channels=16, dropout=0.0),
        patch_encoder=dict(width, in_channels=16),
        query_generator=dict(width, box_fitter=dict(stem=stem, stem_channels=4, channels=8)),
        positional_encoding=dict(num_feats=8),
        decoder=dict(layer_cfg=layer),
        bbox_head=width,
    )
    sampler = dict(min_samples=320, max_samples=320)
    loader = dict(sampler=sampler, dataset=dict(tiling=dict(typical_side=3)))
    options = dict(model=model, train_dataloader=loader, train_cfg=dict(max_epochs=2))
    save_config(load_config(config_path('completr/default'), options), Path('tiny.py'))


def hide_place():
    """Runs name their files in full. A name of the same length keeps a pickle valid."""
    real = str(Path.cwd()).encode()
    made_up = b'/elsewhere'.ljust(len(real), b'_')
    for path in filter(Path.is_file, Path().rglob('*')):
        if path.suffix != '.pth':
            path.write_bytes(path.read_bytes().replace(real, made_up))
            continue
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        with zipfile.ZipFile(path, 'w') as archive:
            for name, content in members.items():
                archive.writestr(name, content.replace(real, made_up))


def main():
    with TemporaryDirectory() as place, contextlib.chdir(place):
        write_inputs()
        write_tiny_model()
        options = dict(config='tiny.py', review='review.json', to='yolo')
        apis.complete('labels.json', 'images', 'run', **options)
        apis.predict('run', 'new', 'predicted')
        apis.fuse('crowd.json', 'fused')
        hide_place()  # now, as a stage is named after its checkpoint's contents
        Workflow(load_config(config_path('workflows/minneapple'), WORKFLOW)).run()
        shutil.rmtree(STORED, ignore_errors=True)
        shutil.copytree(place, STORED, ignore=shutil.ignore_patterns(*LEFT_OUT))


if __name__ == '__main__':
    main()
