"""Time `check` and `convert` on a generated COCO file, and the start of the commands.

Usage: python tools/benchmarks/formats.py SCRATCH_DIR [--boxes N]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from mmcompletr.formats import FORMATS

BOXES_PER_IMAGE = 50
CLASSES = 80


def generate(path: Path, boxes: int) -> None:
    rng = np.random.default_rng(0)
    images = [
        {'id': i, 'file_name': f'{i:07}.jpg', 'width': 1280, 'height': 960}
        for i in range(1, boxes // BOXES_PER_IMAGE + 2)
    ]
    categories = [{'id': i, 'name': f'class {i}'} for i in range(1, CLASSES + 1)]
    # Written box by box, as a child process starts with this one's peak memory.
    with path.open('w') as file:
        file.write(json.dumps({'images': images, 'categories': categories})[:-1])
        file.write(', "annotations": [')
        for i, row in enumerate(rng.uniform(1, (1000, 700, 200, 200), (boxes, 4)).round(2)):
            entry = {
                'id': i + 1,
                'image_id': i // BOXES_PER_IMAGE + 1,
                'category_id': i % CLASSES + 1,
                'bbox': row.tolist(),
                'area': round(row[2] * row[3], 2),
                'iscrowd': 0,
            }
            file.write((', ' if i else '') + json.dumps(entry))
        file.write(']}')


def measure(title: str, *arguments: str | Path) -> None:
    start = time.perf_counter()
    command = [sys.executable, '-m', 'mmcompletr', *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f'Failed: {" ".join(command)}')
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    print(f'{title:28} {wall:6.2f} s {cpu:6.2f} s CPU {usage.ru_maxrss * 1024 / 1e9:5.2f} GB')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('scratch', type=Path, help='a folder for the generated files')
    parser.add_argument('--boxes', type=int, default=1_000_000)
    parser.add_argument('--to', nargs='+', choices=FORMATS, default=list(FORMATS))
    args = parser.parse_args()
    args.scratch.mkdir(parents=True, exist_ok=True)
    small, large = args.scratch / 'small.json', args.scratch / 'large.json'
    generate(small, 10)
    measure('--help', '--help')
    measure('check, 10 boxes', 'check', small)
    generate(large, args.boxes)
    measure('check', 'check', large)
    for to in args.to:
        measure(f'convert --to {to}', 'convert', large, '--to', to, '--out', args.scratch / to)


if __name__ == '__main__':
    main()
