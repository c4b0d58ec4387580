"""Kill `mmcompletr complete` while it extracts features, trains and writes, and start it again."""

import argparse
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from quality import Quality
from runs import command, complete, start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'labels', type=Path, help='partial labels, beside images/ and train_full.json'
    )
    parser.add_argument('out', type=Path, help='an empty folder')
    args = parser.parse_args()
    images, truth = args.labels.with_name('images'), args.labels.with_name('train_full.json')
    run, cache = args.out / 'run', args.out / 'cache'

    def cached() -> dict[Path, int]:
        # A file that is written again is renamed into place, and so gets another inode.
        return {path: path.stat().st_ino for path in cache.rglob('*.features.npy')}

    moments: dict[str, Callable[[], bool]] = {
        'feature extraction': lambda: len(cached()) >= 20,
        'training': lambda: any(
            time.time() > p.stat().st_mtime + 5 for p in run.rglob('epoch_1.pth')
        ),
        'writing': lambda: (run / 'completed.json').exists(),
    }
    earlier: dict[Path, int] = {}
    for name, has_come in moments.items():
        process = start(command('mmcompletr', args.labels, images, run), cache)
        while not has_come():
            if process.poll() is not None:
                sys.exit(f'The run ended before {name}.')
            time.sleep(0.05)
        process.kill()
        process.wait()
        whole = [path.name for path in run.glob('*.json') if json.loads(path.read_bytes())]
        earlier = cached() | earlier
        print(f'killed during {name}: {len(earlier)} tiles cached; whole: {whole}', flush=True)

    cost = complete(args.labels, images, run, cache=cache)
    repeated = len(earlier.items() - cached().items())
    print(f'finished in {cost}; {repeated} tiles extracted twice  {Quality.of(run, truth)}')


if __name__ == '__main__':
    main()
