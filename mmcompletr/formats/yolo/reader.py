"""Reading a YOLO dataset, whatever its rows hold."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

from boltons.iterutils import bucketize

from ...annotations import InputError
from ...annotations.names import without_suffix
from ...annotations.split_names import split_named
from ..files import read_json, read_text
from ..image_folder import ImageFolder, MissingImage
from ..reading import OTHER_FILES, Reading
from ..values import Json, expect, number, side, whole
from ..writing import required_size
from .layout import MAX_CLASSES, SIDE_FILE, Layout, holds_rows
from .rows import Columns, Row, cells_of
from .splits import Splits, key_of

_PREDICTIONS = 'Label files without a folder of images beside theirs, left out as predictions'
_UNNAMED = 'that no split of the YAML file names, left out'
_README = re.compile('readme|license|requirements', re.IGNORECASE)


class _LabelFile(NamedTuple):
    """``rows`` holds the number, text, class and other values of each line."""

    path: Path
    image: int
    record: Json
    rows: list[tuple[int, str, int, Row]]


def read(reading: Reading, task: str | None = None) -> None:
    layout = Layout.find(reading.path)
    reading.sources += filter(None, [layout.class_file, layout.notes_file])
    classes = layout.classes()
    _warn_of_gaps(reading, layout, classes)
    recorded = _read_side_file(reading, layout.root / SIDE_FILE)
    if not reading.folder:
        _use_own_images(reading, layout.root, recorded)
    images = _places(reading, layout)
    paths, shown, splits = _members(reading, layout, images, recorded)
    files = _read_label_files(reading, layout, paths, recorded)
    classes = classes or _numbered_classes(files)
    columns = _columns(reading, layout, files, task or layout.settings.get('task'))
    numbers = _declare_classes(reading, classes, columns.keypoints[0])
    if isinstance(mirrored := layout.settings.get('flip_idx'), list):
        reading.extra['flip_idx'] = [whole(n, f'{layout.class_file}: flip_idx') for n in mirrored]
    for file in files:
        with reading.at('its rows', file.path):
            _add_boxes(reading, file, columns, classes, numbers)
    reading.add_unlabelled_images(shown)
    for i, image in enumerate(reading.images):
        record = recorded.get(str(without_suffix(PurePosixPath(image.file_name))), {})
        named = splits.of(images.get(PurePosixPath(image.file_name)), reading.label_files.get(i))
        split = named or split_named(str(record.get('split'))) or image.split
        reading.images[i] = replace(image, split=split)


def _places(reading: Reading, layout: Layout) -> dict[PurePosixPath, PurePath]:
    """Each image's path in the dataset. Those from elsewhere stand in a folder above it."""
    if not reading.folder:
        return {}
    root, home = layout.root.resolve(), reading.folder.root.resolve()
    return {
        file: path.relative_to(root) if path.is_relative_to(root) else Path('images', '..', file)
        for file in reading.folder.files
        for path in [home / file]
    }


def _members(
    reading: Reading, layout: Layout, images: dict[PurePosixPath, PurePath], recorded: Json
) -> tuple[list[Path], list[PurePosixPath], Splits]:
    """The label files and the images of the dataset, which are those that data.yaml names."""
    paths, predictions = layout.text_files()
    reading.tally[_PREDICTIONS] += len(predictions)
    labels = {path: path.relative_to(layout.root) for path in paths}
    entries = {} if reading.subset else layout.split_entries()
    splits = Splits(layout.root, [*labels.values(), *images.values()], entries)
    reading.sources += splits.lists
    for split, entry in splits.unmatched:
        reading.warn(f'a path of the splits holds none of the images ({split}: {entry})')
    # A path that leads nowhere may have been meant for the rest.
    in_doubt = any(split != 'test' for split, _ in splits.unmatched) or 'train' not in entries
    if not layout.settings or in_doubt or not any(map(splits.of, labels.values())):
        return paths, list(images), splits

    own = {file: place for file, place in images.items() if '..' not in place.parts}
    folders = {key_of(place)[:-1] for place in own.values()}
    mirrored = any(key_of(place)[:-1] in folders for place in labels.values())

    def is_named(place: Path) -> bool:
        """Ultralytics goes by the images, so it never looks into labels/old."""
        old = mirrored and key_of(place)[:-1] not in folders and not split_named(place.parent.name)
        return _image_stem(place) in recorded or bool(splits.of(place) and not old)

    strays = {path for path in paths if not is_named(labels[path])}
    others = {f for f in own if not (splits.of(own[f]) or str(without_suffix(f)) in recorded)}
    reading.tally[f'Label files {_UNNAMED}'] += sum(map(holds_rows, strays))
    reading.tally[f'Images {_UNNAMED}'] += len(others)
    return [p for p in paths if p not in strays], [f for f in images if f not in others], splits


def _declare_classes(
    reading: Reading, classes: dict[int, str], keypoints: int
) -> dict[str, list[int]]:
    """Classes of one name become one. Returns their numbers, which an export gives them again."""
    numbers = bucketize(list(classes), lambda number: classes[number])
    regular = list(classes) == list(range(len(numbers)))
    pose: Json = (
        {'keypoints': list(map(str, range(keypoints))), 'skeleton': []} if keypoints else {}
    )
    for index, name in classes.items():
        reading.declare_class(
            name, index + 1, extra=pose | ({} if regular else {'yolo_ids': numbers[name]})
        )
    return numbers


def _read_label_files(
    reading: Reading, layout: Layout, paths: list[Path], recorded: dict[str, Json]
) -> list[_LabelFile]:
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
    if (
        strangers
        and not files
        and not any(map(holds_rows, strangers))
        and not any(p.fatal for p in reading.problems)
    ):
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


def _read_side_file(reading: Reading, path: Path) -> dict[str, Json]:
    """What we recorded of each image, by its path without a suffix."""
    recorded = {}
    if path.is_file():
        with reading.in_file(path):
            images = expect(read_json(path), dict, 'the file').get('images')
            for name, record in expect(images, dict, 'images').items():
                stem = str(without_suffix(PurePosixPath(name)))
                recorded[stem] = {**expect(record, dict, name), 'name': name}
    return recorded


def _use_own_images(reading: Reading, root: Path, recorded: dict[str, Json]) -> None:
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


def _add_image(reading: Reading, file: Path, stem: str, record: Json) -> int | None:
    """The image of a text file, or None for one that is no label file, such as a README."""
    try:
        if not reading.folder and not record:
            raise MissingImage(stem, 'give --images')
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


def _columns(reading: Reading, layout: Layout, files: list[_LabelFile], task: Any) -> Columns:
    long_rows = [[row for *_, row in file.rows if len(row) > 4] for file in files]
    try:
        columns = Columns.of(long_rows, layout.keypoint_shape, task)
    except InputError as error:
        raise InputError(f'{layout.root}: {error}') from error
    if columns.keypoints != layout.keypoint_shape:
        reading.warn('the rows have keypoints, so they are read as poses, of which the box counts')
    return columns


def _add_boxes(
    reading: Reading,
    file: _LabelFile,
    columns: Columns,
    classes: dict[int, str],
    numbers: dict[str, list[int]],
) -> None:
    # Keyed by the row's text, so that a row that was edited since counts as drawn.
    recorded = defaultdict(list)
    for box in reversed(expect(file.record.get('boxes', []), list, SIDE_FILE)):
        recorded[str(expect(box, dict, SIDE_FILE).pop('row', ''))].append(box)
    if not file.rows:
        reading.add_empty_file(file.image, vouched=bool(file.record.get('complete', file.record)))
    size = required_size(reading.images[file.image], 'YOLO')
    for line_number, line, index, row in file.rows:
        with reading.at(f'line {line_number}', file.path):
            if index not in classes:
                raise InputError(f'unknown class (number {index} of {len(classes)}, from 0)')
            shape, attributes, extra = columns.parsed(row, size)
            reading.tally['Rows whose last value is read as a track id'] += 'track_id' in attributes
            attributes |= recorded[line].pop() if recorded[line] else {}
            extra |= {'yolo_id': index} if index != numbers[classes[index]][0] else {}
            reading.add_box(file.image, classes[index], shape, attributes, extra)
