"""Time `complete` from an empty cache, alone and beside a busy process, and `predict` and OWL-ViT.

Every figure is for a whole process on all cores. Run it on an idle machine.
"""

import argparse
import sys
from pathlib import Path

from quality import print_heading, print_row
from runs import MMCOMPLETR, Cost, command, complete, measure, start

BUSY = sys.executable, '-c', 'while True: pass'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('labels', type=Path, help='partial labels, beside images/')
    parser.add_argument('out', type=Path, help='an empty folder')
    args = parser.parse_args()
    labels, images, out = args.labels, args.labels.with_name('images'), args.out

    def report(job: str, cost: Cost) -> None:
        print_row(job, f'{cost.seconds:.0f}', f'{cost.gigabytes:.1f}')

    def from_an_empty_cache(name: str) -> Cost:
        return complete(labels, images, out / name, cache=out / f'{name}-cache')

    print_heading('Job', 'Seconds', 'GB')
    report('complete', from_an_empty_cache('alone'))
    with start(BUSY) as busy:
        try:
            report('complete, beside a busy process', from_an_empty_cache('crowded'))
        finally:
            busy.kill()
    predict = *MMCOMPLETR, 'predict', out / 'alone', '--images', images, '--out', out / 'new'
    report('predict', measure(predict))
    report('OWL-ViT', measure(command('owl-vit', labels, images, out / 'owl-vit')))


if __name__ == '__main__':
    main()
