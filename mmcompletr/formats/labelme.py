"""LabelMe and X-AnyLabeling: a JSON file beside each image."""

import base64
import io
import math
from pathlib import Path

import numpy as np
from PIL import Image

from ..annotations import InputError
from .files import read_json
from .reading import NOT_BOXES, OTHER_FILES, Drawn, Reading
from .shapes import Shape, around, ellipse, flattened, masked, polygon
from .values import Json, expect, flag, number, side, text
from .writing import carried

# A mask's two points are the corners of its box.
_ENCLOSED = ('rotation', 'oriented_rectangle', 'quadrilateral', 'mask')
_MARKS = ('point', 'points', 'line', 'linestrip', 'cuboid')
_KNOWN = {'label', 'points', 'shape_type', 'mask', 'flags', 'description', 'attributes'}
_KNOWN |= {'difficult', 'direction', 'line_color', 'fill_color', 'visible', 'locked'}


def read(reading: Reading) -> None:
    for file in reading.files_of_images('.json'):
        with reading.in_file(file):
            content = read_json(file)
            is_labelme = isinstance(content, dict) and content.keys() & {'shapes', 'imagePath'}
            if is_labelme or file == reading.path:
                _read_file(reading, file, expect(content, dict, 'the file'))
            else:
                reading.tally[OTHER_FILES] += 1
    if reading.path.is_dir():
        reading.add_unlabelled_images()


def _read_file(reading: Reading, file: Path, content: Json) -> None:
    entries = expect(content.get('shapes'), list, 'shapes')
    size = (side(content.get(key), key) for key in ('imageWidth', 'imageHeight'))
    image = reading.add_image_of(file, str(content.get('imagePath') or ''), *size)
    reading.describe_image(image, _remarks(content))
    if not entries:
        reading.add_empty_file(image, vouched=content.get('checked') is True)
    drawn = []
    for position, entry in enumerate(entries):
        with reading.at(f'shapes[{position}]', file):
            if shape := _shape(expect(entry, dict, 'the shape'), reading.images[image].size):
                label = text(entry['label'], 'label') if entry.get('label') else ''
                drawn.append(Drawn(reading.place, label, shape, _attributes(entry)))
            reading.tally[NOT_BOXES] += not shape
    reading.add_grouped(image, drawn)


def _shape(entry: Json, size: tuple[int, int] | None) -> Shape | None:
    kind = str(entry.get('shape_type') or 'polygon').strip().lower()
    if kind in _MARKS:
        return None
    points = [number(value, 'each coordinate') for value in flattened(entry.get('points'))]
    if kind == 'polygon':
        return polygon(points)
    if kind == 'mask' and entry.get('mask'):
        x, y, *_ = xywh = around(points).xywh
        return masked(int(x), int(y), _pixels(entry['mask']), size)._replace(xywh=xywh)
    if kind == 'rectangle' or kind in _ENCLOSED:
        return around(points)._replace(enclosed=kind in _ENCLOSED)
    if kind != 'circle':
        raise InputError(f'unknown shape_type ({kind!r})')
    if len(points) != 4:
        raise InputError('a circle needs its centre and one point of its edge')
    radius = math.dist(points[:2], points[2:])
    return ellipse(points[0], points[1], radius, radius)


def _pixels(encoded: str) -> np.ndarray:
    try:
        return np.array(Image.open(io.BytesIO(base64.b64decode(encoded))).convert('L')) > 0
    except (OSError, TypeError, ValueError, Image.DecompressionBombError) as error:
        raise InputError('the mask is no PNG in base64') from error


def _attributes(entry: Json) -> Json:
    further = {k: v for k, v in entry.items() if k not in _KNOWN and v not in (None, '', [], {})}
    return {
        **carried(further),
        **_remarks(entry),
        **(entry['attributes'] if isinstance(entry.get('attributes'), dict) else {}),
        **({'difficult': True} if flag(entry.get('difficult'), 'difficult') else {}),
    }


def _remarks(entry: Json) -> Json:
    described = {'description': entry['description']} if entry.get('description') else {}
    return expect(entry.get('flags') or {}, dict, 'flags') | described
