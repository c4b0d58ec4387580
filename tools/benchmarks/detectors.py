"""Train one small detector on partial, completed and full labels, as a Markdown table."""

import argparse
import time
from pathlib import Path

import small_rcnn
import torch
from mmengine.config import Config

from mmcompletr.apis.detectors import pseudo_label
from mmcompletr.engine.access import training_set
from mmcompletr.engine.runner import build_runner

SHARE, SEED = 0.05, 0
ROWS = ('partial-images', 'partial-boxes', 'soft-sampling', 'completed', 'two-stage', 'full')


def train_set(row: str, args: argparse.Namespace) -> dict:
    files = {
        'partial-boxes': args.partial,
        'soft-sampling': args.partial,
        'completed': args.completed,
        'two-stage': args.work_dir / 'pseudo-labels.json',
    }
    sampling = dict(share=SHARE, protocol=row, seed=SEED) if row == 'partial-images' else None
    return dict(
        ann_file=str(files.get(row, args.data / 'train_full.json')),
        data_prefix=dict(img=str(args.data / 'images')),
        sampling=sampling,
    )


def small_detector(row: str, args: argparse.Namespace) -> Config:
    """Rows differ only in their labels, and one of them in its loss."""
    name = 'baselines/soft-sampling' if row == 'soft-sampling' else 'detectors/faster-rcnn_r50'
    cfg = small_rcnn.on_crops(
        name, train_set(row, args), args.partial, args.work_dir / row, args.iterations
    )
    train, test = cfg.train_dataloader.dataset, cfg.test_dataloader.dataset
    test.update(
        ann_file=str(args.data / 'test.json'),
        data_prefix=train.data_prefix,
        pipeline=train.predict_pipeline,
    )
    cfg.test_evaluator.ann_file = test.ann_file
    return cfg


def table_row(row: str, args: argparse.Namespace) -> str:
    if row == 'two-stage':
        checkpoint = args.work_dir / f'completed/iter_{args.iterations}.pth'
        out = Path(train_set(row, args)['ann_file'])
        pseudo_label(small_detector('completed', args), checkpoint, out, device='cpu')
    runner = build_runner(small_detector(row, args), 'cpu')
    start = time.process_time()
    runner.train()
    seconds = time.process_time() - start
    dataset, metrics = training_set(runner), runner.test()
    aps = ' | '.join(f'{100 * metrics[f"coco/bbox_mAP{at}"]:.1f}' for at in ('_50', '', '_75'))
    return f'| {row} | {len(dataset)} | {len(dataset.labels.boxes):,} | {aps} | {seconds:.0f} |'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, help='holds images/, train_full.json and test.json')
    parser.add_argument('partial', type=Path, help=f'{SHARE:.0%}% of the boxes of train_full.json')
    parser.add_argument('completed', type=Path, help='what `mmcompletr complete` made of those')
    parser.add_argument('--rows', nargs='+', choices=ROWS, default=ROWS)
    parser.add_argument('--iterations', type=int, default=small_rcnn.ITERATIONS)
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/detectors'))
    args = parser.parse_args()

    torch.set_num_threads(1)
    print('| Labels | Images | Boxes | AP50 | AP | AP75 | CPU seconds |')
    print('|---' * 7 + '|')
    for row in args.rows:
        print(table_row(row, args), flush=True)


if __name__ == '__main__':
    main()
