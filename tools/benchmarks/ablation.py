"""Leave out one part of the default preset at a time. Features come from the user's cache."""

import argparse
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mmengine.config import Config
from quality import Quality, print_heading, print_row
from runs import complete, share_cores

from mmcompletr.apis.configs import config_path, load_config, save_config


def remove(steps: list[dict], kind: str) -> None:
    steps[:] = [step for step in steps if step['type'] != kind]


def query_pool(cfg: Config) -> dict:
    return next(s for s in cfg.train_dataloader.dataset.pipeline if s['type'] == 'QueryPool')


def without_patches(cfg: Config) -> None:
    query_pool(cfg).update(type='CodePool')


def without_soft_sampling(cfg: Config) -> None:
    cfg.model.query_generator.loss_cls.a = cfg.model.bbox_head.loss_cls.a = 1


def without_fitter(cfg: Config) -> None:
    cfg.model.query_generator.box_fitter = None
    remove(cfg.train_dataloader.dataset.pipeline, 'AddCloseUps')


WITHOUT: dict[str, Callable[[Config], None]] = {
    'nothing': lambda cfg: None,
    'patch-queries': without_patches,
    'proposer': lambda cfg: cfg.model.update(proposer=None),
    'stretching': lambda cfg: cfg.train_dataloader.dataset.tiling.pop('max_aspect'),
    'soft-sampling': without_soft_sampling,
    'decoder': lambda cfg: cfg.model.bbox_head.update(type='ProposalsAsTheyAre'),
    'self-training': lambda cfg: remove(cfg.custom_hooks, 'SelfTrainingHook'),
    'box-fitter': without_fitter,
    'sparing-lookalikes': lambda cfg: remove(
        cfg.train_dataloader.dataset.pipeline, 'SpareLookalikes'
    ),
}


def write_config(part: str, path: Path) -> None:
    cfg = load_config(config_path('completr/default'))
    cfg.custom_imports.imports.append('ablated_parts')
    WITHOUT[part](cfg)
    save_config(cfg, path)


def run(part: str, labels: Path, out: Path) -> str:
    folder = out / part / labels.parent.name / labels.stem
    complete(labels, labels.with_name('images'), folder, '--config', out / f'{part}.py')
    quality = Quality.of(folder, labels.with_name('train_full.json'))
    return f'{quality.ap50:.1f} / {quality.ap75:.1f} / {quality.f1:.3f}'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'labels', type=Path, nargs='+', help='partial labels, beside images/ and train_full.json'
    )
    parser.add_argument('--out', type=Path, required=True, help='an empty folder')
    parser.add_argument('--parts', nargs='+', choices=WITHOUT, default=list(WITHOUT))
    parser.add_argument('--jobs', type=int, default=1, help='runs at once, which share the cores')
    args = parser.parse_args()

    share_cores(args.jobs)
    paths = [str(Path(__file__).resolve().parent), os.environ.get('PYTHONPATH')]
    os.environ['PYTHONPATH'] = os.pathsep.join(filter(None, paths))
    for part in args.parts:
        write_config(part, args.out / f'{part}.py')
    print_heading('Without', *(f'{p.parent.name}: AP50 / AP75 / F1' for p in args.labels))
    with ThreadPoolExecutor(args.jobs) as pool:
        jobs = {
            p: [pool.submit(run, p, file, args.out) for file in args.labels] for p in args.parts
        }
        for part, pending in jobs.items():
            print_row(part, *(job.result() for job in pending))


if __name__ == '__main__':
    main()
