"""YOLO folders: a text file an image, and the classes in data.yaml or classes.txt."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import yaml

from ..annotations import Annotations, InputError
from ..annotations.geometry import to_xyxy
from ..annotations.names import as_path, without_suffix
from ..annotations.problems import counted
from .files import (
    FORMAT_VERSION,
    json_bytes,
    read_json,
    read_text,
    read_yaml,
    text_lines,
    walk,
    write_folder,
)
from .image_folder import ImageFolder
from .reading import EMPTY_FILES, ENCLOSED, Reading
from .recognition import YAML_SUFFIXES, YOLO_CLASS_FILES
from .values import enclosing, expect, number, side, text, whole
from .writing import boxes_by_image, image_copies, losses, relative_names, required_size

SUFFIX = ''
# Ultralytics skips an image whose rows have a sixth column, so scores and origins go here.
SIDE_FILE = 'mmcompletr.json'
SPLITS = ('train', 'val', 'test')

_NOT_LABELS = re.compile(r'(classes|train|val|valid|test|readme.*|requirements|license)\.txt')
_MAX_FRACTION = 2  # a box may reach outside its image, but a value above this is in pixels
_MAX_CLASSES = 1_000_000


def read(reading: Reading) -> None:
    class_file, settings = _find_settings(reading.path)
    root = _root(reading.path, class_file, settings)
    classes = _class_names(class_file, settings)
    if class_file:
        reading.sources.append(class_file)
    else:
        reading.warn('there is no data.yaml or classes.txt, so classes are named by their numbers')
    for index, name in classes.items():
        reading.declare_class(name, index + 1)

    if (root / 'notes.json').is_file():
        reading.warn(
            "Label Studio's YOLO export keeps only one answer for each image, and no authors; "
            'its JSON export keeps them all'
        )

    recorded = _read_side_file(root / SIDE_FILE)
    folder = reading.folder or ImageFolder(root / 'images' if (root / 'images').is_dir() else root)
    if reading.folder or folder.files:
        reading.folder = folder
    elif not recorded:
        raise InputError(
            f'{root}: YOLO boxes are shares of images that are not here. Give --images.'
        )
    else:
        for name, entry in recorded.items():
            with reading.at(name, root / SIDE_FILE):
                reading.add_image(name, *(side(entry.get(k), k) for k in ('width', 'height')))

    names = {without_suffix(PurePosixPath(name)): name for name in recorded}
    for file in _label_files(root):
        with reading.in_file(file):
            parts = list(file.relative_to(root).with_suffix('').parts)
            if 'labels' in parts[:-1]:
                parts.remove('labels')
            stem = PurePosixPath(*parts)
            image = _image_of(reading, stem, names)
            boxes = recorded.get(names.get(stem, ''), {}).get('boxes', [])
            _read_rows(reading, file, image, classes, boxes, 'kpt_shape' in settings)
    reading.add_unlabelled_images()
    _mark_splits(reading, root, settings)


def _find_settings(path: Path) -> tuple[Path | None, dict[str, Any]]:
    """The file that names the classes and, if it is YAML, what it holds."""
    files = [path]
    if path.is_dir():
        files = sorted(walk(path), key=lambda f: (len(f.parts), f.stem != 'data'))
        if path.resolve().name == 'labels':
            files += sorted((path / '..').iterdir())
    for file in files:
        if file.suffix.lower() in YAML_SUFFIXES:
            settings = read_yaml(file)
            if isinstance(settings, dict):
                settings = {key.lower(): value for key, value in settings.items()}
                if settings.keys() & {'names', 'nc'}:
                    return file, settings
            if file == path or file.stem == 'data':
                raise InputError(f'{file}: there is no "names" list of the classes.')
    return next((file for file in files if file.name.lower() in YOLO_CLASS_FILES), None), {}


def _root(path: Path, class_file: Path | None, settings: dict[str, Any]) -> Path:
    """The folder with the labels. A copied dataset's ``path`` may still name the original."""
    here = path if path.is_dir() else path.parent
    if class_file and isinstance(settings.get('path'), str) and not (here / 'labels').is_dir():
        named = class_file.parent / settings['path'].replace('\\', '/')
        if named.is_dir() and (
            named.resolve().is_relative_to(here.resolve()) or not _label_files(here)
        ):
            return named
    return here


def _class_names(file: Path | None, settings: dict[str, Any]) -> dict[int, str]:
    if file is None:
        return {}
    if not settings:
        lines = [line.strip() for line in read_text(file).rstrip().splitlines()] or ['']
        if '' in lines:
            raise InputError(
                f'{file}, line {lines.index("") + 1}: an empty line leaves the class numbers in '
                'doubt. Remove it, or name that class.'
            )
        return dict(enumerate(lines))
    names = settings.get('names') or range(
        min(whole(settings.get('nc'), f'{file}: nc'), _MAX_CLASSES)
    )
    if not isinstance(names, dict | range):
        names = expect(names, list, f'{file}: names')
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    classes = {whole(i, f'{file}: a class number'): text(n, f'{file}: a class') for i, n in pairs}
    return dict(sorted(classes.items()))


def _read_side_file(path: Path) -> dict[str, dict[str, Any]]:
    if not path.is_file():
        return {}
    images = expect(expect(read_json(path), dict, str(path)).get('images'), dict, f'{path}: images')
    return {name: expect(entry, dict, f'{path}: {name}') for name, entry in images.items()}


def _label_files(root: Path) -> list[Path]:
    files = [file for file in walk(root) if file.suffix.lower() == '.txt']
    proper = [file for file in files if 'labels' in file.relative_to(root).parts]
    if proper:
        return [file for file in proper if file.name.lower() != 'classes.txt']
    return [file for file in files if not _NOT_LABELS.fullmatch(file.name.lower())]


def _image_of(reading: Reading, stem: PurePosixPath, names: dict[PurePosixPath, str]) -> int:
    if reading.folder:
        file = reading.folder.find(str(stem))
        frame = reading.folder.frame(file)
        return reading.add_labelled_image(str(file), frame.width, frame.height)
    if stem not in names:
        raise InputError('the image is missing (give --images)')
    return reading.add_labelled_image(names[stem])


def _read_rows(
    reading: Reading,
    file: Path,
    image: int,
    classes: dict[int, str],
    recorded: list[Any],
    has_keypoints: bool,
) -> None:
    size = required_size(reading.images[image], 'YOLO')
    # Keyed by the row's text, so that a row that was edited since counts as drawn.
    attributes_of = defaultdict(list)
    for box in reversed(expect(recorded, list, SIDE_FILE)):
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
            if index < 0 or (classes and index not in classes):
                raise InputError(f'unknown class (number {index} of {len(classes)}, from 0)')
            values = [
                number(cell, 'each value') for cell in (cells[:4] if has_keypoints else cells)
            ]
            attributes = attributes_of[line].pop() if attributes_of[line] else {}
            if len(values) == 5:
                attributes['score'] = values.pop()
            reading.tally[ENCLOSED] += len(values) > 4
            name = classes.get(index, str(index))
            reading.add_box(image, name, _pixels(values, size), attributes)


def _cells(line: str) -> list[str]:
    """Commas separate values only where nothing else does; otherwise they are decimal marks."""
    cells = re.split(r',?[\s;]+', line.rstrip(',;'))
    return cells[0].split(',') if len(cells) == 1 else [cell.replace(',', '.') for cell in cells]


def _pixels(values: list[float], size: tuple[int, int]) -> list[float]:
    if len(values) < 4 or len(values) % 2:
        raise InputError(f'a row needs a class and a box or polygon (found {len(values)} values)')
    if max(values) > _MAX_FRACTION:
        raise InputError(f'values must be shares of the image, not pixels (found {max(values):g})')
    if len(values) == 4:
        x, y, width, height = values
        shares: Sequence[float] = [x - width / 2, y - height / 2, width, height]
        return [round(share * side, 6) for share, side in zip(shares, size * 2, strict=True)]
    return list(enclosing([value * size[i % 2] for i, value in enumerate(values)]))


def _mark_splits(reading: Reading, root: Path, settings: dict[str, Any]) -> None:
    """Remember each image's split, so that writing YOLO again keeps validation apart."""
    if not reading.folder:
        return
    split_of: dict[Path, str] = {}
    for split in SPLITS:
        entries = settings.get(split) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            path = _below(root, text(entry, f'{reading.path}: {split}'))
            if path.is_file():
                reading.sources.append(path)
            members = read_text(path).splitlines() if path.is_file() else [entry]
            for member in filter(str.strip, members):
                split_of.setdefault(_below(root, member.strip()).resolve(), split)
    for i, image in enumerate(reading.images if split_of else []):
        path = reading.folder.root.resolve() / image.file_name
        if splits := [split_of[p] for p in (path, *path.parents) if p in split_of]:
            reading.images[i] = replace(image, extra={'split': splits[0]})


def _below(root: Path, entry: str) -> Path:
    """Roboflow's ../train/images means train/images."""
    return root.joinpath(*(part for part in as_path(entry).parts if part != '..'))


def write(labels: Annotations, path: Path) -> list[str]:
    # The loader finds labels by replacing the last /images/, so there may be only one.
    names = relative_names(labels.images, without='images')
    files = image_copies(labels.images, names, 'images')
    recorded, splits = {}, defaultdict(list)
    clipped = unlabelled = 0
    for name, (image, boxes) in zip(names, boxes_by_image(labels), strict=True):
        size = np.array(required_size(image, 'YOLO') * 2 if boxes else (1,) * 4)
        corners = to_xyxy(np.reshape([box.xywh for box in boxes], (-1, 4)))
        inside = corners.clip(0, size)
        clipped += int((np.abs(inside - corners) > 1e-6).any(1).sum())
        start, end = np.hsplit(inside / size, 2)
        shares = np.hstack([(start + end) / 2, end - start]).tolist()
        rows = [
            ' '.join([str(box.label), *(f'{share:.12g}' for share in values)])
            for box, values in zip(boxes, shares, strict=True)
        ]
        if rows or image.complete:
            files[PurePosixPath(f'labels/{without_suffix(name)}.txt')] = text_lines(rows)
            splits[str(image.extra.get('split'))].append(f'./images/{name}')
        else:
            unlabelled += 1
        width, height = image.size or (None, None)
        details = [{'row': row, **box.attributes} for row, box in zip(rows, boxes, strict=True)]
        recorded[str(name)] = {'width': width, 'height': height, 'boxes': details}

    listed = {split: splits.pop(split) for split in ('val', 'test') if split in splits}
    listed['train'] = [line for lines in splits.values() for line in lines]
    settings = {
        'train': 'train.txt',
        'val': 'train.txt',
        **{split: f'{split}.txt' for split in listed},
        'names': dict(enumerate(labels.class_names)),
    }
    files |= {PurePosixPath(f'{split}.txt'): text_lines(lines) for split, lines in listed.items()}
    files[PurePosixPath('data.yaml')] = yaml.safe_dump(
        settings, encoding='utf-8', allow_unicode=True, sort_keys=False
    )
    files[PurePosixPath(SIDE_FILE)] = json_bytes(
        {'mmcompletr_format': FORMAT_VERSION, 'images': recorded}
    )
    write_folder(path, files)

    notes = {
        f'Clipped {counted(clipped, "box")} to the image, as YOLO allows nothing outside.': clipped,
        f'Left {counted(unlabelled, "image")} without a label file and out of the lists, as YOLO '
        'would train on them as background.': unlabelled,
        'data.yaml validates on the training images, as there is no val split.': 'val'
        not in listed,
        'No images were copied: give --images, or put them into images/.': not any(
            image.path for image in labels.images
        ),
    }
    return [note for note, applies in notes.items() if applies] + losses(
        labels,
        'YOLO',
        *('crowd flags', 'annotators', 'empty answers', 'outlines', 'attributes'),
        'completeness marks',
    )
