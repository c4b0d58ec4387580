"""Run `mmcompletr train` on completed labels, on full ones, and on whole images of the same cost.

Each set is a folder in DATA with images/, train_full.json, test.json and the drawn boxes. The runs
in RUNS/SET_DRAW_seedN are made if they are missing, and are never changed.
"""

import argparse
import json
import resource
import shutil
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from person import SECONDS_TO_ANSWER, SECONDS_TO_DRAW, Person
from quality import print_heading, print_row
from runs import MMCOMPLETR, complete, measure

from mmcompletr import formats
from mmcompletr.apis import Completer, Session
from mmcompletr.formats.images import load_image
from mmcompletr.formats.loading import load_labels

SETS = ('pears', 'nuclei', 'blood')
DRAWS = {'easy': 'drawn_easy', '5pct': 'train_5pct'}
ANSWERS, BATCH = 300, 25
TIMED_IMAGES = 5


class Trial:
    """One set and seed. Each way to get labels gives their file."""

    def __init__(self, data: Path, runs: Path, out: Path, draw: str, seed: int) -> None:
        self.data, self.images, self.seed = data, data / 'images', seed
        self.drawn = data / f'{DRAWS[draw]}_seed{seed}.json'
        self.run = runs / f'{data.name}_{draw}_seed{seed}' / 'mmcompletr'
        self.out = out / f'{data.name}_{draw}_seed{seed}'
        self.out.mkdir(parents=True, exist_ok=True)

    def full(self) -> Path:
        return self.data / 'train_full.json'

    def completed(self) -> Path:
        if not (self.run / 'completed.json').exists():
            complete(self.drawn, self.images, self.run, '--seed', self.seed)
        shutil.rmtree(answered := self.out / 'answered', ignore_errors=True)
        person = Person(formats.read(self.full()), formats.read(self.drawn).boxes)
        with Session(shutil.copytree(self.run, answered), images=self.images) as session:
            for _ in range(ANSWERS // BATCH):
                for question in session.ask(BATCH):
                    session.answer(question, person.answer(question))
        return answered / 'completed.json'

    def whole_images(self) -> Path:
        """Random images, up to the number whose modelled time is nearest to that of `completed`."""
        budget = len(formats.read(self.drawn).boxes) + ANSWERS * SECONDS_TO_ANSWER / SECONDS_TO_DRAW
        truth = formats.read(self.full())
        order = np.random.default_rng(self.seed).permutation(len(truth.images))
        spent = np.bincount(truth.boxes.image, minlength=len(order))[order].cumsum()
        chosen = order[: np.abs(spent - budget).argmin() + 1]
        labels = truth.select_images(np.isin(np.arange(len(order)), chosen))
        images = tuple(replace(image, complete=True) for image in labels.images)
        formats.write(labels.replace(images=images), path := self.out / 'whole-images.json')
        return path

    def train(self, row: str) -> list[str]:
        """The cells of a row. The test images are only scored on, after the last step."""
        labels = ROWS[row](self)
        shutil.rmtree(out := self.out / row, ignore_errors=True)
        options = '--val', self.data / 'test.json', '--seed', self.seed, '--out', out
        before = _cpu_seconds_of_children()
        cost = measure((*MMCOMPLETR, 'train', labels, '--images', self.images, *options))
        scores = json.loads((out / 'validation.json').read_text())['detector']
        given = formats.read(labels)
        return [
            *(f'{len(part):,}' for part in (given.images, given.boxes)),
            *(f'{100 * scores[name]:.1f}' for name in ('ap50', 'ap')),
            *(f'{scores[name]:.2f}' for name in ('precision', 'recall')),
            f'{_cpu_seconds_of_children() - before:.0f}',
            f'{cost.seconds:.0f}',
        ]

    def speed(self) -> list[str]:
        """CPU seconds for a test image, with both models loaded and warm."""
        import torch
        from peer_owl_vit import MODEL, propose
        from transformers import OwlViTForObjectDetection, OwlViTImageProcessor

        test = load_labels(self.data / 'test.json', self.images)
        paths = [image.path for image in test.images if image.path]
        owl_vit = OwlViTForObjectDetection.from_pretrained(MODEL)
        processor = OwlViTImageProcessor.from_pretrained(MODEL)
        ours = _cpu_seconds_each(Completer(self.out / 'completed', device='cpu'), paths)
        with torch.inference_mode():  # it scales every image to one size, so a few suffice
            theirs = _cpu_seconds_each(
                lambda path: propose(owl_vit, processor, load_image(path)), paths[:TIMED_IMAGES]
            )
        return [f'{ours:.2f}', f'{theirs:.2f}', f'{theirs / ours:.1f}']


ROWS = {'completed': Trial.completed, 'whole-images': Trial.whole_images, 'full': Trial.full}


def _cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cpu_seconds_each(detect: Callable[[Path], Any], paths: list[Path]) -> float:
    detect(paths[0])
    started = time.process_time()
    for path in paths:
        detect(path)
    return (time.process_time() - started) / len(paths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, metavar='DATA')
    parser.add_argument('runs', type=Path, metavar='RUNS')
    parser.add_argument('--sets', nargs='+', default=SETS)
    parser.add_argument('--draw', choices=DRAWS, default='easy')
    parser.add_argument('--seeds', nargs='+', type=int, default=(0, 1))
    parser.add_argument('--rows', nargs='+', choices=ROWS, default=ROWS)
    parser.add_argument('--out', type=Path, default=Path('work_dirs/detectors'))
    args = parser.parse_args()

    trials = [
        Trial(args.data / name, args.runs, args.out, args.draw, seed)
        for seed in args.seeds
        for name in args.sets
    ]
    scores = 'AP50', 'AP', 'Precision', 'Recall'
    print_heading('Set', 'Seed', 'Labels', 'Images', 'Boxes', *scores, 'CPU seconds', 'Seconds')
    for trial in trials:
        for row in args.rows:
            print_row(trial.data.name, trial.seed, row, *trial.train(row))
    if 'completed' in args.rows:
        print()
        print_heading('CPU seconds an image', 'The detector', 'OWL-ViT', 'Ratio')
        for trial in trials[: len(args.sets)]:
            print_row(trial.data.name, *trial.speed())


if __name__ == '__main__':
    main()
