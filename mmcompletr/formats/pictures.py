"""Photos with their boxes drawn on them."""

import hashlib
import io
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import count, pairwise
from pathlib import Path, PurePosixPath

import numpy as np
import PIL.Image
from PIL import ImageColor, ImageDraw, ImageFont

from ..annotations import Annotations, Boxes, Image, Origin
from ..annotations.names import as_path
from ..annotations.outlines import Outline
from .digests import file_digest
from .files import claim_folder, put_file
from .images import load_reduced

# The classes' colours, here and on the pages.
PALETTE = (
    *('#ffd23f', '#35d0ff', '#ff6fb5', '#6cf08a', '#ff9447', '#b79bff'),
    *('#f4f6f8', '#ff5d5d', '#c6f135', '#2de2c4', '#6f9bff', '#e0b48c'),
)
_GOLDEN_ANGLE = 137.5
_DARK = (11, 14, 18)
# A written picture has its photo's size, within these bounds of the longer side.
_LEAST_SIDE, _MOST_SIDE = 640, 8000
# Lines are one pixel thick for each so many of the picture's longer side, or of a typical box's.
_PICTURE_PER_LINE, _BOX_PER_LINE = 450, 16
_BOX_IN_CROP = 0.6


def colour_of(label: int) -> str:
    if label < len(PALETTE):
        return PALETTE[label]
    return f'hsl({label * _GOLDEN_ANGLE % 360:.0f}, 90%, 70%)'


def with_boxes(picture: PIL.Image.Image, boxes: Boxes, scale: float) -> PIL.Image.Image:
    """Draw on a picture that has ``scale`` times its photo's size. A model's boxes are dashed."""
    pen = ImageDraw.Draw(picture, 'RGBA')
    typical = np.median(boxes.xywh[:, 2:]) * scale if len(boxes) else 0
    width = max(round(min(max(picture.size) / _PICTURE_PER_LINE, typical / _BOX_PER_LINE)), 1)
    rows = (boxes.xyxy * scale).tolist(), boxes.label, boxes.origin, boxes.extra
    for xyxy, label, origin, extra in zip(*rows, strict=True):
        colour = ImageColor.getrgb(colour_of(label))
        for part in outline.parts if (outline := Outline.of(extra)) else ():
            points = (np.array(part.exterior.coords) * scale).ravel().tolist()
            pen.polygon(points, (*colour, 56), colour)
        lines = list(_edges(xyxy, dash=5 * width if origin == Origin.COMPLETED else None))
        # A dark edge keeps the line visible on a background of its own colour.
        for ink, thickness in ((*_DARK, 100), width + 2), (colour, width):
            for line in lines:
                pen.line(line, ink, thickness)
    return picture


def _edges(xyxy: list[float], dash: int | None) -> Iterator[list]:
    x, y, right, bottom = xyxy
    corners = np.array([(x, y), (right, y), (right, bottom), (x, bottom), (x, y)])
    for start, end in pairwise(corners):
        # An odd number of pieces, so that each corner is drawn.
        pieces = 2 * round(np.abs(end - start).max() / dash / 2) + 1 if dash else 1
        yield from np.linspace(start, end, pieces + 1).reshape(-1, 4).tolist()


def picture_of(image: Image, boxes: Boxes, side: int, copy: bytes | None = None) -> PIL.Image.Image:
    """With a longer side of ``side``, from the photo's file, or a ``copy``, or on a blank sheet."""
    size = np.array([image.width or 1, image.height or 1])
    scale = side / size.max()
    width, height = np.maximum(size * scale, 1).round().astype(int).tolist()
    if copy:
        return with_boxes(PIL.Image.open(io.BytesIO(copy)).resize((width, height)), boxes, scale)
    if image.path and image.path.is_file():
        return with_boxes(load_reduced(image.path, side).resize((width, height)), boxes, scale)
    return with_boxes(PIL.Image.new('RGB', (width, height), '#262c35'), boxes, scale)


def crop_of(image: Image, xywh: Sequence[float], side: int) -> PIL.Image.Image:
    """A square picture of one box, with some of what is around it."""
    (x, y, width, height), longer = xywh, max(image.width or 1, image.height or 1)
    extent = max(width, height, 1) / _BOX_IN_CROP
    corner = np.array([x + width / 2, y + height / 2]) - extent / 2
    picture = picture_of(image, Boxes.of(), min(math.ceil(longer * side / extent), longer))
    window = np.r_[corner, corner + extent] * max(picture.size) / longer
    crop = picture.transform(
        (side, side), PIL.Image.Transform.EXTENT, window.tolist(), PIL.Image.Resampling.BICUBIC
    )
    return with_boxes(crop, Boxes.of(xywh - np.r_[corner, 0, 0]), side / extent)


def with_key(picture: PIL.Image.Image, boxes: Boxes, names: tuple[str, ...]) -> PIL.Image.Image:
    """With a strip below that counts each class. Tags on the boxes would bury a dense scene."""
    font = _font(em := max(picture.width // 70, 12))
    places, x, y = [], em, picture.height + em // 2
    for label, number in zip(
        *np.unique(boxes.label[~boxes.crowd], return_counts=True), strict=True
    ):
        text = f'■ {" ".join(names[label].split())}: {number:,}'
        length = round(font.getlength(text)) + 2 * em
        if x > em and x + length > picture.width:
            x, y = em, y + 3 * em // 2
        places.append(((x, y), text, colour_of(label)))
        x += length
    sheet = PIL.Image.new('RGB', (picture.width, y + 7 * em // 4), _DARK)
    sheet.paste(picture)
    for place, text, colour in places:
        ImageDraw.Draw(sheet).text(place, text, colour, font)
    return sheet


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Pillow's own lacks most letters beyond ASCII."""
    import matplotlib

    return ImageFont.truetype(Path(matplotlib.get_data_path(), 'fonts/ttf/DejaVuSans.ttf'), size)


def as_jpeg(picture: PIL.Image.Image, comment: bytes = b'') -> bytes:
    # Subsampled colours would smear the thin lines.
    picture.save(content := io.BytesIO(), 'JPEG', quality=85, subsampling=0, comment=comment)
    return content.getvalue()


def write_pictures(labels: Annotations, folder: Path) -> None:
    """One for each photo, under its name. Those in the folder that are still right stay."""
    rows, photos = labels.boxes.rows_by_image(), _by_file_name(labels.images)
    claim_folder(folder, photos)
    for name, index in photos.items():
        image, boxes = labels.images[index], labels.boxes[rows[index]]
        assert image.path and image.size
        shown = boxes.xywh.tolist(), boxes.label.tolist(), boxes.origin.tolist(), list(boxes.extra)
        content = ascii((file_digest(image.path), labels.class_names, shown))
        digest = hashlib.sha256(content.encode()).hexdigest().encode()
        if _comment_in(folder / name) != digest:
            side = min(max(*image.size, _LEAST_SIDE), _MOST_SIDE)
            picture = with_key(picture_of(image, boxes, side), boxes, labels.class_names)
            put_file(folder / name, as_jpeg(picture, digest))


def _by_file_name(images: tuple[Image, ...]) -> dict[str, int]:
    """Names that stay inside the folder and differ, whatever the case."""
    photos: dict[str, int] = {}
    taken = set()
    for index, image in enumerate(images):
        if image.path and image.size and image.path.is_file():
            path = as_path(image.file_name)
            parts = [path.name] if path.is_absolute() else [p for p in path.parts if p != '..']
            stem = PurePosixPath(*parts).with_suffix('')
            names = (f'{stem}{f"-{n}" * (n > 1)}.jpg' for n in count(1))
            name = next(name for name in names if name.casefold() not in taken)
            photos[name] = index
            taken.add(name.casefold())
    return photos


def _comment_in(path: Path) -> bytes | None:
    with suppress(OSError), PIL.Image.open(path) as picture:
        return picture.info.get('comment')
    return None
