"""YOLO folders: a text file an image, and the classes in data.yaml or classes.txt."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import numpy as np
import yaml

from ..annotations import Annotations, Image, InputError
from ..annotations.geometry import to_xyxy
from ..annotations.names import without_suffix
from ..annotations.problems import counted
from .files import FORMAT_VERSION, json_bytes, read_json, read_text, text_lines, write_folder
from .image_folder import ImageFolder
from .reading import EMPTY_FILES, ENCLOSED, Reading
from .values import XYWH, enclosing, expect, number, side, whole
from .writing import Box, boxes_by_image, image_copies, losses, relative_names, required_size
from .yolo_layout import MAX_CLASSES, Layout

SUFFIX = ''
# Ultralytics skips an image whose rows have a sixth column, so scores and origins go here.
SIDE_FILE = 'mmcompletr.json'

_MAX_SHARE = 2  # a box may reach outside its image, but a value above this is in pixels
_PIXEL_DECIMALS = 6  # what is left of a coordinate after its time as a 12-digit share


def read(reading: Reading) -> None:
    layout = Layout.find(reading.path)
    root, classes = layout.root, layout.classes()
    for index, name in classes.items():
        reading.declare_class(name, index + 1)
    if layout.class_file:
        reading.sources.append(layout.class_file)
    else:
        reading.warn('there is no data.yaml or classes.txt, so classes are named by their numbers')
    if from_label_studio := (root / 'notes.json').is_file():
        reading.warn(
            "Label Studio's YOLO export keeps only one answer for each image, and no authors; "
            'its JSON export keeps them all'
        )

    recorded = _read_side_file(reading, root / SIDE_FILE)
    if not reading.folder:
        _use_own_images(reading, root, recorded)
    for file in layout.label_files():
        with reading.in_file(file):
            stem = _image_stem(file.relative_to(root), from_label_studio)
            record = recorded.get(stem, {})
            image = _add_image(reading, stem, record)
            _read_rows(reading, file, image, layout, classes, record)
    reading.add_unlabelled_images()
    _mark_splits(reading, layout)


def _read_side_file(reading: Reading, path: Path) -> dict[str, dict[str, Any]]:
    """What we recorded of each image, by its path without a suffix."""
    recorded = {}
    if path.is_file():
        with reading.in_file(path):
            images = expect(read_json(path), dict, 'the file').get('images')
            for name, record in expect(images, dict, 'images').items():
                stem = str(without_suffix(PurePosixPath(name)))
                recorded[stem] = {**expect(record, dict, name), 'name': name}
    return recorded


def _use_own_images(reading: Reading, root: Path, recorded: dict[str, dict[str, Any]]) -> None:
    folder = ImageFolder(root / 'images' if (root / 'images').is_dir() else root)
    if folder.files:
        reading.folder = folder
        return
    if not recorded:
        raise InputError(f"{root}: YOLO needs the images' sizes, and has no images. Give --images.")
    for record in recorded.values():
        with reading.at(record['name'], root / SIDE_FILE):
            reading.add_image(
                record['name'], *(side(record.get(k), k) for k in ('width', 'height'))
            )


def _image_stem(label_file: Path, from_label_studio: bool) -> str:
    *folders, name = label_file.with_suffix('').parts
    if 'labels' in folders:
        folders.remove('labels')
    if from_label_studio:  # it names label files after the end of the image's URL
        name = unquote(name.removeprefix('?d='))
    return '/'.join([*folders, name])


def _add_image(reading: Reading, stem: str, record: dict[str, Any]) -> int:
    if reading.folder:
        file = reading.folder.find(stem)
        frame = reading.folder.frame(file)
        return reading.add_labelled_image(str(file), frame.width, frame.height)
    if not record:
        raise InputError('the image is missing (give --images)')
    return reading.add_labelled_image(record['name'])


def _read_rows(
    reading: Reading,
    file: Path,
    image: int,
    layout: Layout,
    classes: dict[int, str],
    record: dict[str, Any],
) -> None:
    # Keyed by the row's text, so that a row that was edited since counts as drawn.
    attributes_of = defaultdict(list)
    for box in reversed(expect(record.get('boxes', []), list, SIDE_FILE)):
        attributes_of[str(expect(box, dict, SIDE_FILE).pop('row', ''))].append(box)
    lines = [line.strip() for line in read_text(file).splitlines()]
    if not any(lines):
        reading.add_view(image)
        reading.tally[EMPTY_FILES] += 1
    for line_number, line in enumerate(lines, 1):
        if not line or line.startswith('#'):
            continue
        with reading.at(f'line {line_number}', file):
            first, *cells = _cells(line)
            index = whole(first, 'the class')
            while not layout.class_file and len(classes) <= index < MAX_CLASSES:
                reading.declare_class(classes.setdefault(len(classes), str(len(classes))))
            if index not in classes:
                raise InputError(f'unknown class (number {index} of {len(classes)}, from 0)')
            if 'kpt_shape' in layout.settings:
                del cells[4:]
            values = [number(cell, 'each value') for cell in cells]
            attributes = attributes_of[line].pop() if attributes_of[line] else {}
            if len(values) == 5:
                attributes['score'] = values.pop()
            xywh = _pixels(values, required_size(reading.images[image], 'YOLO'))
            reading.tally[ENCLOSED] += len(values) > 4
            reading.add_box(image, classes[index], xywh, attributes)


def _cells(line: str) -> list[str]:
    """Commas separate values only where nothing else does; otherwise they are decimal marks."""
    cells = re.split(r',?[\s;]+', line.rstrip(',;'))
    return cells[0].split(',') if len(cells) == 1 else [cell.replace(',', '.') for cell in cells]


def _pixels(values: list[float], size: tuple[int, int]) -> XYWH:
    if len(values) < 4 or len(values) % 2:
        raise InputError(f'a row needs a class and a box or polygon (found {len(values)} values)')
    if max(values) > _MAX_SHARE:
        raise InputError(f'values must be shares of the image, not pixels (found {max(values):g})')
    pixels = [value * size[i % 2] for i, value in enumerate(values)]
    if len(pixels) > 4:
        return enclosing(pixels)
    x, y, width, height = pixels
    return [round(v, _PIXEL_DECIMALS) for v in (x - width / 2, y - height / 2, width, height)]


def _mark_splits(reading: Reading, layout: Layout) -> None:
    """Remember each image's split, so that writing YOLO again keeps validation apart."""
    split_of = layout.splits()
    reading.sources += [path for path in split_of if path.suffix == '.txt']
    if not (reading.folder and split_of):
        return
    for i, image in enumerate(reading.images):
        path = reading.folder.root.resolve() / image.file_name
        holders = (path.resolve(), *path.parents)
        if splits := [split_of[holder] for holder in holders if holder in split_of]:
            reading.images[i] = replace(image, extra={'split': splits[0]})


def write(labels: Annotations, path: Path) -> list[str]:
    # The loader finds labels by replacing the last /images/, so there may be only one.
    names = relative_names(labels.images, without='images')
    files = image_copies(labels.images, names, 'images')
    recorded = {}
    splits: dict[str, list[str]] = {'train': []}
    for name, (image, boxes) in zip(names, boxes_by_image(labels), strict=True):
        rows = _rows(image, boxes) if boxes else []
        if rows or image.complete:
            files[f'labels/{without_suffix(name)}.txt'] = text_lines(rows)
            split = image.extra['split'] if image.extra.get('split') in ('val', 'test') else 'train'
            splits.setdefault(split, []).append(f'./images/{name}')
        width, height = image.size or (None, None)
        details = [{'row': row, **box.attributes} for row, box in zip(rows, boxes, strict=True)]
        recorded[str(name)] = {'width': width, 'height': height, 'boxes': details}
    settings = {
        'train': 'train.txt',
        'val': 'train.txt',
        **{split: f'{split}.txt' for split in splits},
        'names': dict(enumerate(labels.class_names)),
    }
    files['data.yaml'] = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False).encode()
    files[SIDE_FILE] = json_bytes({'mmcompletr_format': FORMAT_VERSION, 'images': recorded})
    write_folder(path, files | {f'{split}.txt': text_lines(splits[split]) for split in splits})
    return _notes(labels, splits)


def _rows(image: Image, boxes: list[Box]) -> list[str]:
    corners = to_xyxy(np.array([box.xywh for box in boxes])) / (required_size(image, 'YOLO') * 2)
    start, end = np.hsplit(corners.clip(0, 1), 2)
    shares = np.hstack([(start + end) / 2, end - start]).tolist()
    return [
        f'{box.label} {x:.12g} {y:.12g} {width:.12g} {height:.12g}'
        for box, (x, y, width, height) in zip(boxes, shares, strict=True)
    ]


def _notes(labels: Annotations, splits: dict[str, list[str]]) -> list[str]:
    notes = []
    sizes = np.reshape([image.size or (0, 0) for image in labels.images], (-1, 2))
    corners = labels.boxes.xyxy.round(_PIXEL_DECIMALS)
    outside = (corners[:, :2] < 0) | (corners[:, 2:] > sizes[labels.boxes.image])
    if clipped := outside.any(1).sum():
        notes.append(f'Clipped {counted(clipped, "box")} to the image, as YOLO requires.')
    if unlabelled := len(labels.images) - sum(map(len, splits.values())):
        notes.append(
            f'Left {counted(unlabelled, "image")} without a label file and out of the lists, as '
            'YOLO would train on them as background.'
        )
    if 'val' not in splits:
        notes.append('data.yaml validates on the training images, as there is no val split.')
    if not any(image.path for image in labels.images):
        notes.append('No images were copied: give --images, or put them into images/.')
    lost = ('crowd flags', 'annotators', 'empty answers', 'outlines', 'attributes')
    return notes + losses(labels, 'YOLO', *lost, 'completeness marks')
