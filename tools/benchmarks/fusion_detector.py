"""Train a small Faster R-CNN on a simulated crowd under each fusion method, as a Markdown table."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import small_rcnn
import torch
from mmengine.config import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmcompletr.annotations import Annotations
from mmcompletr.apis.configs import config_path, load_config
from mmcompletr.apis.fusion import simulate
from mmcompletr.engine import BDCHook
from mmcompletr.engine.access import training_set
from mmcompletr.engine.runner import build_runner
from mmcompletr.evaluation import score
from mmcompletr.formats.loading import load_labels
from mmcompletr.fusion.simulation import Team

CROWD = (Team('average', 2), Team('weak', 3))
SIDE = 160
WARMUP_EPOCHS = 3


class Clock(Hook):
    """Notes the CPU time at the end of each epoch, at its place among the hooks."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def after_train_epoch(self, runner: Runner) -> None:
        self.times.append(time.process_time())


def small_detector(data: Path, work_dir: Path, epochs: int, classes: int) -> Config:
    """The shipped Faster R-CNN config, shrunk until it trains on one core in minutes."""
    cfg = load_config(config_path('bdc/faster-rcnn_r50'), small_rcnn.options())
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
    cfg.param_scheduler = [
        small_rcnn.WARMUP,
        dict(type='CosineAnnealingLR', end=epochs, convert_to_iter_based=True),
    ]
    cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = cfg.default_hooks.checkpoint = None
    cfg.work_dir = str(work_dir)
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
