"""Checks that hold whatever format the labels came in."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from boltons.iterutils import bucketize

from .dataset import Annotations
from .problems import Problem, counted

# Exports round their coordinates, so a box on the border may cross it by this many pixels.
ROUNDING = 0.5
# No image is this many pixels wide, and areas stay far from overflowing.
MAX_COORDINATE = 1e9


def check_boxes(labels: Annotations, places: Sequence[str]) -> Iterator[Problem]:
    """The problem of each box that has one. ``places`` says where each stands in its file."""
    boxes = labels.boxes
    finite = (np.abs(boxes.xywh) < MAX_COORDINATE).all(1)
    xywh = np.where(finite[:, None], boxes.xywh, 0)
    start, sides, end = xywh[:, :2], xywh[:, 2:], xywh[:, :2] + xywh[:, 2:]
    sizes = np.reshape([image.size or (np.inf, np.inf) for image in labels.images], (-1, 2))
    size = sizes[boxes.image]
    faults = [  # the first that applies is told
        ('a coordinate is not finite, or far too large', True, ~finite),
        ('the score is not finite', True, ~np.isfinite(boxes.score)),
        ('the box is empty', False, (sides == 0).any(1)),
        ('the box lies wholly outside its image', True, ((start >= size) | (end <= 0)).any(1)),
        (
            'the box reaches outside its image',
            False,
            ((start < -ROUNDING) | (end > size + ROUNDING)).any(1),
        ),
    ]
    untold = np.ones(len(boxes), bool)
    for cause, fatal, applies in faults:
        for row in np.flatnonzero(applies & untold):
            image = labels.images[boxes.image[row]]
            numbers = ', '.join(f'{value:g}' for value in boxes.xywh[row])
            frame = f', {image.width} x {image.height}' if image.size else ''
            detail = f'x, y, width, height {numbers} in {image.file_name}{frame}'
            yield Problem(places[row], f'{cause} ({detail})', fatal)
        untold &= ~applies
    if (xywh % 1).any() and (xywh <= 1).all():
        yield Problem(places[0], 'no coordinate is above 1: boxes must be in pixels, not fractions')


def as_it_looks(name: str) -> str:
    letters = unicodedata.normalize('NFKC', name).casefold().rstrip('. ')
    return ''.join(letter for letter in letters if letter.isprintable() and letter != ' ')


def check_classes(labels: Annotations, place: str) -> Iterator[Problem]:
    """The names of classes, and of annotators, that look like one another."""
    for kind, listed in (('classes', labels.class_names), ('annotators', labels.annotators)):
        for names in bucketize(listed, as_it_looks).values():
            if len(names) > 1:
                cause = f'{kind} look alike, but are spelled differently and are kept apart'
                yield Problem(place, f'{cause} ({", ".join(map(repr, names))})', fatal=False)


def with_extents_for_sizes(labels: Annotations) -> Annotations:
    """Give each image of unknown size the extent of its boxes."""
    unknown = sum(image.size is None for image in labels.images)
    if not unknown:
        return labels
    extents = np.ones((len(labels.images), 2), int)
    np.maximum.at(extents, labels.boxes.image, np.ceil(labels.boxes.xyxy[:, 2:]).astype(int))
    images = tuple(
        image if image.size else replace(image, width=width, height=height, size_is_extent=True)
        for image, (width, height) in zip(labels.images, extents.tolist(), strict=True)
    )
    return labels.replace(images=images).noting(
        f'The size of {counted(unknown, "image")} is unknown, so the extent of the boxes stands '
        'in. Give --images for the real sizes.'
    )
