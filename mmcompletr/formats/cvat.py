"""CVAT for images 1.1."""

import re
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from ..annotations import Annotations, InputError
from .files import add_children, read_xml, write_atomically, xml_bytes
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
    for position, element in enumerate(root.iter('image'), 1):
        with reading.at(f'image {position}'):
            size = (side(element.get(key), key) for key in ('width', 'height'))
            image = reading.add_labelled_image(text(element.get('name'), 'name'), *size)
            for shape_position, shape in enumerate(element, 1):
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
    root = add_children(Element('root'), 'annotations', version='1.1')
    task = add_children(
        SubElement(root, 'meta'), 'task', size=len(labels.images), mode='annotation'
    )
    attribute_names: dict[str, None] = {}
    for frame, (image, boxes) in enumerate(boxes_by_image(labels)):
        element = SubElement(root, 'image', id=str(frame), name=image.file_name)
        if image.size:
            element.attrib.update(width=str(image.width), height=str(image.height))
        for box in boxes:
            attribute_names |= dict.fromkeys(_add_box(element, box, labels.class_names[box.label]))
    _declare_labels(task, labels.class_names, list(attribute_names))
    write_atomically(path, xml_bytes(root))
    return losses(
        labels,
        'CVAT XML',
        *('crowd flags', 'outlines', 'empty answers'),
        *('checked-and-empty marks', 'completeness marks'),
    )


def _add_box(image: Element, box: Box, label: str) -> list[str]:
    """Returns the names of the attributes that the box has."""
    attributes = box.all_attributes
    element = SubElement(
        image,
        'box',
        dict(zip(_CORNERS, map(attribute_text, to_corners(box.xywh)), strict=True)),
        label=label,
        source='manual' if box.origin == 'drawn' else 'auto',
        occluded=str(int(attributes.pop('occluded', 0) in (1, '1'))),
        z_order='0',
    )
    for name, value in attributes.items():
        SubElement(element, 'attribute', name=name).text = attribute_text(value)
    return list(attributes)


def _declare_labels(task: Element, classes: tuple[str, ...], attribute_names: list[str]) -> None:
    """CVAT drops the attributes that a label does not declare."""
    listed = SubElement(task, 'labels')
    for class_name in classes:
        attributes = SubElement(add_children(listed, 'label', name=class_name), 'attributes')
        for name in attribute_names:
            add_children(
                attributes,
                'attribute',
                name=name,
                mutable=False,
                input_type='text',
                default_value='',
                values='',
            )
