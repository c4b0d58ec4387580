"""Pascal VOC folders, an XML file an image. Coordinates count from 0, as in CVAT and Datumaro."""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from xml.etree.ElementTree import Element

from ..annotations import Annotations, InputError
from ..annotations.names import as_path, without_suffix
from ..annotations.problems import counted
from ..annotations.split_names import Split, split_named, strictest
from .files import json_bytes, read_json, read_text, text_lines, walk, write_folder
from .markup import document, element, escaped, leaves, read_xml
from .reading import OTHER_FILES, Reading
from .shapes import Shape, from_corners, polygon, to_corners
from .values import Json, attribute_text, attribute_value, expect, number, side, text
from .writing import Box, boxes_by_image, losses, relative_names

SUFFIX = ''

# Without it, CVAT and Datumaro expect the 20 classes of the original challenge.
_CLASS_FILE = 'dataset_meta.json'
# Beside ImageSets/Main: the splits of images without an XML file, which no trainer should load.
_UNLABELLED = 'Unlabelled'
_CORNERS = ('xmin', 'ymin', 'xmax', 'ymax')
_FLAGS = ('truncated', 'occluded', 'difficult')
_KNOWN = ('bndbox', 'robndbox', 'object', 'part', 'polygon', 'actions', 'attributes')
_RENAMED = {'confidence': 'score', 'conf': 'score', 'trackid': 'track_id'}


def read(reading: Reading) -> None:
    alone = reading.path.is_file()
    root = reading.path.parent if alone else reading.path
    if not (files := reading.files_of_images('.xml')):
        raise InputError(f'{root} holds no XML files.')
    if (class_file := root / _CLASS_FILE).is_file():
        with reading.in_file(class_file):
            meta = expect(read_json(class_file), dict, 'the file')
            for name in expect(meta.get('labels', []), list, 'labels'):
                reading.declare_class(text(name, 'each label'))
    for file in files:
        with reading.in_file(file):
            content = read_xml(file)
            if content.tag != 'annotation' and not alone:
                reading.tally[OTHER_FILES] += 1
                continue
            if content.tag != 'annotation':
                raise InputError(f'not Pascal VOC (the root is <{content.tag}>, not <annotation>)')
            size = (side(_text(content, f'size/{key}'), key) for key in ('width', 'height'))
            image = reading.add_image_of(file, _text(content, 'filename'), *size)
            objects = content.findall('.//object')
            if not objects:
                reading.add_empty_file(image, vouched=content.get('verified') == 'yes')
            for position, parent in enumerate(objects, 1):
                with reading.at(f'object {position}', file):
                    _read_object(reading, image, parent)
    if not alone:
        reading.add_unlabelled_images()
        _mark_splits(reading, root.parent / 'ImageSets' if root.name == 'Annotations' else root)


def _text(parent: Element, path: str) -> str:
    return parent.findtext(path, '').strip()


def _mark_splits(reading: Reading, root: Path) -> None:
    """From ImageSets/Main, where trainval.txt repeats train.txt and val.txt."""
    listed: defaultdict[str, list[Split]] = defaultdict(list)
    for file in walk(root):
        is_list = file.parent.name in ('Main', _UNLABELLED) and file.parts[-3:-2] == ('ImageSets',)
        if is_list and (split := split_named(file.stem)):
            with reading.in_file(file):
                for line in read_text(file).splitlines():
                    listed[line.strip()].append(split)
    for i, image in enumerate(reading.images if listed else ()):
        stem = without_suffix(as_path(image.file_name))
        splits = listed.get(str(stem)) or listed.get(stem.name, [])
        reading.images[i] = replace(image, split=strictest(splits) or image.split)


def _read_object(reading: Reading, image: int, parent: Element) -> None:
    names = [text((each.text or '').strip(), '<name>') for each in parent.iterfind('name')]
    attributes = _attributes(parent)
    reading.tally['Boxes of parts, such as heads, left out'] += len(parent.findall('.//part'))
    if (turned := parent.find('robndbox')) is not None:  # roLabelImg's
        x, y, width, height, angle = _numbers(turned, 'cx', 'cy', 'w', 'h', 'angle')
        attributes['rotation'] = math.degrees(angle)
        shapes = [Shape([x - width / 2, y - height / 2, width, height])]
    else:  # Ybat writes an object for each class, with all its boxes
        shapes = [from_corners(*_numbers(box, *_CORNERS)) for box in parent.iterfind('bndbox')]
    if not shapes:
        raise InputError('<bndbox> is missing')
    if len(set(names)) != 1 and len(names) != len(shapes):
        raise InputError('each <bndbox> needs one <name>' if names else '<name> is missing')
    if len(points := parent.findall('polygon/*')) > 5 and len(shapes) == 1:  # Roboflow's
        with suppress(InputError):
            shapes = [shapes[0]._replace(outline=polygon(point.text for point in points).outline)]
    reading.tally['Points and other marks beside a box, left out'] += any(
        len(child) for child in parent if child.tag not in _KNOWN
    )
    for shape, name in zip(shapes, cycle(names)):
        reading.add_box(image, name, shape, attributes)


def _attributes(parent: Element) -> Json:
    fields = {
        _RENAMED.get(child.tag, child.tag): attribute_value(value)
        for child in (*parent, *parent.iterfind('actions/*'))
        if (value := (child.text or '').strip()) not in ('', 'Unspecified')
        and child.tag not in ('name', 'type')
    }
    attributes = {key: True for key in _FLAGS if fields.pop(key, 0) == 1} | fields
    for attribute in parent.iterfind('attributes/attribute'):
        attributes[_text(attribute, 'name')] = attribute_value(_text(attribute, 'value'))
    return attributes


def _numbers(parent: Element, *keys: str) -> list[float]:
    if repeated := [key for key in keys if len(parent.findall(key)) > 1]:
        raise InputError(f'<{repeated[0]}> is repeated: give each box a <{parent.tag}> of its own')
    return [number(_text(parent, key), f'<{key}>') for key in keys]


def write(labels: Annotations, path: Path) -> list[str]:
    names = relative_names(labels.images)
    files: dict[str, bytes | Callable[[], bytes]] = {}
    image_sets: defaultdict[str, list[str]] = defaultdict(list)
    default = 'train' if any(image.split for image in labels.images) else 'default'
    for name, (image, boxes) in zip(names, boxes_by_image(labels), strict=True):
        stem, labelled = str(without_suffix(name)), boxes or image.complete
        if image.path:
            files[f'JPEGImages/{name}'] = image.path.read_bytes
        if labelled or image.split:
            folder = 'Main' if labelled else _UNLABELLED
            image_sets[f'ImageSets/{folder}/{image.split or default}.txt'].append(stem)
        if labelled:
            files[f'Annotations/{stem}.xml'] = document(
                'annotation',
                leaves(folder='JPEGImages', filename=str(name)),
                element('size', leaves(width=image.width, height=image.height, depth=3))
                if image.size
                else '',
                *(_object(box, labels.class_names[box.label]) for box in boxes),
                **{} if boxes else {'verified': 'yes'},  # labelImg's mark
            )
    files |= {name: text_lines(stems) for name, stems in image_sets.items()}
    files[_CLASS_FILE] = json_bytes({'labels': labels.class_names})
    write_folder(path, files)
    notes = losses(labels, 'VOC', 'crowd flags', 'outlines', 'empty answers', 'completeness marks')
    if unlabelled := len(names) - sum(name.startswith('Annotations/') for name in files):
        notes.append(
            f'Left {counted(unlabelled, "image")} without an XML file, as an empty one would mean '
            'checked and empty.'
        )
    return notes


def _object(box: Box, class_name: str) -> str:
    attributes = box.all_attributes
    truncated, occluded, difficult = (attributes.pop(key, 0) in (1, '1') for key in _FLAGS)
    difficult |= box.crowd  # the nearest that VOC has to a region to ignore
    left, top, right, bottom = map(attribute_text, to_corners(box.xywh))
    listed = ''.join(
        f'<attribute><name>{escaped(name)}</name><value>{escaped(value)}</value></attribute>'
        for name, value in attributes.items()
    )
    return (
        f'<object><name>{escaped(class_name)}</name><truncated>{truncated:d}</truncated>'
        f'<occluded>{occluded:d}</occluded><difficult>{difficult:d}</difficult>\n'
        f'  <bndbox><xmin>{left}</xmin><ymin>{top}</ymin>'
        f'<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox>\n'
        f'  <attributes>{listed}</attributes>\n</object>\n'
    )
