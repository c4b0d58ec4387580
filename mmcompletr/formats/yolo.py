"""YOLO folders: a text file an image, and the classes in data.yaml or classes.txt."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import yaml

from ..annotations import Annotations, Image, InputError
from ..annotations.geometry import to_xyxy
from ..annotations.names import JPEG_ALIASES, without_suffix
from ..annotations.problems import counted
from ..annotations.split_names import split_named
from .files import FORMAT_VERSION, json_bytes, read_json, read_text, text_lines, write_folder
from .image_folder import ImageFolder
from .reading import EMPTY_FILES, ENCLOSED, OTHER_FILES, Reading
from .shell import shell_line
from .values import expect, number, side, whole
from .writing import (
    Box,
    boxes_by_image,
    image_copies,
    losses,
    relative_names,
    required_size,
    split_field,
)
from .yolo_layout import MAX_CLASSES, Layout, holds_rows
from .yolo_rows import PIXEL_DECIMALS, Columns, Row, cells_of
from .yolo_splits import Splits

SUFFIX = ''
# Ultralytics skips an image whose rows have a sixth column, so scores and origins go here.
SIDE_FILE = 'mmcompletr.json'

_DEFAULT_MAX_DETECTIONS = 300  # Ultralytics'
_PREDICTIONS = 'Label files without a folder of images beside theirs, left out as predictions'
_README = re.compile('readme|license|requirements', re.IGNORECASE)


class _LabelFile(NamedTuple):
    """``rows`` holds the number, text, class and other values of each line."""

    path: Path
    image: int
    record: dict[str, Any]
    rows: list[tuple[int, str, int, Row]]


def read(reading: Reading) -> None:
    layout = Layout.find(reading.path)
    reading.sources += filter(None, [layout.class_file, layout.notes_file])
    classes = layout.classes()
    _warn_of_gaps(reading, layout, classes)
    recorded = _read_side_file(reading, layout.root / SIDE_FILE)
    if not reading.folder:
        _use_own_images(reading, layout.root, recorded)
    files = _read_label_files(reading, layout, recorded)
    classes = classes or _numbered_classes(files)
    for index, name in classes.items():
        reading.declare_class(name, index + 1)
    columns = _columns(reading, layout, files)
    for file in files:
        with reading.at('its rows', file.path):
            _add_boxes(reading, file, columns, classes)
    reading.add_unlabelled_images()
    _mark_splits(reading, layout, recorded)


def _read_label_files(
    reading: Reading, layout: Layout, recorded: dict[str, dict[str, Any]]
) -> list[_LabelFile]:
    paths, predictions = layout.text_files()
    reading.tally[_PREDICTIONS] += len(predictions)
    files = []
    for path in paths:
        with reading.in_file(path):
            stem = _image_stem(relative := path.relative_to(layout.root))
            record = recorded.get(stem, {})
            if (image := _add_image(reading, path, stem, record)) is not None:
                reading.label_files[image] = relative
                files.append(_LabelFile(path, image, record, _parse(reading, path)))
    strangers = [
        path for path in paths if not _README.match(path.name) and not split_named(path.stem)
    ]
    if strangers and not files and not any(problem.fatal for problem in reading.problems):
        raise InputError(f'{strangers[0]} is no YOLO label file, and {layout.root} holds no other.')
    return files


def _warn_of_gaps(reading: Reading, layout: Layout, classes: dict[int, str]) -> None:
    if not classes:
        reading.warn('there is no data.yaml or classes.txt, so classes are named by their numbers')
    if layout.notes_file:
        reading.warn(
            "Label Studio's YOLO export keeps only one answer for each image, and no authors; "
            'its JSON export keeps them all'
        )


def _numbered_classes(files: list[_LabelFile]) -> dict[int, str]:
    used = (index for file in files for _, _, index, _ in file.rows if index < MAX_CLASSES)
    return {index: str(index) for index in range(max(used, default=-1) + 1)}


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
    reading.folder = ImageFolder.of_dataset(root)
    if reading.folder:
        return
    if not recorded:
        raise InputError(f"{root}: YOLO needs the images' sizes, and has no images. Give --images.")
    for record in recorded.values():
        with reading.at(record['name'], root / SIDE_FILE):
            reading.add_image(
                record['name'], *(side(record.get(k), k) for k in ('width', 'height'))
            )


def _image_stem(label_file: Path) -> str:
    *folders, name = label_file.with_suffix('').parts
    if 'labels' in folders:
        folders.remove('labels')
    if name.startswith('?d='):  # Label Studio names label files after the end of the image's URL
        name = unquote(name.removeprefix('?d='))
    return '/'.join([*folders, name])


def _add_image(reading: Reading, file: Path, stem: str, record: dict[str, Any]) -> int | None:
    """The image of a text file, or None for one that is no label file, such as a README."""
    try:
        if not reading.folder and not record:
            raise InputError('the image is missing (give --images)')
        name = reading.folder.find(stem, reading.subset) if reading.folder else record['name']
    except InputError:
        if holds_rows(file) or not (file.stat().st_size or split_named(file.stem)):
            raise
        reading.tally[OTHER_FILES] += not split_named(file.stem)
        return None
    image = reading.add_labelled_image(str(name))
    reading.size_of(image, 'YOLO gives boxes as shares of the image, and its size is unknown')
    return image


def _parse(reading: Reading, file: Path) -> list[tuple[int, str, int, Row]]:
    rows = []
    for line_number, line in enumerate(map(str.strip, read_text(file).splitlines()), 1):
        if line and not line.startswith('#'):
            with reading.at(f'line {line_number}', file):
                first, *cells = cells_of(line)
                index = whole(first, 'the class')
                row = [number(cell, 'each value') for cell in cells]
                if not all(map(math.isfinite, row)):
                    raise InputError('a value is not finite')
                rows.append((line_number, line, index, row))
    return rows


def _columns(reading: Reading, layout: Layout, files: list[_LabelFile]) -> Columns:
    long_rows = [[row for *_, row in file.rows if len(row) > 4] for file in files]
    keypoint_values, outlines = (
        layout.keypoint_values,
        layout.settings.get('task') in ('obb', 'segment'),
    )
    try:
        columns = Columns.of(long_rows, keypoint_values, outlines)
    except InputError as error:
        raise InputError(f'{layout.root}: {error}') from error
    if columns.keypoint_values != keypoint_values:
        reading.warn('the rows have keypoints, so they are read as poses, of which the box counts')
    return columns


def _add_boxes(
    reading: Reading, file: _LabelFile, columns: Columns, classes: dict[int, str]
) -> None:
    # Keyed by the row's text, so that a row that was edited since counts as drawn.
    recorded = defaultdict(list)
    for box in reversed(expect(file.record.get('boxes', []), list, SIDE_FILE)):
        recorded[str(expect(box, dict, SIDE_FILE).pop('row', ''))].append(box)
    if not file.rows:
        reading.add_view(file.image)
        reading.tally[EMPTY_FILES] += 1
    size = required_size(reading.images[file.image], 'YOLO')
    for line_number, line, index, row in file.rows:
        with reading.at(f'line {line_number}', file.path):
            if index not in classes:
                raise InputError(f'unknown class (number {index} of {len(classes)}, from 0)')
            xywh, attributes, was_outline = columns.box(row, size)
            reading.tally[ENCLOSED] += was_outline
            reading.tally['Rows whose last value is read as a track id'] += 'track_id' in attributes
            attributes |= recorded[line].pop() if recorded[line] else {}
            reading.add_box(file.image, classes[index], xywh, attributes)


def _mark_splits(reading: Reading, layout: Layout, recorded: dict[str, dict[str, Any]]) -> None:
    root = layout.root.resolve()
    places: dict[int, list[PurePath]] = {}
    for i, image in enumerate(reading.images):
        path = (reading.folder.root.resolve() if reading.folder else root) / image.file_name
        places[i] = [path.relative_to(root) if path.is_relative_to(root) else Path(image.file_name)]
    for i, file in reading.label_files.items():
        places[i].append(file)
    splits = Splits(layout.root, places)
    split_of = {} if reading.subset else splits.assign(layout.split_entries())
    reading.sources += splits.lists
    for entry in splits.unknown:
        reading.warn(f'a validation split holds none of the images ({entry})')
    for i, image in enumerate(reading.images):
        record = recorded.get(str(without_suffix(PurePosixPath(image.file_name))), {})
        split = split_of.get(i) or split_named(str(record.get('split'))) or image.split
        reading.images[i] = replace(image, split=split, extra={'split': split} if split else {})
    reading.take_splits_from_folders()
    if split_of:
        outside = sum(not reading.images[i].split for i in reading.label_files)
        reading.tally['Labelled images that no split lists, which count as training'] += outside


def write(labels: Annotations, path: Path) -> list[str]:
    # The loader finds labels by replacing the last /images/, so there may be only one.
    names = relative_names(labels.images, without='images')
    # It also passes over a JPEG under any other suffix.
    names = [n.with_suffix('.jpg') if n.suffix.lower() in JPEG_ALIASES else n for n in names]
    files = image_copies(labels.images, names, 'images')
    recorded = {}
    splits: dict[str, list[str]] = {'train': []}
    for name, (image, boxes) in zip(names, boxes_by_image(labels), strict=True):
        rows = _rows(image, boxes) if boxes else []
        if rows or image.complete:
            files[f'labels/{without_suffix(name)}.txt'] = text_lines(rows)
            split = image.split or split_named(str(image.extra.get('split'))) or 'train'
            splits.setdefault(split, []).append(f'./images/{name}')
        width, height = image.size or (None, None)
        details = [{'row': row, **box.attributes} for row, box in zip(rows, boxes, strict=True)]
        recorded[str(name)] = {
            'width': width,
            'height': height,
            'boxes': details,
            **split_field(image),
        }
    settings = {
        'train': 'train.txt',
        'val': 'train.txt',
        **{split: f'{split}.txt' for split in splits},
        'names': dict(enumerate(labels.class_names)),
    }
    files['data.yaml'] = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False).encode()
    files[SIDE_FILE] = json_bytes({'mmcompletr_format': FORMAT_VERSION, 'images': recorded})
    write_folder(path, files | {f'{split}.txt': text_lines(splits[split]) for split in splits})
    return [*_notes(labels, splits), _how_to_train(labels, path, bool(splits['train']))]


def _how_to_train(labels: Annotations, folder: Path, has_training_images: bool) -> str:
    if not has_training_images:
        return 'train.txt is empty, as no labelled image is in the training split.'
    command = ['yolo', 'detect', 'train', 'model=yolo11n.pt', f'data={folder / "data.yaml"}']
    # With room for images that are fuller than any here, and for false boxes.
    cap = 2 * int(np.bincount(labels.boxes.image, minlength=1).max())
    if cap > _DEFAULT_MAX_DETECTIONS:
        command.append(f'max_det={cap}')
    return f'To train on it with Ultralytics: {shell_line(*command)}'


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
    corners = labels.boxes.xyxy.round(PIXEL_DECIMALS)
    outside = (corners[:, :2] < 0) | (corners[:, 2:] > sizes[labels.boxes.image])
    if clipped := outside.any(1).sum():
        notes.append(f'Clipped {counted(clipped, "box")} to the image, as YOLO requires.')
    if unlabelled := len(labels.images) - sum(map(len, splits.values())):
        notes.append(
            f'Left {counted(unlabelled, "image")} without a label file and out of the lists, as '
            'YOLO would train on them as background.'
        )
    if 'val' not in splits:
        notes.append(
            'data.yaml validates on the training images, as there is no val split. --val makes one.'
        )
    if not any(image.path for image in labels.images):
        notes.append('No images were copied: give --images, or put them into images/.')
    lost = ('crowd flags', 'annotators', 'empty answers', 'outlines', 'attributes')
    return notes + losses(labels, 'YOLO', *lost, 'completeness marks')
