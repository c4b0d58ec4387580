"""Run `mmcompletr complete` with its defaults beside its peers: quality, time and peak memory.

Each set is a folder in DATA with images/ and train_full.json. The drawn boxes are those in its
drawn_{HABIT}_seed{SEED}.json or train_{SHARE}pct_seed{SEED}.json, which is sampled if absent.
A set's first run starts from an empty cache, and only such a cold run's time is given. Runs that
OUT already holds are not repeated. Each set is judged by a decoder that has not seen it, which is
pre-trained first, on the other sets in DATA.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
from folds import SETS, held_out, inheriting
from quality import HEADINGS, Quality, print_heading, print_row
from runs import METHODS, Command, Cost, command, measure, share_cores

from mmcompletr import formats
from mmcompletr.annotations.sampling import sample
from mmcompletr.evaluation import score


def drawn_labels(folder: Path, drawn: str, seed: int, out: Path) -> Path:
    """``drawn`` is a habit, or a share such as '5pct'."""
    if not drawn.endswith('pct'):
        return folder / f'drawn_{drawn}_seed{seed}.json'
    labels = folder / f'train_{drawn}_seed{seed}.json'
    if not labels.exists():
        full, share = formats.read(folder / 'train_full.json'), int(drawn.removesuffix('pct'))
        formats.write(sample(full, share / 100, seed=seed), labels := out / labels.name)
    return labels


def run(method: str, job: Command, out: Path, cache: Path | None) -> Cost | None:
    """The cost is None if the run could reuse features."""
    record = out.with_suffix('.json')
    if not record.exists():
        cold = method != 'mmcompletr' or (cache is not None and not cache.exists())
        cost = measure(job, cache)
        record.write_text(json.dumps(cost if cold else None))
    saved = json.loads(record.read_text())
    return saved and Cost(*saved)


def rows_of(args: argparse.Namespace, name: str) -> list[tuple]:
    folder, rows = args.data / name, []
    truth, cache = folder / 'train_full.json', None if args.warm else args.out / 'caches' / name
    draws = [*args.habits, *(f'{share}pct' for share in args.shares)] or ['random', 'easy']
    for drawn, method in product(draws, args.methods):
        figures = []
        for seed in args.seeds:
            out = args.out / f'{name}_{drawn}_seed{seed}'
            labels = drawn_labels(folder, drawn, seed, out)
            options = ('--config', args.out / f'{name}.py') * (method == 'mmcompletr')
            job = command(method, labels, folder / 'images', out / method, *options)
            cost = run(method, job, out / method, cache)
            alone = score(formats.read(labels), formats.read(truth)).f1
            figures.append((alone, *Quality.of(out / method, truth)))
            spent = (f'{cost.seconds:.0f}', f'{cost.gigabytes:.1f}') if cost else ('-', '-')
            rows.append((name, drawn, method, seed, *formatted(figures[-1]), *spent))
        if len(figures) > 1:
            rows.append(
                (name, drawn, method, 'mean', *formatted(np.mean(figures, axis=0)), '-', '-')
            )
    return rows


def formatted(figures: tuple[float, ...]) -> list[str]:
    return [f'{figures[0]:.3f}', *Quality(*figures[1:]).cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, metavar='DATA')
    parser.add_argument('out', type=Path, metavar='OUT', help='a folder for the runs')
    parser.add_argument('--sets', nargs='+', default=SETS)
    parser.add_argument('--methods', nargs='+', choices=METHODS, default=['mmcompletr', 'owl-vit'])
    parser.add_argument('--habits', nargs='+', default=[], help='(default: random and easy)')
    parser.add_argument('--shares', type=int, nargs='+', default=[], help='drawn, in percent')
    parser.add_argument('--seeds', type=int, nargs='+', default=[0, 1], help='of the draws')
    parser.add_argument('--jobs', type=int, default=1, help='sets at once, which share the cores')
    parser.add_argument('--warm', action='store_true', help="use the user's cache of features")
    args = parser.parse_args()

    for name in args.sets:
        model = dict(decoder=held_out(name, args.data, args.out / 'decoders'))
        inheriting('completr/default', args.out / f'{name}.py', dict(model=model))
    share_cores(args.jobs)
    print_heading('Set', 'Drawn', 'Method', 'Seed', 'F1 as drawn', *HEADINGS, 'Seconds', 'GB')
    with ThreadPoolExecutor(args.jobs) as pool:
        for rows in pool.map(lambda name: rows_of(args, name), args.sets):
            for row in rows:
                print_row(*row)


if __name__ == '__main__':
    main()
