"""Time `mmcompletr fuse`, from file to file, on a crowd of 1,000 simulated annotators."""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Category, Image
from mmcompletr.fusion.simulation import SETTINGS, Team, simulate_crowd

SIDE, CLASSES = 1000, 10
BOXES_PER_SIGHTING = 0.88  # what this crowd draws for each object shown, false boxes included


def write_crowd(path: Path, boxes: int, objects_per_image: int, viewers: int) -> None:
    rng = np.random.default_rng(0)
    images = round(boxes / (BOXES_PER_SIGHTING * objects_per_image * viewers))
    objects = images * objects_per_image
    clean = Annotations(
        tuple(Image(i + 1, f'{i}.jpg', SIDE, SIDE) for i in range(images)),
        tuple(Category(i + 1, f'class-{i}') for i in range(CLASSES)),
        Boxes.of(
            np.c_[rng.uniform(0, SIDE - 80, (objects, 2)), rng.uniform(20, 80, (objects, 2))],
            image=np.arange(images).repeat(objects_per_image),
            label=rng.integers(CLASSES, size=objects),
        ),
    )
    teams = [Team(team.skill, team.size, viewers / 1000) for team in SETTINGS['coco-mix']]
    formats.write(simulate_crowd(clean, teams).labels, path, 'coco')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--boxes', type=int, nargs='+', default=[100_000, 1_000_000])
    parser.add_argument('--objects', type=int, default=20, help='on each image')
    parser.add_argument('--viewers', type=int, default=10, help='of each image, on average')
    args = parser.parse_args()
    for boxes in args.boxes:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, 'crowd.json')
            # Done apart, as a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_crowd, path, boxes, args.objects, args.viewers).result()
            command = [sys.executable, '-m', 'mmcompletr', 'fuse', str(path), '--out', folder]
            start = time.perf_counter()
            _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
            if status:
                sys.exit('The command failed.')
            print(
                f'{time.perf_counter() - start:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of '
                f'CPU, {usage.ru_maxrss / 1024**2:.2f} GiB\n',
                flush=True,
            )


if __name__ == '__main__':
    main()
