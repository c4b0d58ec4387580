"""LabelMe and X-AnyLabeling: a JSON file beside each image."""

import math
from pathlib import Path
from typing import Any

from boltons.iterutils import bucketize

from ..annotations import InputError
from .files import read_json, walk
from .reading import EMPTY_FILES, ENCLOSED, NOT_BOXES, OTHER_FILES, Reading
from .values import XYWH, around_ellipse, enclosing, expect, flag, number, side, text

Json = dict[str, Any]

# A mask's two points are the corners of its box.
_OUTLINES = ('polygon', 'rotation', 'oriented_rectangle', 'quadrilateral', 'mask')
_MARKS = ('point', 'points', 'line', 'linestrip', 'cuboid')


def read(reading: Reading) -> None:
    alone = reading.path.is_file()
    root = reading.path.parent if alone else reading.path
    for file in [reading.path] if alone else [f for f in walk(root) if f.suffix.lower() == '.json']:
        with reading.in_file(file):
            content = read_json(file)
            if alone or (isinstance(content, dict) and content.keys() & {'shapes', 'imagePath'}):
                _read_file(reading, file, root, expect(content, dict, 'the file'))
            else:
                reading.tally[OTHER_FILES] += 1
    if not alone:
        reading.add_unlabelled_images()


def _read_file(reading: Reading, file: Path, root: Path, content: Json) -> None:
    shapes = [expect(s, dict, 'each shape') for s in expect(content.get('shapes'), list, 'shapes')]
    size = (side(content.get(key), key) for key in ('imageWidth', 'imageHeight'))
    image = reading.add_image_of(file.relative_to(root), str(content.get('imagePath') or ''), *size)
    if not shapes:
        reading.add_view(image)
        reading.tally[EMPTY_FILES] += 1
    for parts in bucketize(range(len(shapes)), lambda i: _object_of(shapes[i], i)).values():
        with reading.at(f'shapes[{parts[0]}]', file):
            _read_object(reading, image, [shapes[i] for i in parts])


def _kind(shape: Json) -> str:
    return str(shape.get('shape_type') or 'polygon').strip().lower()


def _object_of(shape: Json, position: int) -> int | str:
    """The polygons of one group and class are the visible pieces of one object."""
    if _kind(shape) == 'polygon' and shape.get('group_id') is not None:
        return f'{shape["group_id"]} {shape.get("label")}'
    return position


def _read_object(reading: Reading, image: int, parts: list[Json]) -> None:
    shape, kind = parts[0], _kind(parts[0])
    if kind in _MARKS:
        reading.tally[NOT_BOXES] += 1
        return
    if kind not in ('rectangle', 'circle', *_OUTLINES):
        raise InputError(f'unknown shape_type ({kind!r})')
    coordinates = [
        number(value, 'each coordinate')
        for part in parts
        for point in expect(part.get('points'), list, 'points')
        for value in expect(point, list, 'each point')
    ]
    attributes = {
        **expect(shape.get('flags') or {}, dict, 'flags'),
        **(shape['attributes'] if isinstance(shape.get('attributes'), dict) else {}),
        **({'difficult': True} if flag(shape.get('difficult'), 'difficult') else {}),
        'score': shape.get('score'),
    }
    reading.tally[ENCLOSED] += kind != 'rectangle'
    name = text(shape['label'], 'label') if shape.get('label') else reading.unnamed_class()
    xywh = _around_circle(coordinates) if kind == 'circle' else enclosing(coordinates)
    reading.add_box(image, name, xywh, attributes)


def _around_circle(coordinates: list[float]) -> XYWH:
    if len(coordinates) != 4:
        raise InputError('a circle needs its centre and one point of its edge')
    radius = math.dist(coordinates[:2], coordinates[2:])
    return around_ellipse([*coordinates[:2], radius, radius], 0)
