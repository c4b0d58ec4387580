"""Writing a dataset that Ultralytics reads as we do."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path, PurePosixPath

import numpy as np
import yaml

from ...annotations import Annotations, Image
from ...annotations.names import without_suffix
from ...annotations.problems import counted
from ..files import FORMAT_VERSION, json_bytes, text_lines, write_folder
from ..images import converted, measure_image
from ..shapes import to_corners
from ..shell import shell_line
from ..writing import Box, boxes_by_image, losses, relative_names, required_size, split_field
from .layout import MAX_CLASSES, SIDE_FILE
from .rows import PIXEL_DECIMALS

# Ultralytics' own settings.
_SUFFIXES = ('.bmp', '.jpeg', '.jpg', '.png', '.tif', '.tiff', '.webp')
_DEFAULT_MAX_DETECTIONS, _MIN_SIDE = 300, 10
_PHOTOS = ('AVIF', 'HEIF', 'JPEG', 'MPO')
# Ids from 0 are kept with their gaps, unless that takes more classes than this.
_MAX_WITH_GAPS = 1000
_MODELS = dict(detect='yolo11n.pt', segment='yolo11n-seg.pt', pose='yolo11n-pose.pt')
_NO_TRAINING = 'train.txt is empty, as no labelled image is in the training split.'

# The values of a box's row, as shares of an image of that size.
RowValues = Callable[[Box, tuple[int, int]], list[float]]


def write(labels: Annotations, path: Path) -> list[str]:
    return write_dataset(labels, path, centre_and_sides, 'detect')


def centre_and_sides(box: Box, size: tuple[int, int]) -> list[float]:
    (left, top, right, bottom), (width, height) = to_corners(box.xywh), size
    left, top, right, bottom = max(left, 0), max(top, 0), min(right, width), min(bottom, height)
    x, y = (left + right) / 2, (top + bottom) / 2
    return [x / width, y / height, (right - left) / width, (bottom - top) / height]


def write_dataset(
    labels: Annotations, path: Path, values: RowValues, task: str, **further: object
) -> list[str]:
    """``further`` goes into data.yaml. Of the notes, the last is the command that trains."""
    files: dict[str, bytes | Callable[[], bytes]] = {}
    recorded, splits = {}, dict[str, list[str]](train=[])
    classes, numbers = _class_numbers(labels)
    # The loader finds labels by replacing the last /images/, so there may be only one.
    names = relative_names(labels.images, without='images')
    for name, (image, boxes) in zip(names, boxes_by_image(labels), strict=True):
        if image.path:
            name, content = _copy(image.path, name)
            files[f'images/{name}'] = content
        rows = [_row(box, numbers[box.label], values, image) for box in boxes]
        if rows or image.complete:
            files[f'labels/{without_suffix(name)}.txt'] = text_lines(rows)
            splits.setdefault(image.split or 'train', []).append(f'./images/{name}')
        width, height = image.size or (None, None)
        details = [{'row': row, **box.attributes} for row, box in zip(rows, boxes, strict=True)]
        recorded[str(name)] = dict(
            width=width, height=height, complete=image.complete, boxes=details, **split_field(image)
        )
    settings = {
        'train': 'train.txt',
        'val': 'train.txt',
        **{split: f'{split}.txt' for split in splits},
        **({'task': task} if task != 'detect' else {}),
        **further,
        'names': classes,
    }
    files['data.yaml'] = yaml.safe_dump(settings, allow_unicode=True, sort_keys=False).encode()
    files[SIDE_FILE] = json_bytes({'mmcompletr_format': FORMAT_VERSION, 'images': recorded})
    write_folder(path, files | {f'{split}.txt': text_lines(splits[split]) for split in splits})
    lost = ('crowd flags', 'annotators', 'empty answers', 'attributes', 'completeness marks')
    return [
        *_notes(labels, splits, numbers),
        *losses(labels, 'YOLO', *lost, *['outlines'] * (task != 'segment'), poses=task == 'pose'),
        _how_to_train(labels, path, task) if splits['train'] else _NO_TRAINING,
    ]


def _copy(path: Path, name: PurePosixPath) -> tuple[PurePosixPath, Callable[[], bytes]]:
    """No link, as Ultralytics re-saves images that it takes for damaged."""
    frame = measure_image(path)
    suffix = '.jpg' if frame.kind in _PHOTOS else '.png'
    if frame.portable and name.suffix.lower() in _SUFFIXES:
        return name, path.read_bytes
    name = PurePosixPath(f'{without_suffix(name)}{suffix}')
    return name, path.read_bytes if frame.portable else partial(converted, path, suffix)


def _class_numbers(labels: Annotations) -> tuple[dict[int, str], list[list[int]]]:
    """The names by number, and each class's numbers: those that it came with, if YOLO can."""
    ids = [category.id for category in labels.categories]
    first = min(ids, default=0)
    stay = (first == 0 and max(ids, default=0) < _MAX_WITH_GAPS) or (
        first == 1 and max(ids) == len(ids)
    )
    names: dict[int, str] = {}
    numbers = []
    for category in labels.categories:
        given = category.extra.get('yolo_ids')
        wanted = given if isinstance(given, list) else [category.id - first] * stay
        numbers.append([n for n in wanted if n in range(MAX_CLASSES) and n not in names])
        names |= dict.fromkeys(numbers[-1], category.name)
    for category, own in zip(labels.categories, numbers, strict=True):
        if not own:
            own.append(next(n for n in count() if n not in names))
            names[own[0]] = category.name
    return {n: names.get(n, f'unused {n}') for n in range(max(names, default=-1) + 1)}, numbers


def _row(box: Box, numbers: list[int], values: RowValues, image: Image) -> str:
    number = box.extra['yolo_id'] if box.extra.get('yolo_id') in numbers else numbers[0]
    shares = values(box, required_size(image, 'YOLO'))
    return ' '.join([str(number), *(f'{share:.12g}' for share in shares)])


def _how_to_train(labels: Annotations, folder: Path, task: str) -> str:
    command = ['yolo', task, 'train', f'model={_MODELS[task]}', f'data={folder / "data.yaml"}']
    # With room for images that are fuller than any here, and for false boxes.
    cap = 2 * int(np.bincount(labels.boxes.image, minlength=1).max())
    if cap > _DEFAULT_MAX_DETECTIONS:
        command.append(f'max_det={cap}')
    return f'To train on it with Ultralytics: {shell_line(*command)}'


def _notes(
    labels: Annotations, splits: dict[str, list[str]], numbers: list[list[int]]
) -> Iterator[str]:
    sizes = np.reshape([image.size or (0, 0) for image in labels.images], (-1, 2))
    corners = labels.boxes.xyxy.round(PIXEL_DECIMALS)
    outside = (corners[:, :2] < 0) | (corners[:, 2:] > sizes[labels.boxes.image])
    if clipped := outside.any(1).sum():
        yield f'Clipped {counted(clipped, "box")} to the image, as YOLO requires.'
    if unlabelled := len(labels.images) - sum(map(len, splits.values())):
        yield (
            f'Left {counted(unlabelled, "image")} without a label file and out of the lists, as '
            'YOLO would train on them as background.'
        )
    if 'val' not in splits:
        yield 'data.yaml validates on the training images, for lack of a split. --val makes one.'
    if len({c.id - own[0] for c, own in zip(labels.categories, numbers, strict=True)}) > 1:
        yield 'The class ids change, as YOLO counts from 0 without gaps. See data.yaml.'
    paths = [image.path for image in labels.images if image.path]
    if not paths:
        yield 'No images were copied: give --images, or put them into images/.'
    if odd := [path for path in paths if not measure_image(path).portable]:
        yield (
            f'Converted {counted(len(odd), "image")}, such as {odd[0].name}, to upright 8-bit PNG '
            'or JPEG, as Ultralytics would skip them or see other pixels.'
        )
    if tiny := sum(0 < min(size) < _MIN_SIDE for size in sizes):
        yield f'Ultralytics skips {counted(tiny, "image")} of less than {_MIN_SIDE} pixels a side.'
