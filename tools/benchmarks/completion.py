"""Run `mmcompletr complete` with its defaults beside its peers: quality, time and peak memory.

Each set is a folder in DATA with images/ and train_full.json. The drawn boxes are those in its
train_{SHARE}pct_seed{SEED}.json, or else are sampled.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from quality import HEADINGS, Quality, print_heading, print_row
from runs import METHODS, Cost, command, measure, share_cores

from mmcompletr import formats
from mmcompletr.annotations.sampling import sample


def drawn_labels(folder: Path, share: int, seed: int, out: Path) -> Path:
    labels = folder / f'train_{share}pct_seed{seed}.json'
    if not labels.exists():
        full = formats.read(folder / 'train_full.json')
        formats.write(sample(full, share / 100, seed=seed), labels := out / labels.name)
    return labels


def run(
    args: argparse.Namespace, name: str, share: int, method: str, seed: int
) -> tuple[Quality, Cost]:
    folder, out = args.data / name, args.out / f'{name}_{share}pct_seed{seed}' / method
    labels = drawn_labels(folder, share, seed, out)
    with TemporaryDirectory() as empty:
        cache = None if args.warm else Path(empty)
        cost = measure(command(method, labels, folder / 'images', out), cache)
    return Quality.of(out, folder / 'train_full.json'), cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, metavar='DATA')
    parser.add_argument('out', type=Path, metavar='OUT', help='an empty folder, for the runs')
    parser.add_argument('--sets', nargs='+', default=['pears', 'nuclei', 'blood'])
    parser.add_argument('--methods', nargs='+', choices=METHODS, default=list(METHODS))
    parser.add_argument('--shares', type=int, nargs='+', default=[5], help='drawn, in percent')
    parser.add_argument('--seeds', type=int, nargs='+', default=[0, 1, 2], help='of the draws')
    parser.add_argument('--jobs', type=int, default=1, help='runs at once, which share the cores')
    parser.add_argument('--warm', action='store_true', help='reuse cached features')
    args = parser.parse_args()

    share_cores(args.jobs)
    groups = list(product(args.sets, args.shares, args.methods))
    print_heading('Set', 'Drawn', 'Method', 'Draw', *HEADINGS, 'Seconds', 'GB')
    with ThreadPoolExecutor(args.jobs) as pool:
        jobs = {g: [pool.submit(run, args, *g, seed) for seed in args.seeds] for g in groups}
        for (name, share, method), pending in jobs.items():
            runs = [job.result() for job in pending]
            rows = dict(zip(args.seeds, runs, strict=True))
            if len(runs) > 1:
                qualities, costs = (np.mean(column, axis=0) for column in zip(*runs, strict=True))
                rows['mean'] = Quality(*qualities), Cost(*costs)
            for draw, (quality, cost) in rows.items():
                spent = f'{cost.seconds:.0f}', f'{cost.gigabytes:.1f}'
                print_row(name, f'{share}%', method, draw, *quality.cells, *spent)


if __name__ == '__main__':
    main()
