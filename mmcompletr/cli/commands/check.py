"""List every problem with labels and their images, and count the boxes."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

import numpy as np

from ...annotations import NO_ANNOTATOR, Annotations, InputError
from ...annotations.problems import counted
from ...apis.splitting import with_validation
from ...formats.loading import check
from ..options import add_labels, choices, print_notes


def add_arguments(parser: ArgumentParser) -> None:
    add_labels(parser)


def run(args: Namespace) -> None:
    labels, problems = check(args.labels, args.images, args.format, **choices(args))
    if labels.images:
        _print_counts(labels)
    print_notes(with_validation(labels, None).notes)
    if any(image.path is None for image in labels.images) and not args.images:
        print_notes(['The image files were not checked. Give --images for that.'])
    for problem in sorted(problems, key=lambda problem: problem.fatal):
        print(f'{"error" if problem.fatal else "warning"}: {problem}', file=sys.stderr)
    errors = sum(problem.fatal for problem in problems)
    verdict = f'{counted(errors, "error")}, {counted(len(problems) - errors, "warning")}'
    if errors:
        raise InputError(f'the check found {verdict}')
    print(verdict)


def _print_counts(labels: Annotations) -> None:
    boxes = labels.boxes
    boxed = set(boxes.image.tolist())
    empty = sum(image.complete and i not in boxed for i, image in enumerate(labels.images))
    print(
        f'{counted(len(boxes), "box")} on {counted(len(labels.images), "image")}: '
        f'{len(boxed):,} with boxes, {empty:,} checked and empty, '
        f'{len(labels.images) - len(boxed) - empty:,} not yet labelled'
    )
    _print_table('class', labels.class_names, boxes.label, np.c_[boxes.image, boxes.label])
    if any(image.split for image in labels.images):
        names, split = np.unique([im.split or 'none' for im in labels.images], return_inverse=True)
        _print_table('split', names.tolist(), split[boxes.image], np.c_[range(len(split)), split])
    if labels.annotators:
        signed = boxes[boxes.annotator != NO_ANNOTATOR]
        views = np.array(list(labels.views), np.intp).reshape(-1, 2)
        seen = np.r_[np.c_[signed.image, signed.annotator], views]
        _print_table('annotator', labels.annotators, signed.annotator, seen)
    print()


def _print_table(title: str, names: Sequence[str], of_box: np.ndarray, pairs: np.ndarray) -> None:
    """Boxes and images for each name. ``pairs`` holds an image and a name's index a row."""
    boxes = np.bincount(of_box, minlength=len(names))
    images = np.bincount(np.unique(pairs, axis=0)[:, 1], minlength=len(names))
    width = max(map(len, [title, *names]))
    print(f'\n{title:{width}} {"boxes":>9} {"images":>9}')
    for name, box_count, image_count in zip(names, boxes, images, strict=True):
        print(f'{name:{width}} {box_count:9,} {image_count:9,}')
