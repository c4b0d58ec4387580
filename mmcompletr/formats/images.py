"""Decoding images, always in the frame in which they are displayed."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pi_heif
from PIL import ExifTags, Image, ImageOps

from ..annotations import InputError
from .bands import as_bytes, of_bands, read_tiff
from .digests import once_per_file

MAX_PIXELS = 500_000_000

# Pillow warns above its setting and refuses above twice that.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings('ignore', category=Image.DecompressionBombWarning)
pi_heif.register_heif_opener()

_QUARTER_TURNS = (5, 6, 7, 8)
_TIFF_STARTS = (b'II*\0', b'MM\0*', b'II+\0', b'MM\0+')
# A phone keeps a preview or a depth map beside its photo.
_FROM_PHONES = ('MPO', 'HEIF')
# OpenCV's wheels lack others, such as the Zstandard of many GeoTIFFs.
_COMMON_COMPRESSIONS = ('raw', 'packbits', 'tiff_lzw', 'tiff_adobe_deflate')
_DEEP_DECODERS = dict(PNG='png_decode', JPEG2000='jpeg2k_decode')
_JPEG = ('JPEG', 'MPO')


class Frame(NamedTuple):
    """An image's size as displayed, and the EXIF orientation that leads to it.

    Attributes:
        unread: How many pages, bands or frames of the file are not shown.
        portable: OpenCV, which most trainers read with, gives the same picture as we do.
        kind: Pillow's name of the file's format, or None if we made the picture from its bands.
    """

    width: int
    height: int
    orientation: int
    unread: int
    portable: bool
    kind: str | None

    @property
    def stored_size(self) -> tuple[int, int]:
        if self.orientation in _QUARTER_TURNS:
            return self.height, self.width
        return self.width, self.height


def load_picture(path: Path, *, enough: float = 1) -> Image.Image:
    """The image as displayed, in RGB. The pixels of a plain file are in memory only once.

    Args:
        enough: The share of its width and height that is needed. A JPEG then decodes faster, to a
            size between that and the full one.
    """
    with _opened(path) as (image, _):
        image.draft(None, (math.ceil(image.width * enough), math.ceil(image.height * enough)))
        ImageOps.exif_transpose(image, in_place=True)
        return _as_rgb(image)


def load_image(path: Path, *, enough: float = 1) -> np.ndarray:
    """Likewise, as height x width x RGB."""
    return np.array(load_picture(path, enough=enough))


def as_displayed(image: Image.Image) -> np.ndarray:
    """As :func:`load_image`, for an image that another program has opened."""
    return np.array(_as_rgb(_shallow(ImageOps.exif_transpose(image))))


def load_reduced(path: Path, side: int) -> Image.Image:
    """The image as displayed, in RGB, with a longer side of at most ``side``."""
    picture = load_picture(path, enough=min(side / max(measure_image(path)[:2]), 1))
    picture.thumbnail((side, side), reducing_gap=1)
    return picture


def converted(path: Path, suffix: str) -> bytes:
    """A ``.png`` or ``.jpg`` file of the image as displayed."""
    kind = Image.registered_extensions()[suffix]
    load_picture(path).save(file := io.BytesIO(), kind, quality=95, compress_level=3)
    return file.getvalue()


def measure_image(path: Path) -> Frame:
    """The frame of an image. It is decoded, so that a truncated file is noticed now."""
    try:
        return _frame(path)
    except OSError as error:
        raise InputError(f'{path} cannot be read: {error}') from error


@once_per_file
def _frame(path: Path) -> Frame:
    with _opened(path) as (image, unread):
        full_size, stored = image.size, image.getexif().get(ExifTags.Base.Orientation, 1)
        reduced = image.draft(None, (1, 1))  # a JPEG decodes faster at an eighth of its size
        image.load()  # this turns a TIFF, and drops its orientation
        width, height = full_size if reduced else image.size
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        portable = image.format in _JPEG or (stored in (0, 1) and not unread and _is_plain(image))
        if orientation in _QUARTER_TURNS:
            width, height = height, width
        orientation = orientation if orientation in range(1, 9) else 1
        return Frame(width, height, orientation, unread, portable, image.format)


def _is_plain(image: Image.Image) -> bool:
    if image.format == 'TIFF':
        return image.mode == 'RGB' and image.info.get('compression') in _COMMON_COMPRESSIONS
    opaque = image.mode == 'RGBA' and image.getchannel('A').getextrema() == (255, 255)
    return image.format in ('PNG', 'BMP', 'WEBP') and (opaque or not image.has_transparency_data)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Image.Image, int]]:
    """An image of 8 bits, not yet turned, and the number of other planes in its file."""
    try:
        with path.open('rb') as file:
            is_tiff = file.read(4) in _TIFF_STARTS
            picture, unread = read_tiff(path, MAX_PIXELS) if is_tiff else (None, 0)
            image = picture or Image.open(file)
            if not is_tiff and image.format not in _FROM_PHONES:
                unread = getattr(image, 'n_frames', 1) - 1
            yield _shallow(image, path), unread
    except Image.DecompressionBombError as error:
        raise InputError(f'{path} has more than the limit of {MAX_PIXELS:,} pixels') from error
    except Image.UnidentifiedImageError as error:
        raise InputError(f'{path} is not an image, or of a kind that is not supported') from error
    except MemoryError:
        raise
    except Exception as error:  # each decoder has errors of its own
        raise InputError(f'{path} cannot be read: {error}') from error


def _shallow(image: Image.Image, path: Path | None = None) -> Image.Image:
    """Of deep colour, Pillow keeps the high byte, which leaves 12 bits almost black."""
    if image.mode.startswith(('I', 'F')):
        picture = Image.fromarray(as_bytes(np.asarray(image)))
    elif path and _may_be_deep_colour(image):
        import imagecodecs

        values = getattr(imagecodecs, _DEEP_DECODERS[str(image.format)])(path.read_bytes())
        picture = of_bands(values, has_alpha=values.shape[2] != 3)
    else:
        return image
    picture.getexif().update(image.getexif())
    return picture


def _may_be_deep_colour(image: Image.Image) -> bool:
    if image.format == 'PNG':
        return ';16' in str(image.tile)  # type: ignore[attr-defined]
    return image.format == 'JPEG2000' and image.mode.startswith('RGB')  # Pillow tells no depth


def _as_rgb(image: Image.Image) -> Image.Image:
    if not image.has_transparency_data:
        return image if image.mode == 'RGB' else image.convert('RGB')
    clear = image if image.mode == 'RGBA' else image.convert('RGBA')
    (picture := Image.new('RGB', image.size, 'white')).paste(clear, mask=clear)
    return picture
