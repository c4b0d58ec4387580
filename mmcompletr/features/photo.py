"""A photo's pixels, wherever they are."""

from __future__ import annotations

import hashlib
import math
import threading
from dataclasses import dataclass
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import Image as Picture

from ..annotations import Image, InputError
from ..formats.digests import file_digest
from ..formats.images import as_displayed, load_picture, measure_image

ImageSource: TypeAlias = str | PathLike | np.ndarray | Picture.Image

# A JPEG can be decoded at a half, a quarter or an eighth of its size.
_MAX_REDUCTION = 8
# Only a model without tiling asks for so many pixels at once.
MAX_TILE_PIXELS = 120_000_000
_decoding = threading.Lock()


class UnreadablePhoto(InputError):
    """Of the errors in a job, only this one leaves the other photos to go on with."""


@dataclass(frozen=True, eq=False)
class Photo:
    """A file, or a picture in memory.

    Attributes:
        size: Its width and height as displayed.
        index: What boxes on it have as their ``image``.
    """

    source: Path | Picture.Image
    size: tuple[int, int]
    index: int = 0

    @classmethod
    def of(cls, source: ImageSource, index: int = 0) -> Photo:
        if isinstance(source, str | PathLike):
            return cls(Path(source), measure_image(Path(source))[:2], index)
        pixels = as_displayed(source) if isinstance(source, Picture.Image) else np.asarray(source)
        if pixels.shape[2:] != (3,) or pixels.dtype != np.uint8 or not pixels.size:
            raise InputError(
                'An image must be a path, a PIL image or an array of height x width x RGB in '
                f'uint8, not one of shape {pixels.shape} in {pixels.dtype}.'
            )
        picture = Picture.fromarray(pixels)
        return cls(picture, picture.size, index)

    @classmethod
    def listed(cls, image: Image, index: int = 0) -> Photo:
        """One of a dataset, whose size is known without reading it again."""
        return cls(image.path or Path(), (image.width or 0, image.height or 0), index)

    @cached_property
    def digest(self) -> str:
        if not isinstance(self.source, Path):
            return hashlib.sha256(repr(self.size).encode() + self.source.tobytes()).hexdigest()
        try:
            return file_digest(self.source)
        except OSError as error:
            raise UnreadablePhoto(f'{self.source} cannot be read: {error}') from error

    def pixels(self, window: tuple[float, ...], size: tuple[int, int]) -> np.ndarray:
        """What lies between these corners, resized to a width and height, in RGB."""
        picture = self.source
        if math.prod(size) > MAX_TILE_PIXELS:
            raise UnreadablePhoto(
                f'{picture} has more than {MAX_TILE_PIXELS:,} pixels, which is the limit for a '
                'model without tiling.'
            )
        if isinstance(picture, Path):
            spare = min(np.subtract(window[2:], window[:2]) / size)
            reduction = 2 ** int(math.log2(np.clip(spare, 1, _MAX_REDUCTION)))
            with _decoding:  # a thread that wants the same photo waits for it
                picture = _decoded(picture, self.digest, reduction)
        corners = np.reshape(window, (2, 2)) * picture.size / self.size
        box = tuple(corners.clip(0, picture.size).flat)
        return np.array(picture.resize(size, Picture.Resampling.BICUBIC, box))

    def __deepcopy__(self, memo: dict) -> Photo:
        # MMDetection copies samples deeply, and a tile's copy has to equal it.
        return self


@lru_cache(maxsize=1)
def _decoded(path: Path, digest: str, reduction: int) -> Picture.Image:
    """Kept, because a photo's tiles are read one after another."""
    _decoded.cache_clear()  # first, so that two huge photos are never in memory at once
    try:
        # A little less, as an odd size would round the reduction down to the next power of two.
        return load_picture(path, enough=0.9 / reduction)
    except InputError as error:
        raise UnreadablePhoto(str(error)) from error
