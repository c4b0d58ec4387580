"""Decoding images, always in the frame in which they are displayed."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from ..annotations import InputError
from .digests import once_per_file

MAX_PIXELS = 500_000_000

# Pillow warns above its setting and refuses above twice that.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings('ignore', category=Image.DecompressionBombWarning)

_QUARTER_TURNS = (5, 6, 7, 8)


class Frame(NamedTuple):
    """An image's size as displayed, and the EXIF orientation that leads to it."""

    width: int
    height: int
    orientation: int

    @property
    def stored_size(self) -> tuple[int, int]:
        if self.orientation in _QUARTER_TURNS:
            return self.height, self.width
        return self.width, self.height


def load_image(path: Path, *, enough: float = 1) -> np.ndarray:
    """The image as displayed: height x width x RGB, in bytes.

    Args:
        enough: The share of its width and height that is needed. A JPEG then decodes faster, to a
            size between that and the full one.
    """
    with _explained(path), path.open('rb') as file, Image.open(file) as stored:
        stored.draft(None, (math.ceil(stored.width * enough), math.ceil(stored.height * enough)))
        image = ImageOps.exif_transpose(stored)
        if image.mode.startswith(('I', 'F')):
            image = Image.fromarray(_to_bytes(np.asarray(image)))
        elif image.has_transparency_data:
            white = Image.new('RGBA', image.size, 'white')
            image = Image.alpha_composite(white, image.convert('RGBA'))
        return np.array(image.convert('RGB'))


def measure_image(path: Path) -> Frame:
    """The frame of an image. It is decoded, so that a truncated file is noticed now."""
    with _explained(path):
        return _frame(path)


@once_per_file
def _frame(path: Path) -> Frame:
    with path.open('rb') as file, Image.open(file) as image:
        full_size = image.size
        reduced = image.draft(None, (1, 1))  # a JPEG decodes faster at an eighth of its size
        image.load()  # this turns a TIFF, and drops its orientation
        width, height = full_size if reduced else image.size
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    if orientation in _QUARTER_TURNS:
        width, height = height, width
    return Frame(width, height, orientation if orientation in range(1, 9) else 1)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise InputError(f'{path} has more than the limit of {MAX_PIXELS:,} pixels') from error
    except Image.UnidentifiedImageError as error:
        raise InputError(f'{path} is not an image, or of a kind that is not supported') from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f'{path} cannot be read: {error}') from error


def _to_bytes(pixels: np.ndarray) -> np.ndarray:
    """Scale deep grey values. Cameras keep 10 or 12 bits in 16, so only the bits in use count."""
    values = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    values -= min(values.min(), 0)
    peak = float(values.max())
    white = peak or 1 if pixels.dtype.kind == 'f' else 2 ** max(int(peak).bit_length(), 8) - 1
    return np.rint(values * (255 / white)).astype(np.uint8)
