"""Pascal VOC folders, an XML file an image. Coordinates count from 0, as in CVAT and Datumaro."""

import math
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import Element

from ..annotations import Annotations, Image, InputError
from ..annotations.names import as_path, without_suffix
from ..annotations.problems import counted
from .files import add_children, json_bytes, read_xml, text_lines, walk, write_folder, xml_bytes
from .reading import EMPTY_FILES, Reading
from .values import (
    attribute_text,
    attribute_value,
    from_corners,
    number,
    side,
    text,
    to_corners,
)
from .writing import Box, boxes_by_image, image_copies, losses, relative_names

SUFFIX = ''

_CORNERS = ('xmin', 'ymin', 'xmax', 'ymax')
_FLAGS = ('truncated', 'occluded', 'difficult')


def read(reading: Reading) -> None:
    alone = reading.path.is_file()
    root = reading.path.parent if alone else reading.path
    files = [reading.path] if alone else [f for f in walk(root) if f.suffix.lower() == '.xml']
    if not files:
        raise InputError(f'{root} holds no XML files.')
    for file in files:
        with reading.in_file(file):
            document = read_xml(file)
            if document.tag != 'annotation':
                raise InputError(f'not Pascal VOC (the root is <{document.tag}>, not <annotation>)')
            size = (side(_text(document, f'size/{key}'), key) for key in ('width', 'height'))
            name = _image_name(reading, file.relative_to(root), _text(document, 'filename'))
            image = reading.add_labelled_image(name, *size)
            objects = document.findall('.//object')
            if not objects:
                reading.add_view(image)
                reading.tally[EMPTY_FILES] += 1
            for position, element in enumerate(objects, 1):
                with reading.at(f'object {position}', file):
                    _read_object(reading, image, element)
    if not alone:
        reading.add_unlabelled_images()


def _text(element: Element, path: str) -> str:
    return element.findtext(path, '').strip()


def _image_name(reading: Reading, file: Path, written: str) -> str:
    """Prefer the XML file's own name, as <filename> goes stale when people rename both."""
    parts = (part for part in file.with_suffix('').parts if part.lower() != 'annotations')
    own, named = PurePosixPath(*parts), as_path(written).name
    if not reading.folder:
        return str(own.parent / (named or own.name))
    if named and without_suffix(PurePosixPath(named)).name == own.name:
        own = own.parent / named
    try:
        return str(reading.folder.find(str(own)))
    except InputError:
        if not named:
            raise
        return str(reading.folder.find(written))


def _read_object(reading: Reading, image: int, element: Element) -> None:
    attributes: dict[str, Any] = {key: True for key in _FLAGS if _text(element, key) == '1'}
    for attribute in element.iterfind('attributes/attribute'):
        attributes[_text(attribute, 'name')] = attribute_value(_text(attribute, 'value'))
    if element.find('robndbox') is None:
        xywh = from_corners(*_numbers(element, 'bndbox', _CORNERS))
    else:  # roLabelImg's
        x, y, width, height, angle = _numbers(element, 'robndbox', ('cx', 'cy', 'w', 'h', 'angle'))
        xywh = [x - width / 2, y - height / 2, width, height]
        attributes['rotation'] = math.degrees(angle)
    reading.add_box(image, text(_text(element, 'name'), '<name>'), xywh, attributes)


def _numbers(element: Element, tag: str, keys: tuple[str, ...]) -> list[float]:
    return [number(_text(element, f'{tag}/{key}'), f'<{key}>') for key in keys]


def write(labels: Annotations, path: Path) -> list[str]:
    names = relative_names(labels.images)
    files = image_copies(labels.images, names, 'JPEGImages')
    stems = []
    for name, (image, boxes) in zip(names, boxes_by_image(labels), strict=True):
        if boxes or image.complete:
            stems.append(str(without_suffix(name)))
            document = _document(image, name, boxes, labels.class_names)
            files[PurePosixPath(f'Annotations/{stems[-1]}.xml')] = xml_bytes(document)
    files[PurePosixPath('ImageSets/Main/default.txt')] = text_lines(stems)
    # Without a list of classes, CVAT and Datumaro expect the 20 of the original challenge.
    files[PurePosixPath('dataset_meta.json')] = json_bytes({'labels': labels.class_names})
    write_folder(path, files)
    notes = losses(labels, 'VOC', 'crowd flags', 'outlines', 'empty answers', 'completeness marks')
    if unlabelled := len(names) - len(stems):
        notes.append(
            f'Left {counted(unlabelled, "image")} without an XML file, as an empty one would mean '
            'checked and empty.'
        )
    return notes


def _document(
    image: Image, name: PurePosixPath, boxes: list[Box], classes: tuple[str, ...]
) -> Element:
    root = add_children(Element('root'), 'annotation', folder='JPEGImages', filename=name)
    if image.size:
        add_children(root, 'size', width=image.width, height=image.height, depth=3)
    for box in boxes:
        attributes = box.all_attributes
        flags = {key: int(attributes.pop(key, 0) in (1, '1')) for key in _FLAGS}
        flags['difficult'] |= box.crowd  # the nearest that VOC has to a region to ignore
        element = add_children(root, 'object', name=classes[box.label], **flags)
        corners = map(attribute_text, to_corners(box.xywh))
        add_children(element, 'bndbox', **dict(zip(_CORNERS, corners, strict=True)))
        listed = add_children(element, 'attributes')
        for key, value in attributes.items():
            add_children(listed, 'attribute', name=key, value=attribute_text(value))
    return root
