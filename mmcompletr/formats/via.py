"""VGG Image Annotator 1 and 2: its JSON and CSV exports, and its project files."""

import math
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from ..annotations import InputError
from .files import read_json, squeezed_head
from .reading import NOT_BOXES, Reading
from .rows import plain, records
from .shapes import Shape, ellipse, polygon
from .values import Json, expect, number, numbers, parsed, text

# VIA has no classes, only attributes that the user names. Of several, the first of these counts.
_CLASS_ATTRIBUTES = 'class classname label category species object objectname name type kind'


class _Region(NamedTuple):
    place: str
    image: int
    shape: Json
    attributes: Json


def read(reading: Reading) -> None:
    is_json = squeezed_head(reading.path).startswith(b'{')
    regions = list(_json_regions(reading) if is_json else _csv_regions(reading))
    class_key = _class_attribute(reading, regions)
    for place, image, shape, attributes in regions:
        with reading.at(place):
            if drawn := _shape(shape):
                others = {key: value for key, value in attributes.items() if key != class_key}
                reading.add_box(image, _class(reading, attributes.get(class_key)), drawn, others)
            reading.tally[NOT_BOXES] += not drawn


def _json_regions(reading: Reading) -> Iterator[_Region]:
    data = expect(read_json(reading.path), dict, str(reading.path))
    for key, entry in expect(data.get('_via_img_metadata', data), dict, str(reading.path)).items():
        with reading.at(key):
            entry = expect(entry, dict, 'the entry')
            image = reading.add_labelled_image(text(entry.get('filename'), 'filename'))
            reading.describe_image(image, expect(entry.get('file_attributes') or {}, dict, key))
            regions = entry.get('regions') or []
            if isinstance(regions, dict):  # version 1 numbers them
                regions = list(regions.values())
            for position, region in enumerate(expect(regions, list, 'regions')):
                region = expect(region, dict, 'each region')
                yield _Region(
                    f'{key}, regions[{position}]',
                    image,
                    expect(region.get('shape_attributes'), dict, 'shape_attributes'),
                    expect(region.get('region_attributes') or {}, dict, 'region_attributes'),
                )


def _csv_regions(reading: Reading) -> Iterator[_Region]:
    columns = 'region_shape_attributes', 'region_attributes'
    for line, row in records(reading.path, 'filename', *columns):
        with reading.at(f'line {line}'):
            image = reading.add_image(text(row['filename'], 'filename'))
            if (said := row.get('fileattributes', '')).startswith('{'):
                reading.describe_image(image, parsed(said, 'file_attributes'))
            # VIA writes {} where there is no region, so an empty cell has lost its shape.
            shape, attributes = (expect(parsed(row[plain(c)], c), dict, c) for c in columns)
            if shape:
                yield _Region(f'line {line}', image, shape, attributes)


def _class_attribute(reading: Reading, regions: list[_Region]) -> str:
    used = {plain(key): key for region in regions for key, v in region.attributes.items() if v}
    if len(used) <= 1:
        return next(iter(used.values()), '')
    if known := [used[name] for name in _CLASS_ATTRIBUTES.split() if name in used]:
        told = f'Regions whose class is taken from the attribute {known[0]!r}'
        reading.tally[told] = len(regions)
        return known[0]
    raise InputError(
        f'{reading.path}: cannot tell which region attribute is the class '
        f'({", ".join(used.values())}). Rename it to "class" in VIA.'
    )


def _class(reading: Reading, value: Any) -> str:
    chosen = [key for key in value if value[key]] if isinstance(value, dict) else [value]
    if len(chosen) > 1:
        reading.warn(f'a region has several classes ticked, of which the first counts ({chosen})')
    if not chosen or chosen[0] in (None, ''):
        return ''
    return text(chosen[0], 'the class').strip()


def _shape(shape: Json) -> Shape | None:
    match shape.get('name'):
        case 'rect':
            return Shape(numbers(shape, 'x', 'y', 'width', 'height'))
        case 'circle':
            return ellipse(*numbers(shape, 'cx', 'cy', 'r', 'r'))
        case 'ellipse':
            degrees = math.degrees(number(shape.get('theta') or 0, 'theta'))
            return ellipse(*numbers(shape, 'cx', 'cy', 'rx', 'ry'), degrees=degrees)
        case 'polygon':
            xs, ys = (expect(shape.get(k), list, k) for k in ('all_points_x', 'all_points_y'))
            if len(xs) != len(ys):
                raise InputError('all_points_x and all_points_y differ in length')
            return polygon(chain(*zip(xs, ys, strict=True)))
        case 'point' | 'polyline':
            return None
    raise InputError(f'unknown shape ({shape.get("name")!r})')
