"""Run `mmcompletr train` on completed labels, and on what else the same work or more would buy.

Each set is a folder in DATA with images/, train_full.json and the drawn boxes. It is scored on its
test.json, or else on every fourth photo, which is then kept from everything else. The row `run` is
the model that `complete` made, on the same photos. Whatever OUT already holds is not made again.
"""

import argparse
import resource
import shutil
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from person import SECONDS_TO_ANSWER, SECONDS_TO_DRAW, Person
from quality import print_heading, print_row
from runs import MMCOMPLETR, complete, measure

from mmcompletr import formats
from mmcompletr.apis import Completer, Session
from mmcompletr.evaluation import score
from mmcompletr.formats.images import load_image
from mmcompletr.formats.loading import load_labels

SETS = ('pears', 'nuclei', 'blood')
DRAWS = {'easy': 'drawn_easy', 'random': 'drawn_random', '1pct': 'train_1pct', '5pct': 'train_5pct'}
BATCH = 25
TIMED_IMAGES = 5


class Trial:
    """One set, draw and seed. Each way to get labels gives their file."""

    def __init__(self, name: str, draw: str, seed: int, args: argparse.Namespace) -> None:
        self.name, self.draw, self.seed, self.args = name, draw, seed, args
        data, self.out = args.data / name, args.out / f'{name}_{draw}_seed{seed}'
        self.out.mkdir(parents=True, exist_ok=True)
        self.images, self.test = data / 'images', data / 'test.json'
        self._drawn, self._full = data / f'{DRAWS[draw]}_seed{seed}.json', data / 'train_full.json'
        if not self.test.exists():
            names = sorted(image.file_name for image in formats.read(self._full).images)
            self.test = self._part(self._full, names[::4], 'test')
            others = set(names) - set(names[::4])
            self._drawn = self._part(self._drawn, others, 'drawn')
            self._full = self._part(self._full, others, 'full')

    def drawn(self) -> Path:
        return self._drawn

    def full(self) -> Path:
        return self._full

    def completed(self) -> Path:
        run, answered = self.out / 'run', self.out / f'run-{self.args.answers}-answers'
        if not (run / 'completed.json').exists():
            options = _option('--config', self.args.complete_config)
            complete(self._drawn, self.images, run, '--seed', self.seed, *options)
        if self.args.answers and not answered.exists():
            shutil.rmtree(draft := self.out / 'answering', ignore_errors=True)
            person = Person(formats.read(self._full), formats.read(self._drawn).boxes)
            with Session(shutil.copytree(run, draft), images=self.images) as session:
                for done in range(0, self.args.answers, BATCH):
                    for question in session.ask(min(BATCH, self.args.answers - done)):
                        session.answer(question, person.answer(question))
            draft.rename(answered)
        return (answered if self.args.answers else run) / 'completed.json'

    def whole_images(self) -> Path:
        """Random images, up to the number whose modelled time is nearest to that of `completed`."""
        answering = self.args.answers * SECONDS_TO_ANSWER / SECONDS_TO_DRAW
        budget, truth = len(formats.read(self._drawn).boxes) + answering, formats.read(self._full)
        order = np.random.default_rng(self.seed).permutation(len(truth.images))
        spent = np.bincount(truth.boxes.image, minlength=len(order))[order].cumsum()
        chosen = order[: np.abs(spent - budget).argmin() + 1]
        labels = truth.select_images(np.isin(np.arange(len(order)), chosen))
        images = tuple(replace(image, complete=True) for image in labels.images)
        formats.write(labels.replace(images=images), path := self.out / 'whole-images.json')
        return path

    def row(self, row: str) -> list[str]:
        """Its cells. The test images are only scored on, after the last step."""
        labels = ROWS[row](self)
        # Full labels do not depend on the draw.
        home = self.args.out / f'{self.name}_seed{self.seed}' if row == 'full' else self.out
        model, seconds = labels.parent, '-'
        if row != 'run':
            model = home / (row if row in ('full', 'drawn') else f'{row}-{self.args.answers}')
        if not (model / 'model.safetensors').exists():
            options = (
                '--val',
                self.test,
                '--seed',
                self.seed,
                *_option('--config', self.args.config),
            )
            before = _cpu_seconds_of_children()
            measure(
                (*MMCOMPLETR, 'train', labels, '--images', self.images, '--out', model, *options)
            )
            seconds = f'{_cpu_seconds_of_children() - before:.0f}'
        truth, completer = load_labels(self.test, self.images), Completer(model)
        boxes = completer.candidates([str(image.path) for image in truth.images]).bare
        found = truth.replace(categories=completer.categories, boxes=boxes)
        ranking = score(found, truth)
        kept = score(found.replace(boxes=boxes[completer.thresholds.accepts(boxes)]), truth)
        given = formats.read(labels)
        return [
            *(f'{len(part):,}' for part in (given.images, given.boxes)),
            *(f'{100 * figure:.1f}' for figure in (ranking.ap50, ranking.ap)),
            *(f'{figure:.3f}' for figure in (kept.f1, kept.precision, kept.recall)),
            seconds,
        ]

    def _part(self, file: Path, names: Collection[str], name: str) -> Path:
        labels = formats.read(file)
        chosen = np.array([image.file_name in names for image in labels.images])
        formats.write(labels.select_images(chosen), path := self.out / f'{name}.json')
        return path

    def speed(self) -> list[str]:
        """CPU seconds for a test image, with both models loaded and warm."""
        import torch
        from peer_owl_vit import MODEL, propose
        from transformers import OwlViTForObjectDetection, OwlViTImageProcessor

        test = load_labels(self.test, self.images)
        paths = [image.path for image in test.images if image.path]
        owl_vit = OwlViTForObjectDetection.from_pretrained(MODEL)
        processor = OwlViTImageProcessor.from_pretrained(MODEL)
        ours = _cpu_seconds_each(
            Completer(self.out / f'completed-{self.args.answers}', device='cpu'), paths
        )
        with torch.inference_mode():  # it scales every image to one size, so a few suffice
            theirs = _cpu_seconds_each(
                lambda path: propose(owl_vit, processor, load_image(path)), paths[:TIMED_IMAGES]
            )
        return [f'{ours:.2f}', f'{theirs:.2f}', f'{theirs / ours:.1f}']


ROWS = {
    'run': Trial.completed,
    'completed': Trial.completed,
    'drawn': Trial.drawn,
    'whole-images': Trial.whole_images,
    'full': Trial.full,
}


def _option(flag: str, value: object) -> tuple:
    return (flag, value) if value else ()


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
    parser.add_argument('out', type=Path, metavar='OUT')
    parser.add_argument('--sets', nargs='+', default=SETS)
    parser.add_argument('--draws', nargs='+', choices=DRAWS, default=('easy',))
    parser.add_argument('--seeds', nargs='+', type=int, default=(0,))
    parser.add_argument('--rows', nargs='+', choices=ROWS, default=ROWS)
    parser.add_argument('--answers', type=int, default=0, help='by a simulated person')
    parser.add_argument('--config', type=Path, help='for `train`')
    parser.add_argument('--complete-config', type=Path, help='for `complete`')
    parser.add_argument('--speed', action='store_true', help='also time it beside OWL-ViT')
    args = parser.parse_args()

    trials = [Trial(*each, args) for each in product(args.sets, args.draws, args.seeds)]
    scores = 'AP50', 'AP', 'F1', 'Precision', 'Recall'
    print_heading('Set', 'Draw', 'Seed', 'Labels', 'Images', 'Boxes', *scores, 'CPU seconds')
    for trial, row in product(trials, args.rows):
        print_row(trial.name, trial.draw, trial.seed, row, *trial.row(row))
    if args.speed:
        print()
        print_heading('CPU seconds an image', 'The detector', 'OWL-ViT', 'Ratio')
        for trial in {trial.name: trial for trial in trials}.values():
            print_row(trial.name, *trial.speed())


if __name__ == '__main__':
    main()
