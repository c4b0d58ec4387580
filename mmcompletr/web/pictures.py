"""Copies of the images that any browser shows, upright, and just sharp enough for their boxes."""

import io
import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ..annotations import Annotations, Image
from ..formats.digests import file_digest
from ..formats.files import put_file
from ..formats.images import load_reduced

# The longer side of a picture is one of few, so that a small change to the labels keeps it.
SIDES = (1000, 1500, 2000, 3000, 4000, 6000, 8000)
THUMBNAIL_SIDE = 560
# All but this percentage of the boxes should be this many pixels across.
SMALL_PERCENT, SMALL_BOX_PIXELS = 10, 32
# Unless all pictures together would have more pixels than this.
MAX_TOTAL_PIXELS = 4e9
_QUALITY = 78
_MAX_THREADS = 4
_PIXELS_AT_ONCE = 200_000_000

T = TypeVar('T')
U = TypeVar('U')


class Picture(NamedTuple):
    """The copies of one image. They are named after its content, so one that exists is right."""

    source: Image
    side: int
    digest: str

    @property
    def sides(self) -> tuple[int, ...]:
        """Of the picture and then, unless it is small enough to serve as one, of its thumbnail."""
        return (self.side, THUMBNAIL_SIDE) if self.side >= SIDES[0] else (self.side,)

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(f'pictures/{self.digest}-{side}.jpg' for side in self.sides)


def plan_pictures(labels: Annotations) -> list[Picture | None]:
    """A picture for each image that has a file."""
    side = picture_side(labels)

    def plan(image: Image) -> Picture | None:
        if not (image.path and image.size):
            return None
        digest = file_digest(image.path)[:20]
        return Picture(image, min(side, max(image.size)), digest)

    return _in_threads(plan, labels.images)


def picture_side(labels: Annotations) -> int:
    sizes = np.reshape([image.size or (1, 1) for image in labels.images], (-1, 2))
    longer, boxes = sizes.max(axis=1), labels.boxes
    shares = boxes.xywh[:, 2:].min(axis=1) / longer[boxes.image]
    small = np.percentile(shares, SMALL_PERCENT) if len(boxes) else 1
    for side, next_side in pairwise(SIDES):
        pixels = sizes.prod(axis=1) @ np.minimum(next_side / longer, 1) ** 2
        if small * side >= SMALL_BOX_PIXELS or pixels > MAX_TOTAL_PIXELS:
            return side
    return SIDES[-1]


def write_pictures(pictures: Iterable[Picture], folder: Path) -> None:
    """Make those that ``folder`` lacks."""

    def write(picture: Picture) -> None:
        image = picture.source
        assert image.path
        copy = load_reduced(image.path, picture.side)
        for name, side in zip(picture.files, picture.sides, strict=True):
            copy.thumbnail((side, side))
            content = io.BytesIO()
            copy.save(content, 'JPEG', quality=_QUALITY, optimize=True)
            put_file(folder / name, content.getvalue())

    missing = {p.files: p for p in pictures if not all((folder / f).exists() for f in p.files)}
    largest = max((math.prod(p.source.size or ()) for p in missing.values()), default=1)
    _in_threads(write, missing.values(), min(max(_PIXELS_AT_ONCE // largest, 1), _MAX_THREADS))


def _in_threads(
    function: Callable[[T], U], items: Iterable[T], most: int = _MAX_THREADS
) -> list[U]:
    """Hashing, decoding and resizing all release the interpreter's lock."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, most)) as threads:
        return list(threads.map(function, items))
