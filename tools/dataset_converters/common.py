"""What the converters share: their arguments, choosing images and classes, and writing the set."""

import argparse
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from tqdm.contrib.concurrent import thread_map

from mmcompletr import formats
from mmcompletr.annotations import NO_ANNOTATOR, Annotations, Category, Image, InputError
from mmcompletr.annotations.problems import counted
from mmcompletr.cli.options import print_notes
from mmcompletr.runs.folder import RunFolder


def parser_for(description: str | None, holds: str, name: str | None) -> argparse.ArgumentParser:
    """Takes the set as it is published, and where to write it: by default, ``data/<name>``."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument('source', type=Path, metavar='SRC', help=f'holds {holds}')
    default = name and f'data/{name}'
    parser.add_argument(
        '--out', type=Path, default=default, help=f'(default: {default or "data/SUBSET"})'
    )
    return parser


def whole_number(text: str) -> int:
    if (value := int(text)) < 0:
        raise argparse.ArgumentTypeError('must not be negative')
    return value


def locate(source: Path, places: Sequence[str], url: str) -> Path:
    """The first of the places in which a set's archives may have left one of its parts."""
    for place in places:
        if (source / place).exists():
            return source / place
    raise InputError(f'{source} has no {places[0]}. Get the set from {url} and unpack it there.')


def split_at_random(
    labels: Annotations, train_share: float, seed: int
) -> tuple[Annotations, Annotations]:
    ranks = np.random.default_rng(seed).permutation(len(labels.images))
    train = ranks < round(train_share * len(ranks))
    return labels.select_images(train), labels.select_images(~train)


def objects_by_image(labels: Annotations) -> np.ndarray:
    return np.bincount(labels.boxes.image[~labels.boxes.crowd], minlength=len(labels.images))


def require_classes(labels: Annotations, names: Collection[str]) -> None:
    if unknown := [name for name in names if name not in labels.class_names]:
        raise InputError(f'{labels.sources[0]} has no class {", ".join(map(repr, unknown))}.')


def with_classes(labels: Annotations, names: Sequence[str]) -> Annotations:
    """Exactly these classes, in this order, with the ids that the set gives them."""
    names = list(dict.fromkeys(names))
    categories = {category.name: category for category in labels.categories}
    if not categories.keys() >= set(names):
        categories = {name: Category(id, name) for id, name in enumerate(names, 1)}
    index = np.array([names.index(n) if n in names else -1 for n in labels.class_names], int)
    boxes = labels.boxes.replace(label=index[labels.boxes.label])
    # Someone who drew only other classes has still seen the image.
    others = boxes[(boxes.label < 0) & (boxes.annotator != NO_ANNOTATOR)]
    labels = labels.replace(
        categories=tuple(categories[name] for name in names),
        boxes=boxes[boxes.label >= 0],
        views=labels.views.union(
            zip(others.image.tolist(), others.annotator.tolist(), strict=True)
        ),
    )
    if left_out := len(boxes) - len(labels.boxes):
        return labels.noting(f'Left out {counted(left_out, "box")} of other classes.')
    return labels


def link(image: Image, target: Path) -> None:
    assert image.path
    target.symlink_to(image.path.resolve())


def write_dataset(
    out: Path, train: Annotations, test: Annotations, place: Callable[[Image, Path], None] = link
) -> None:
    """Write ``train.json``, ``test.json`` and ``images/``, where ``place`` puts each image."""
    splits = {out / 'train.json': _flattened(train), out / 'test.json': _flattened(test)}
    for path, split in splits.items():
        if not objects_by_image(split).any():
            raise InputError(f'No box is left for {path}.')
    images = [image for split in splits.values() for image in split.images]
    _check_files(images)
    folder, inputs = out / 'images', [*train.input_files, *test.input_files]
    RunFolder(out).claim(Path(sys.argv[0]).name, [*splits, folder], inputs)

    folder.mkdir(exist_ok=True)
    for earlier in filter(Path.is_symlink, folder.iterdir()):
        earlier.unlink()
    thread_map(lambda image: place(image, folder / image.file_name), images, disable=None)
    print_notes(train.notes + test.notes)
    for path, split in splits.items():
        formats.write(split, path)
        objects = counted(objects_by_image(split).sum(), 'object')
        classes = counted(len(split.categories), 'class')
        print(f'{counted(len(split.images), "image")} with {objects} of {classes}: {path}')


def _flattened(labels: Annotations) -> Annotations:
    images = (replace(image, file_name=Path(image.file_name).name) for image in labels.images)
    return labels.replace(images=tuple(images))


def _check_files(images: Sequence[Image]) -> None:
    if missing := [image.path for image in images if image.path and not image.path.is_file()]:
        raise InputError(f'The set lacks {counted(len(missing), "image")}, such as {missing[0]}.')
    named: dict[str, Image] = {}
    for image in images:
        if (first := named.setdefault(image.file_name, image)) is not image:
            raise InputError(f'{image.file_name} is listed twice: as {first.path}, {image.path}.')
