"""Scientific images, whose bands are deeper or more than a screen shows, as 8-bit pictures."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from PIL import ExifTags, Image, ImageOps, TiffImagePlugin

_STRIP_VALUES = 1 << 24
# What GIS programs write for "no data", also where no tag says so.
_NO_DATA, _LARGEST_VALUE = (-9999, -32767, -32768), 1e30
# Stray pixels are the saturated ones, if they are few, and the extremes that stand far out.
_SATURATED, _MAX_SATURATED_SHARE = 65535, 0.05
_STRAY_SHARE, _STRAY_FACTOR, _MIN_PIXELS_FOR_STRAYS = 1e-4, 2, 64
# Temperatures and heights vary by less than this share of their distance from 0.
_NARROW = 0.25
# An alpha band with more partly clear pixels than this is a measurement, such as infrared.
_MAX_SOFT_SHARE = 0.25
_MAX_BANDS = 16
_ALPHA = (tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA)
_PART_OF_SET = re.compile(r'FileName="([^"]*)"')
_GREY_OR_RGB = (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
_NEGATIVE = tifffile.PHOTOMETRIC.MINISWHITE


class Tiff(NamedTuple):
    """``picture`` is None for an ordinary image, which Pillow reads. ``unread`` counts the rest."""

    picture: Image.Image | None
    unread: int


def read_tiff(path: Path, max_pixels: int) -> Tiff:
    """The first three bands or channels of the first plane."""
    with tifffile.TiffFile(path) as file:
        if len(set(_PART_OF_SET.findall(file.ome_metadata or ''))) > 1:
            file.is_ome = False  # or each file of the set would show the first
        series, page = file.series[0], file.series[0].keyframe
        if page.imagewidth * page.imagelength > max_pixels or page.size > 4 * max_pixels:
            raise Image.DecompressionBombError
        if series.axes == 'QYX' and series.shape[2] <= _MAX_BANDS < min(series.shape[:2]):
            # Given height x width x bands, tifffile and scikit-image write each row as a page.
            if series.size > 4 * max_pixels:
                raise Image.DecompressionBombError
            return Tiff(of_bands(series.asarray(), False), max(series.shape[2] - 3, 0))
        stacked = series.shape[: max(series.ndim - page.ndim, 0)]
        in_colour = (axis == 'C' and page.samplesperpixel == 1 for axis in series.axes)
        first = tuple(
            slice(3 if wanted else 1) for wanted, _ in zip(in_colour, stacked, strict=False)
        )
        pages = np.arange(math.prod(stacked)).reshape(stacked)[first].ravel().tolist()
        # Smaller images are previews, or levels of a pyramid.
        planes = sum(s.size // page.size for s in file.series if s.keyframe.shape == page.shape)
        if len(pages) == 1 and _is_ordinary(page):
            return Tiff(None, planes - 1)
        no_data = page.nodata if 'GDAL_NODATA' in page.tags else math.nan
        if len(pages) > 1:  # each dye has a brightness of its own
            channels = file.asarray(key=pages, series=series)
            bands, alphas = [as_bytes(channel, no_data) for channel in channels], 0
            picture, shown = _in_colour(np.dstack(bands)), len(pages)
        else:
            # Planar samples, depth, height, width and interleaved samples.
            values = np.moveaxis(page.asarray(squeeze=False)[:, 0], 0, -1).reshape(
                page.imagelength, page.imagewidth, -1
            )
            alphas = sum(kind in _ALPHA for kind in page.extrasamples)
            picture = of_bands(values, bool(alphas), no_data)
            shown = 1 - max(page.samplesperpixel - alphas - 3, 0)
        if page.photometric == _NEGATIVE and picture.mode == 'L':
            picture = ImageOps.invert(picture)
        orientation = int(page.tags.valueof('Orientation', 1))
        picture.getexif()[ExifTags.Base.Orientation] = orientation
        return Tiff(picture, planes - shown)


def _is_ordinary(page: tifffile.TiffPage) -> bool:
    if page.compression not in TiffImagePlugin.COMPRESSION_INFO:
        return False
    if page.photometric == _NEGATIVE and page.samplesperpixel == 1:
        return page.bitspersample <= 8  # Pillow inverts no deeper one
    if page.photometric not in _GREY_OR_RGB:
        return True
    colours = 3 if page.photometric == tifffile.PHOTOMETRIC.RGB else 1
    return page.dtype in (np.uint8, bool) and page.samplesperpixel == colours


def of_bands(values: np.ndarray, has_alpha: bool, no_data: float = math.nan) -> Image.Image:
    """From height x width x bands, of which the last may be tagged as alpha."""
    colours = values[..., :-1] if has_alpha else values
    picture = _in_colour(as_bytes(colours[..., :3], no_data))
    if has_alpha and (opaque := (alpha := values[..., -1]).max()):
        soft = (alpha > 0) & (alpha < opaque)
        if soft.mean() <= _MAX_SOFT_SHARE and (alpha < opaque).any():
            picture.putalpha(Image.fromarray((alpha / np.float32(opaque) * 255).astype(np.uint8)))
    return picture


def _in_colour(bands: np.ndarray) -> Image.Image:
    if bands.shape[2] == 2:
        bands = np.dstack([bands, np.zeros_like(bands[..., 0])])
    return Image.fromarray(bands[..., 0] if bands.shape[2] == 1 else bands)


def as_bytes(values: np.ndarray, no_data: float = math.nan) -> np.ndarray:
    """Scaled to 0 to 255, a strip at a time. Pixels without data are black."""
    if values.dtype == np.uint8:
        return values
    step = math.ceil(math.sqrt(values.size / _STRIP_VALUES))
    sample = values[::step, ::step]
    black, white = _levels(sample[_has_data(sample, no_data)])
    scaled, rows = np.empty(values.shape, np.uint8), math.ceil(_STRIP_VALUES / values[0].size)
    for top in range(0, len(values), rows):
        strip = values[top : top + rows]
        known = np.where(_has_data(strip, no_data), strip.astype(np.float32), black)
        scaled[top : top + rows] = np.rint((known - black) * (255 / (white - black))).clip(0, 255)
    return scaled


def _has_data(values: np.ndarray, no_data: float) -> np.ndarray:
    return (np.abs(values) < np.float32(_LARGEST_VALUE)) & ~np.isin(values, [no_data, *_NO_DATA])


def _levels(values: np.ndarray) -> tuple[float, float]:
    """Black and white, which a few stray pixels must not decide.

    Cameras keep 10 or 12 bits in 16, so of whole numbers only the bits in use count.
    """
    if not len(values):
        return 0, 1
    if np.mean(saturated := values == _SATURATED) < _MAX_SATURATED_SHARE:
        values = values[~saturated]
    strays = math.ceil(len(values) * _STRAY_SHARE) if len(values) >= _MIN_PIXELS_FOR_STRAYS else 0
    low, high = np.partition(values, [strays, -1 - strays])[[strays, -1 - strays]].tolist()
    narrow, whole = 0 < high - low < _NARROW * low, values.dtype.kind != 'f'
    black = low if narrow and (high > 255 or not whole) else min(low, 0)
    span = high - black
    if span * _STRAY_FACTOR > float(values.max()) - black or not span:
        span = float(values.max()) - black
    return black, black + (2 ** max(int(span).bit_length(), 8) - 1 if whole else span or 1)
