"""CVAT for images 1.1."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from ..annotations import Annotations, Image, InputError
from ..annotations.split_names import split_mentioned
from .files import write_atomically
from .markup import document, element, escaped, leaves, read_xml
from .reading import ENCLOSED, NOT_BOXES, Reading
from .values import (
    XYWH,
    around_ellipse,
    attribute_text,
    attribute_value,
    enclosing,
    from_corners,
    number,
    side,
    text,
    to_corners,
)
from .writing import Box, boxes_by_image, losses

SUFFIX = '.xml'

_CORNERS = ('xtl', 'ytl', 'xbr', 'ybr')
_SHAPES = ('box', 'polygon', 'ellipse', 'mask')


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
            for shape_position, shape in enumerate(listed, 1):
                if shape.tag not in _SHAPES:
                    reading.tally[NOT_BOXES] += 1
                    continue
                with reading.at(f'image {position}, {shape.tag} {shape_position}'):
                    _read_shape(reading, image, shape)


def _read_shape(reading: Reading, image: int, shape: Element) -> None:
    def numbers(*keys: str) -> list[float]:
        return [number(shape.get(key), key) for key in keys]

    attributes: dict[str, Any] = {
        attribute.get('name', ''): attribute_value((attribute.text or '').strip())
        for attribute in shape.iterfind('attribute')
    }
    if shape.get('occluded') == '1':
        attributes['occluded'] = True
    degrees = number(shape.get('rotation') or 0, 'rotation')
    xywh: XYWH
    if shape.tag == 'box':
        xywh = from_corners(*numbers(*_CORNERS))
        if degrees:
            attributes['rotation'] = degrees
    elif shape.tag == 'polygon':
        xywh = enclosing([number(v, 'points') for v in re.split('[,;]', shape.get('points', ''))])
    elif shape.tag == 'ellipse':
        xywh = around_ellipse(numbers('cx', 'cy', 'rx', 'ry'), degrees)
    else:
        xywh = numbers('left', 'top', 'width', 'height')
    reading.tally[ENCLOSED] += shape.tag != 'box'
    reading.add_box(image, shape.get('label') or reading.unnamed_class(), xywh, attributes)


def write(labels: Annotations, path: Path) -> list[str]:
    frames = []
    attribute_names: dict[str, Any] = {}
    for frame, (image, boxes) in enumerate(boxes_by_image(labels)):
        size = {'width': image.width, 'height': image.height} if image.size else {}
        shapes = (_box(box, labels.class_names[box.label]) for box in boxes)
        frames.append(element('image', *shapes, id=frame, **_name_and_subset(image), **size))
        for box in boxes:
            attribute_names |= box.all_attributes
    attribute_names.pop('occluded', None)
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
        *('crowd flags', 'outlines', 'empty answers'),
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


def _box(box: Box, label: str) -> str:
    attributes = box.all_attributes
    occluded = attributes.pop('occluded', 0) in (1, '1')
    source = 'manual' if box.origin == 'drawn' else 'auto'
    left, top, right, bottom = map(attribute_text, to_corners(box.xywh))
    listed = ''.join(
        f'  <attribute name="{escaped(name)}">{escaped(value)}</attribute>\n'
        for name, value in attributes.items()
    )
    return (
        f'<box label="{escaped(label)}" source="{source}" occluded="{occluded:d}" '
        f'xtl="{left}" ytl="{top}" xbr="{right}" ybr="{bottom}">\n{listed}</box>\n'
    )


def _label(name: str, attribute_names: Iterable[str]) -> str:
    """CVAT drops the attributes that a label does not declare."""
    as_text = leaves(mutable='False', input_type='text', default_value='', values='')
    declared = (element('attribute', leaves(name=name), as_text) for name in attribute_names)
    return element('label', leaves(name=name), element('attributes', *declared))
