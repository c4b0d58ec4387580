"""Finding the images that are one photo: copies, also resized or mirrored, and augmentations."""

import re
from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
import PIL.Image
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from ..annotations import Image
from .digests import file_digest
from .images import load_reduced

_SKETCH_SIZE = (16, 16)
# In grey levels: how far resizing and JPEG move a sketch's pixels, and what it must span to count.
_TOLERANCE = 4
_MIN_CONTRAST = 32
_NEIGHBOURS = 8
# Roboflow names every augmented copy of IMG_1.jpg IMG_1_jpg.rf.<hash>.jpg.
_AUGMENTED = re.compile(r'([^/\\]+)\.rf\.\w+\.\w+$')


def photo_ids(images: Sequence[Image]) -> list[int]:
    """For each image, a number that it shares with its duplicates."""
    photos = DisjointSet(range(len(images)))
    first: dict[Hashable, int] = {}
    for i, image in enumerate(images):
        if image.path:
            photos.merge(i, first.setdefault(file_digest(image.path), i))
        if source := _AUGMENTED.search(image.file_name):
            photos.merge(i, first.setdefault(source.groups(), i))
    for pair in _look_alike({i: image.path for i, image in enumerate(images) if image.path}):
        photos.merge(*pair)
    return [photos[i] for i in range(len(images))]


def _look_alike(paths: dict[int, Path]) -> Iterator[tuple[int, int]]:
    sketches = {i: s for i, path in paths.items() if np.ptp(s := _sketch(path)) >= _MIN_CONTRAST}
    if not sketches:
        return
    index, upright = list(sketches), np.array(list(sketches.values()))
    tree = KDTree(upright.reshape(len(index), -1))
    for side, turns in product((upright, upright[:, ::-1]), range(4)):
        points = np.rot90(side, turns, axes=(1, 2)).reshape(len(index), -1)
        distances, nearest = tree.query(
            points, _NEIGHBOURS, p=np.inf, distance_upper_bound=_TOLERANCE
        )
        for row, column in np.argwhere(np.isfinite(distances)):
            yield index[row], index[nearest[row, column]]


def _sketch(path: Path) -> np.ndarray:
    grey = load_reduced(path, 256).convert('F')
    return np.asarray(grey.resize(_SKETCH_SIZE, PIL.Image.Resampling.BILINEAR))
