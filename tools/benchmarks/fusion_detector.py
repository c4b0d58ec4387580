"""Train a small Faster R-CNN on a simulated crowd under each fusion method, as a Markdown table."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner
from safetensors.torch import load_file

from mmcompletr.annotations import Annotations
from mmcompletr.apis.configs import config_path, load_config
from mmcompletr.apis.simulation import simulate
from mmcompletr.engine import BDCHook
from mmcompletr.engine.access import training_set
from mmcompletr.engine.runner import build_runner
from mmcompletr.evaluation import score
from mmcompletr.formats.loading import load_labels
from mmcompletr.fusion.simulation import Team

CROWD = (Team('average', 2), Team('weak', 3))
BACKBONE = 'timm/resnet18.a1_in1k'
SIDE, CHANNELS, STRIDES = 160, 48, [8, 16]
WARMUP_EPOCHS = 3

NMS = dict(nms_pre=300, max_per_img=100)
SMALL_MODEL = dict(
    backbone=dict(
        depth=18, num_stages=3, strides=(1, 2, 2), dilations=(1, 1, 1), out_indices=(1, 2)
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


class Clock(Hook):
    """Notes the CPU time at the end of each epoch, at its place among the hooks."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def after_train_epoch(self, runner: Runner) -> None:
        self.times.append(time.process_time())


def small_detector(data: Path, work_dir: Path, epochs: int, classes: int) -> Config:
    """The shipped Faster R-CNN config, shrunk until it trains on one core in minutes."""
    weights = work_dir / 'backbone.pth'
    torch.save(load_file(hf_hub_download(BACKBONE, 'model.safetensors')), weights)
    cfg = load_config(config_path('bdc/faster-rcnn_r50'), dict(model=SMALL_MODEL))
    cfg.model.backbone.init_cfg.checkpoint = str(weights)
    cfg.model.roi_head.bbox_head.num_classes = classes

    train, test = cfg.train_dataloader, cfg.test_dataloader
    train.dataset.update(data_root=str(data), ann_file=str(work_dir / 'crowd.json'))
    test.dataset.update(data_root=str(data))
    cfg.test_evaluator.ann_file = str(data / 'test.json')
    for loader in (train, test):
        loader.update(num_workers=0, persistent_workers=False)
    for step in (*train.dataset.pipeline, *train.dataset.predict_pipeline, *test.dataset.pipeline):
        if step['type'] == 'Resize':
            step['scale'] = (SIDE * 4 // 3, SIDE)

    cfg.train_cfg.max_epochs = epochs
    cfg.optim_wrapper.update(clip_grad=dict(max_norm=10))
    cfg.optim_wrapper.optimizer = dict(type='AdamW', lr=1e-3, weight_decay=0.05)
    cfg.param_scheduler = [
        dict(type='LinearLR', start_factor=0.05, by_epoch=False, end=30),
        dict(type='CosineAnnealingLR', end=epochs, convert_to_iter_based=True),
    ]
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = cfg.default_hooks.checkpoint = None
    cfg.work_dir, cfg.log_level = str(work_dir), 'ERROR'
    return cfg


def table_row(cfg: Config, method: str, clean: Annotations) -> str:
    cfg = cfg.copy()
    cfg.custom_hooks = [
        dict(type='TrainingMetaHook'),
        dict(type='BDCHook', method=method, warmup_epochs=WARMUP_EPOCHS),
    ]
    start, cpu_start = time.perf_counter(), time.process_time()
    runner = build_runner(cfg, 'cpu')
    before, after = Clock(), Clock()
    runner.register_hook(before, BDCHook.priority - 1)
    runner.register_hook(after, BDCHook.priority + 1)
    runner.train()
    seconds = f'{time.process_time() - cpu_start:.0f} ({time.perf_counter() - start:.0f})'

    in_hook = np.subtract(after.times, before.times)[WARMUP_EPOCHS:].sum()
    share = in_hook / (after.times[-1] - after.times[WARMUP_EPOCHS - 1])
    dataset = training_set(runner)
    label_f1 = score(dataset.labels.replace(boxes=dataset.targets.boxes), clean).f1
    metrics = runner.test()
    aps = (f'{100 * metrics[f"coco/bbox_mAP{at}"]:.1f}' for at in ('', '_50', '_75'))
    return f'| {method} | {label_f1:.3f} | {" | ".join(aps)} | {seconds} | {share:.0%} |'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='holds images/, train_full.json and test.json')
    parser.add_argument('--methods', nargs='+', default=['none', 'mv', 'wbf', 'bdc'])
    parser.add_argument('--epochs', type=int, default=8, help=f'more than {WARMUP_EPOCHS}')
    args = parser.parse_args()

    torch.set_num_threads(1)
    data = args.data.resolve()
    clean = load_labels(data / 'train_full.json')
    with tempfile.TemporaryDirectory() as folder:
        simulate(data / 'train_full.json', Path(folder, 'crowd.json'), teams=CROWD)
        cfg = small_detector(data, Path(folder), args.epochs, len(clean.categories))
        print("| | Labels' F1 | AP | AP50 | AP75 | CPU (wall) seconds | Hook's share |")
        print('|---' * 7 + '|')
        for method in args.methods:
            print(table_row(cfg, method, clean), flush=True)


if __name__ == '__main__':
    main()
