"""Score `mmcompletr complete` with its defaults, and take its time and peak memory.

Each set is a folder in DATA with images/, train_full.json and train_{SHARE}pct_seed{SEED}.json.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from runs import Quality, complete


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, metavar='DATA')
    parser.add_argument('out', type=Path, metavar='OUT', help='an empty folder, for the runs')
    parser.add_argument('--sets', nargs='+', default=['pears', 'nuclei', 'blood'])
    parser.add_argument('--share', type=int, default=5, help='of the boxes drawn, in percent')
    parser.add_argument('--seeds', type=int, nargs='+', default=[0, 1, 2])
    parser.add_argument('--cold', action='store_true', help='start each run from an empty cache')
    args = parser.parse_args()

    for name in args.sets:
        folder, qualities = args.data / name, []
        for seed in args.seeds:
            labels = folder / f'train_{args.share}pct_seed{seed}.json'
            run = args.out / f'{name}_{labels.stem}'
            with TemporaryDirectory() as empty:
                cost = complete(
                    labels, folder / 'images', run, cache=Path(empty) if args.cold else None
                )
            qualities.append(Quality.of(run, folder / 'train_full.json'))
            print(f'{name} seed {seed}  {qualities[-1]}  {cost}', flush=True)
        print(f'{name} mean    {Quality(*np.mean(qualities, axis=0))}', flush=True)


if __name__ == '__main__':
    main()
