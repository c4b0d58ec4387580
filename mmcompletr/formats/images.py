"""Decoding images, always in the frame in which they are displayed."""

import math
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence

from ..annotations import InputError
from .digests import once_per_file

MAX_PIXELS = 500_000_000

# Pillow warns above its setting and refuses above twice that.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings('ignore', category=Image.DecompressionBombWarning)

_QUARTER_TURNS = (5, 6, 7, 8)
_STRIP_PIXELS = 1 << 24
# Stray pixels are the saturated ones, if they are few, and the extremes that stand far out.
_SATURATED, _MAX_SATURATED_SHARE = 65535, 0.05
_STRAY_SHARE, _STRAY_FACTOR, _MIN_PIXELS_FOR_STRAYS = 1e-4, 2, 64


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
    with _decoded(path, enough) as image:
        return np.array(_as_rgb(image, _levels(image)))


def as_displayed(image: Image.Image) -> np.ndarray:
    """As :func:`load_image`, for an image that another program has opened."""
    upright = ImageOps.exif_transpose(image)
    return np.array(_as_rgb(upright, _levels(upright)))


def load_reduced(path: Path, side: int) -> Image.Image:
    """The image as displayed, in RGB, with a longer side of at most ``side``.

    It is reduced a strip at a time, so that a huge image is in memory only once.
    """
    frame = measure_image(path)
    with _decoded(path, min(side / max(frame.width, frame.height), 1)) as image:
        factor, levels = max(max(image.size) // side, 1), _levels(image)
        reduced = Image.new('RGB', [math.ceil(length / factor) for length in image.size])
        rows = factor * math.ceil(_STRIP_PIXELS / image.width / factor)
        for top in range(0, image.height, rows):
            strip = image.crop((0, top, image.width, min(top + rows, image.height)))
            reduced.paste(_as_rgb(strip, levels).reduce(factor), (0, top // factor))
    reduced.thumbnail((side, side))
    return reduced


@contextmanager
def _decoded(path: Path, enough: float) -> Iterator[Image.Image]:
    with _explained(path), path.open('rb') as file, closing(Image.open(file)) as image:
        image.draft(None, (math.ceil(image.width * enough), math.ceil(image.height * enough)))
        ImageOps.exif_transpose(image, in_place=True)
        yield image


def count_pages(path: Path) -> int:
    """The pages of a stack or the frames of an animation. Previews and pyramid levels are none."""
    with _explained(path), Image.open(path) as image:
        if image.format != 'TIFF':  # a phone's JPEG holds a preview or a depth map
            return 1 if image.format == 'MPO' else getattr(image, 'n_frames', 1)
        first, pages = image.size, 0
        for page in ImageSequence.Iterator(image):
            pages += page.width >= first[0] or page.height >= first[1]
        return pages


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
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(f'{path} cannot be read: {error}') from error


def _as_rgb(image: Image.Image, levels: tuple[float, float] | None) -> Image.Image:
    if levels:
        black, white = levels
        values = (_finite(image) - black) * (255 / (white - black))
        image = Image.fromarray(np.rint(values.clip(0, 255)).astype(np.uint8))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new('RGBA', image.size, 'white'), image.convert('RGBA'))
    return image if image.mode == 'RGB' else image.convert('RGB')


def _levels(image: Image.Image) -> tuple[float, float] | None:
    """Black and white for deep grey values, which a few stray pixels must not decide.

    Cameras keep 10 or 12 bits in 16, so only the bits in use count.
    """
    if not image.mode.startswith(('I', 'F')):
        return None
    step = math.ceil(math.sqrt(image.width * image.height / _STRIP_PIXELS))
    size = math.ceil(image.width / step), math.ceil(image.height / step)
    values = _finite(image.resize(size, Image.Resampling.NEAREST)).ravel()
    if np.mean(saturated := values == _SATURATED) < _MAX_SATURATED_SHARE:
        values = values[~saturated]
    strays = math.ceil(len(values) * _STRAY_SHARE) if len(values) >= _MIN_PIXELS_FOR_STRAYS else 0
    low, high = np.partition(values, [strays, -1 - strays])[[strays, -1 - strays]].tolist()
    black = min(low, 0)
    span = high - black
    if span * _STRAY_FACTOR > values.max() - black or not span:
        span = float(values.max()) - black
    return black, black + (
        span or 1 if image.mode == 'F' else 2 ** max(int(span).bit_length(), 8) - 1
    )


def _finite(image: Image.Image) -> np.ndarray:
    return np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
