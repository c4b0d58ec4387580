"""Time `complete` beside a checkout of an earlier release, and beside the OWL-ViT peer.

Each run starts from an empty cache, so ours includes converting the networks. Finished runs in OUT
are kept. The time on the clock means little unless the machine is otherwise idle.
"""

import argparse
import json
import shutil
import sys
import time
from pathlib import Path

import numpy as np
from quality import Quality, print_heading, print_row
from runs import MMCOMPLETR, Command, Cost, command, measure

from mmcompletr import formats

HEADINGS = 'Set', 'Method', 'Cores', 'Processor seconds', 'A photo', 'Seconds', 'First boxes', 'GB'
# Unlike `python -m mmcompletr`, this prefers the given checkout to one in the working folder.
IN_CHECKOUT = """
import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module('mmcompletr', run_name='__main__')
"""


def timed(job: Command, out: Path, cores: int) -> tuple[Cost, float | None]:
    """Also the seconds until the first photo's detections were there to be shown."""
    record = out.with_name(f'{out.name}.json')
    if not record.exists():
        cache, started = out.with_name(f'{out.name}-cache'), time.time()
        if out.exists() or cache.exists():
            sys.exit(f'{out} was stopped, and would not start from nothing. Delete it and {cache}.')
        cost = measure(job, cache, OMP_NUM_THREADS=str(cores), MKL_NUM_THREADS=str(cores))
        written = [path.stat().st_mtime - started for path in out.glob('training/detections/*')]
        record.write_text(json.dumps([cost, min(written, default=None)]))
        shutil.rmtree(cache, ignore_errors=True)
    cost, first = json.loads(record.read_text())
    return Cost(*cost), first


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('out', type=Path)
    parser.add_argument(
        'labels', type=Path, nargs='+', help='each beside images/ and train_full.json'
    )
    parser.add_argument('--release', type=Path, metavar='CHECKOUT', help='run this as well')
    parser.add_argument('--peer', action='store_true', help='run OWL-ViT as well')
    parser.add_argument('--cores', type=int, nargs='+', default=[1], help='for our own runs')
    args = parser.parse_args()

    print_heading(*HEADINGS, 'F1')
    costs: dict[tuple[str, int], list[Cost]] = {}
    for labels in args.labels:
        name, images = labels.parent.name, labels.with_name('images')
        methods = [('mmcompletr', cores) for cores in args.cores]
        methods += [('release', 1)] * bool(args.release) + [('owl-vit', 1)] * args.peer
        for method, cores in methods:
            out = args.out / f'{name}-{labels.stem}-{method}-{cores}'
            job = command('mmcompletr' if method == 'release' else method, labels, images, out)
            if method == 'release':
                job = sys.executable, '-c', IN_CHECKOUT, args.release, *job[len(MMCOMPLETR) :]
            cost, first = timed(job, out, cores)
            costs.setdefault((method, cores), []).append(cost)
            per_photo = cost.processor_seconds / len(formats.read(labels).images)
            print_row(
                *(name, method, cores, f'{cost.processor_seconds:.0f}', f'{per_photo:.2f}'),
                *(f'{cost.seconds:.0f}', f'{first:.0f}' if first else '-', f'{cost.gigabytes:.1f}'),
                Quality.of(out, labels.with_name('train_full.json')).cells[3],
            )

    (_, ours), *others = costs.items()
    for (method, cores), theirs in others:
        seconds, _, processor = np.exp(np.log(np.divide(theirs, ours)).mean(axis=0))
        print(
            f'{method} on {cores} core(s) takes {processor:.2f} times the processor time of the '
            f'first method, and {seconds:.2f} times the time on the clock (geometric means).'
        )


if __name__ == '__main__':
    main()
