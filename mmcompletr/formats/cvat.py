"""CVAT for images 1.1."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
import pycocotools.mask

from ..annotations import Annotations, Image, InputError
from ..annotations.split_names import split_mentioned
from .files import write_atomically
from .images import MAX_PIXELS
from .markup import document, element, escaped, leaves, read_xml
from .reading import NOT_BOXES, Drawn, Reading
from .shapes import Shape, around, ellipse, from_corners, masked, polygon, to_corners
from .values import Json, attribute_text, attribute_value, number, numbers, side, text, whole
from .writing import Box, boxes_by_image, losses

SUFFIX = '.xml'

_CORNERS = ('xtl', 'ytl', 'xbr', 'ybr')
_SHAPES = ('box', 'polygon', 'ellipse', 'mask')
_MASK = ('left', 'top', 'width', 'height')
# CVAT's own fields of a shape, which are whole numbers and 0 if unset.
_FIELDS = ('occluded', 'group_id', 'z_order')


def read(reading: Reading) -> None:
    root = read_xml(reading.path)
    if root.tag != 'annotations':
        raise InputError(f'{reading.path}: not CVAT XML, as its root is <{root.tag}>.')
    if root.find('track') is not None:
        raise InputError(f'{reading.path} holds video tracks. Export it as "CVAT for images".')
    reading.keep_names = True
    for label in root.iterfind('meta/*/labels/label'):
        name, kind = label.findtext('name', '').strip(), label.findtext('type', '').strip()
        if name and kind not in ('points', 'polyline', 'skeleton', 'tag', 'cuboid'):
            reading.declare_class(name)
    tasks_subset = root.findtext('meta/task/subset') or root.findtext('meta/job/subset') or ''
    uses = Counter(listed.get('name') for listed in root.iter('image'))
    for position, listed in enumerate(root.iter('image'), 1):
        with reading.at(f'image {position}'):
            size = (side(listed.get(key), key) for key in ('width', 'height'))
            name, subset = text(listed.get('name'), 'name'), listed.get('subset')
            image = reading.add_labelled_image(
                f'{subset}/{name}' if subset and uses[name] > 1 else name,
                *size,
                split=split_mentioned(subset or tasks_subset),
                extra={'cvat_subset': subset} if subset else {},
            )
            drawn = []
            for number_in_image, node in enumerate(listed, 1):
                reading.tally[NOT_BOXES] += node.tag not in _SHAPES
                if node.tag in _SHAPES:
                    with reading.at(f'image {position}, {node.tag} {number_in_image}'):
                        shape, named = _shape(node, reading.images[image]), node.get('label', '')
                        drawn.append(Drawn(reading.place, named, shape, _attributes(node)))
            reading.add_grouped(image, drawn)


def _attributes(node: Element) -> Json:
    attributes = {
        attribute.get('name', ''): attribute_value((attribute.text or '').strip())
        for attribute in node.iterfind('attribute')
    }
    for key in _FIELDS:
        if value := attribute_value(node.get(key, '')):
            attributes[key] = value == 1 if key == 'occluded' else value
    if node.tag == 'box' and (degrees := number(node.get('rotation') or 0, 'rotation')):
        attributes['rotation'] = degrees
    if node.get('source') == 'auto' and not attributes.get('origin'):  # and unedited since
        attributes['origin'] = 'auto'
    return attributes


def _shape(node: Element, image: Image) -> Shape:
    if node.tag == 'box':
        return from_corners(*numbers(node.attrib, *_CORNERS))
    if node.tag == 'polygon':
        return polygon(re.split('[,;]', node.get('points', '')))
    if node.tag == 'ellipse':
        degrees = number(node.get('rotation') or 0, 'rotation')
        return ellipse(*numbers(node.attrib, 'cx', 'cy', 'rx', 'ry'), degrees=degrees)
    xywh = [whole(node.get(key), key) for key in _MASK]
    runs = [whole(run, 'each run of rle') for run in node.get('rle', '0').split(',')]
    x, y, width, height = xywh
    if min(*xywh, *runs) < 0 or not sum(runs) == width * height <= MAX_PIXELS:
        return Shape(xywh, enclosed=True)
    pixels = (np.arange(len(runs)) % 2 > 0).repeat(runs).reshape(height, width)
    return masked(x, y, pixels, image.size)


def write(labels: Annotations, path: Path) -> list[str]:
    frames = []
    attribute_names: dict[str, Any] = {}
    for frame, (image, boxes) in enumerate(boxes_by_image(labels)):
        size = {'width': image.width, 'height': image.height} if image.size else {}
        taken = {str(box.all_attributes.get('group_id')) for box in boxes}
        groups = (group for group in count(1) if str(group) not in taken)
        shapes = []
        for box in boxes:
            fields, attributes = _fields(box, labels.class_names[box.label])
            attribute_names |= attributes
            shapes += _elements(box, fields, attributes, groups)
        frames.append(element('image', *shapes, id=frame, **_name_and_subset(image), **size))
    task = element(
        'task',
        leaves(size=len(frames), mode='annotation'),
        element('labels', *(_label(name, attribute_names) for name in labels.class_names)),
    )
    write_atomically(
        path, document('annotations', leaves(version='1.1'), element('meta', task), *frames)
    )
    return losses(
        labels,
        'CVAT XML',
        *('crowd flags', 'empty answers'),
        *('checked-and-empty marks', 'completeness marks'),
    )


def _name_and_subset(image: Image) -> dict[str, str]:
    """As the project had them, unless the image has moved to another split since."""
    name = image.file_name
    if isinstance(known := image.extra.get('cvat_subset'), str) and (
        (split_mentioned(known) or 'train') == (image.split or 'train')
    ):
        return {'name': name.removeprefix(f'{known}/'), 'subset': known}
    return {'name': name, 'subset': image.split} if image.split else {'name': name}


def _fields(box: Box, label: str) -> tuple[Json, Json]:
    """What CVAT has fields for, and the other attributes."""
    attributes = box.all_attributes
    fields = {
        'label': label,
        'source': 'manual' if box.origin == 'drawn' else 'auto',
        'occluded': 0,
    }
    for key in _FIELDS:
        if isinstance(value := attributes.get(key), int) and (value or key == 'occluded'):
            fields[key] = int(attributes.pop(key))
    return fields, attributes


def _elements(box: Box, fields: Json, attributes: Json, groups: Iterator[int]) -> list[str]:
    """An outline stands alone if it spans its box, and otherwise in a group with it."""
    outlines, extent = _outlines(box) if box.extra.get('segmentation') else ([], None)
    spanned = extent is not None and np.allclose(extent, box.xywh, rtol=0, atol=1e-6)
    corners = dict(zip(_CORNERS, to_corners(box.xywh), strict=True))
    shapes = outlines if spanned else [('box', corners), *outlines]
    if len(shapes) > 1 and 'group_id' not in fields:
        fields = fields | {'group_id': next(groups)}
    listed = ''.join(
        f'\n  <attribute name="{escaped(name)}">{escaped(value)}</attribute>'
        for name, value in attributes.items()
    )
    return [element(tag, listed, **fields, **geometry) for tag, geometry in shapes]


def _outlines(box: Box) -> tuple[list[tuple[str, Json]], Any]:
    """The tag and the geometry of each piece, and the box around them."""
    from ..annotations.outlines import Outline  # slow to import

    if not Outline.of(box.extra):
        return [], None
    if isinstance(given := box.extra['segmentation'], list):
        rings = [np.array(ring, float).reshape(-1, 2) for ring in given if np.size(ring) > 4]
        points = (';'.join(','.join(map(attribute_text, xy)) for xy in r.tolist()) for r in rings)
        extent = around(np.concatenate(rings).ravel().tolist()).xywh
        return [('polygon', {'points': each}) for each in points], extent
    if isinstance(given['counts'], list):
        given = pycocotools.mask.frPyObjects(given, *given['size'])
    x, y, width, height = extent = pycocotools.mask.toBbox(given).astype(int).tolist()
    pixels = pycocotools.mask.decode(given)[y : y + height, x : x + width].ravel()
    runs = np.diff(np.flatnonzero(np.diff(pixels, prepend=0, append=2)), prepend=0)
    return [('mask', dict(zip(_MASK, extent, strict=True), rle=', '.join(map(str, runs))))], extent


def _label(name: str, attribute_names: Iterable[str]) -> str:
    """CVAT drops the attributes that a label does not declare."""
    as_text = leaves(mutable='False', input_type='text', default_value='', values='')
    declared = (element('attribute', leaves(name=name), as_text) for name in attribute_names)
    return element('label', leaves(name=name), element('attributes', *declared))
