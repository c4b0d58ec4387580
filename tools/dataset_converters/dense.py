"""Cutting a dense set out of COCO or LVIS, which share their images and their format."""

from argparse import ArgumentParser
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import locate, objects_by_image, whole_number, with_classes

from mmcompletr import formats
from mmcompletr.annotations import Annotations
from mmcompletr.annotations.names import as_path

COCO_URL = 'https://cocodataset.org'
# The paper calls a set dense if it averages this many boxes an image.
MIN_BOXES = 15


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--classes', nargs='+', metavar='NAME', help='the dense classes (default: the most crowded)'
    )
    parser.add_argument(
        '--min-boxes',
        type=whole_number,
        metavar='N',
        help=f'keep the images with this many boxes of those classes (default: {MIN_BOXES})',
    )


def image_folders(source: Path) -> dict[str, Path]:
    names = 'train2017', 'val2017'
    return {name: locate(source, [name, f'images/{name}'], COCO_URL) for name in names}


def read_boxes(path: Path, folders: dict[str, Path], folder: str) -> Annotations:
    """Without the outlines, which are most of the file. LVIS names each image's own folder."""
    labels = formats.read(path, format='coco')
    for extra in filter(None, labels.boxes.extra):
        extra.pop('segmentation', None)
    images = []
    for image in labels.images:
        name = as_path(image.file_name)
        home = folders.get(name.parent.name, folders[folder])
        images.append(replace(image, file_name=name.name, path=home / name.name))
    return labels.replace(images=tuple(images))


def most_crowded(labels: Annotations, candidates: Collection[str], number: int) -> list[str]:
    """The classes with the most pairs of objects that share an image: both common and dense."""
    objects = labels.boxes[~labels.boxes.crowd]
    groups, sizes = np.unique(np.c_[objects.label, objects.image], axis=0, return_counts=True)
    pairs = np.bincount(groups[:, 0], sizes * (sizes - 1) / 2, len(labels.categories))
    ranked = (labels.categories[label].name for label in np.argsort(-pairs, kind='stable'))
    return [name for name in ranked if name in candidates][:number]


def dense_scenes(labels: Annotations, classes: list[str], min_boxes: int | None) -> Annotations:
    labels = with_classes(labels, classes).noting(f'The dense classes: {", ".join(classes)}.')
    least = MIN_BOXES if min_boxes is None else min_boxes
    return labels.select_images(objects_by_image(labels) >= least)
