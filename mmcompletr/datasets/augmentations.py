"""Which augmentations the labels show to be safe.

A mirror ruins "left" against "right", and a shift of colour "ripe" against "half ripe". Both show
in a linear classifier on crops of the boxes, which takes seconds where a detector takes minutes.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from mmdet.registry import TRANSFORMS
from PIL import Image as Picture
from skimage.feature import hog

from ..annotations import Annotations, Boxes
from ..formats.images import load_image
from ..labeling.training_labels import chances

MIRRORING, RECOLOURING = 'mirroring', 'recolouring'
_KINDS = dict(
    RandomFlip=MIRRORING, YOLOXHSVRandomAug=RECOLOURING, PhotoMetricDistortion=RECOLOURING
)
_BOXES_PER_CLASS, _COPIES, _FOLDS = 60, 4, 5
# In pixels: a crop's side, and the part of it that the box fills. A class may depend on the rest.
_CROP, _BOX = 64, 32
# Training goes without an augmentation under which this share of a class's boxes is lost.
_MOST_LOST = 0.1
# A class faces one way if so many boxes share this much of what a mirror changes. Light from one
# side makes them share less.
_LEAST_TO_FACE, _FACING = 10, 0.7


class Unsafe(NamedTuple):
    """A step of a pipeline, its kind, and the names of the classes that it would blur."""

    step: dict
    kind: str
    classes: list[str]


def unsafe_steps(pipeline: Sequence[dict], labels: Annotations) -> Iterator[Unsafe]:
    if not (steps := [step for step in pipeline if step['type'] in _KINDS]):
        return
    boxes = _examples(labels.boxes)
    crops = list(_crops(labels, boxes))
    plain = np.array([_describe(crop) for crop in crops])
    # Objects of one photo share its light, so they stay in one fold if there are photos enough.
    photos = np.unique(boxes.image, return_inverse=True)[1]
    folds = (photos if photos.max() >= _FOLDS - 1 else np.arange(len(boxes))) % _FOLDS
    right = _recognised(plain[None], boxes.label, folds)
    for step in steps:
        if (kind := _KINDS[step['type']]) == MIRRORING:
            copies = np.array([plain, *_augmented(crops, dict(step, prob=1.0), 1)])
            facing = _facing(plain - copies[1], boxes.label)
        else:
            copies, facing = _augmented(crops, step, _COPIES), np.array(False)
        change = _recognised(copies, boxes.label, folds).astype(int) - right
        lost, changed = (np.bincount(boxes.label, each) for each in (-change, np.abs(change)))
        # Chance alone would move that number by about the root of all changes.
        blurred = lost > np.maximum(_MOST_LOST * np.bincount(boxes.label), 2.5 * np.sqrt(changed))
        if names := [labels.class_names[label] for label in np.flatnonzero(blurred | facing)]:
            yield Unsafe(step, kind, names)


def _examples(boxes: Boxes) -> Boxes:
    """The surest of each class, in the order of their images."""
    boxes = boxes[~boxes.crowd]
    boxes = boxes[np.lexsort((np.random.default_rng(0).random(len(boxes)), -chances(boxes)))]
    rows = [np.flatnonzero(boxes.label == each)[:_BOXES_PER_CLASS] for each in set(boxes.label)]
    boxes = boxes[np.concatenate(rows)]
    return boxes[np.argsort(boxes.image, kind='stable')]


def _crops(labels: Annotations, boxes: Boxes) -> Iterator[np.ndarray]:
    """In MMDetection's BGR."""
    for image, rows in boxes.rows_by_image().items():
        path = labels.images[image].path
        assert path
        picture = Picture.fromarray(load_image(path))
        margins = np.tile(boxes.xywh[rows, 2:], 2) * (_CROP / _BOX - 1) / 2 * (-1, -1, 1, 1)
        for start, end in (boxes.xyxy[rows] + margins).reshape(-1, 2, 2):
            crop = picture.crop((*np.floor(start), *np.ceil(end))).resize((_CROP, _CROP))
            yield np.array(crop)[..., ::-1]


def _augmented(crops: list[np.ndarray], step: dict, copies: int) -> np.ndarray:
    """Copies x crops x descriptions. They are the same each time, so that a training can resume."""
    transform, state = TRANSFORMS.build(step), np.random.get_state()
    np.random.seed(0)
    augmented = [[transform(dict(img=c.copy()))['img'] for c in crops] for _ in range(copies)]
    np.random.set_state(state)
    return np.array([[_describe(crop) for crop in copy] for copy in augmented])


def _describe(crop: np.ndarray) -> np.ndarray:
    """Colours and edges on a grid of 4 x 4 cells, in the box and in the whole crop."""
    margin, core = (_CROP - _BOX) // 2, slice((_CROP - _BOX // 4) // 2, (_CROP + _BOX // 4) // 2)
    # The hue at the box's centre weighs as much as a grid, or shapes would hide a slight one.
    colour = crop[core, core].mean(axis=(0, 1))
    parts = [(colour - colour.mean()) / (colour.std() + 8) * 8]
    for view in (crop[margin:-margin, margin:-margin] / 255, crop / 255):
        cell = len(view) // 4
        parts.append(view.reshape(4, cell, 4, cell, 3).mean(axis=(1, 3)).ravel() * 4)
        parts.append(hog(view.mean(axis=2), 8, (cell, cell), (4, 4)))
    return np.concatenate(parts)


def _recognised(copies: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """For one copy of each crop: whether a ridge classifier of the other folds names it rightly."""
    copies = np.insert(copies - copies.mean(axis=(0, 1)), 0, 1, axis=2)
    rows, targets = np.arange(len(labels)), np.eye(labels.max() + 1)[labels]
    asked, named = copies[rows % len(copies), rows], np.empty_like(labels)
    for held in folds == np.unique(folds)[:, None]:
        x, y = np.concatenate(copies[:, ~held]), np.tile(targets[~held], (len(copies), 1))
        weights = np.linalg.solve(x.T @ x + len(copies) * np.eye(x.shape[1]), x.T @ y)
        named[held] = (asked[held] @ weights).argmax(axis=1)
    return named == labels


def _facing(differences: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each class, whether its crops all differ from their mirror images in the same way.

    Those images then show something that nobody labelled, such as the arrows that point right.
    """
    facing = np.zeros(labels.max() + 1, bool)
    for label in np.unique(labels):
        own = differences[labels == label]
        # The share of the differences' energy that they have in common.
        shared = np.square(own.sum(axis=0)).sum() / (len(own) * np.square(own).sum() + 1e-9)
        facing[label] = len(own) >= _LEAST_TO_FACE and shared > _FACING
    return facing
