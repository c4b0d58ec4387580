"""What the writers share."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import PurePosixPath
from posixpath import commonpath
from typing import Any, NamedTuple

from ..annotations import NO_ANNOTATOR, Annotations, Image, InputError, Origin
from ..annotations.names import as_path, without_suffix
from ..annotations.problems import counted
from .values import XYWH, Json

ORIGIN_NAMES = [origin.name.lower() for origin in Origin]
# Those of COCO's fields that are no attributes of an object.
_NO_ATTRIBUTES = {'id', 'area', 'segmentation', 'keypoints', 'num_keypoints', 'iscrowd', 'ignore'}
_NO_ATTRIBUTES |= {'yolo_id', 'outlined_by'}
_KEPT_BY = {
    'outlines': '--to yolo-seg, coco and cvat keep',
    'keypoints': '--to yolo-pose and coco keep',
    'attributes of images': '--to coco keeps',
}


class Box(NamedTuple):
    """One box in plain Python values."""

    xywh: XYWH
    label: int
    annotator: str | None
    score: float
    origin: str
    crowd: bool
    extra: Json

    @property
    def attributes(self) -> Json:
        """Our fields, under the names that :meth:`Reading.add_box` takes them back by."""
        attributes: Json = {'origin': self.origin, 'score': self.score}
        if self.annotator:
            attributes['annotator'] = self.annotator
        if self.crowd:
            attributes['iscrowd'] = 1
        return attributes

    @property
    def person(self) -> str | None:
        """Whoever drew, changed or accepted it in a run, or else its annotator."""
        by = self.extra.get('attributes', {}).get('by')
        return str(by) if by else self.annotator

    @property
    def all_attributes(self) -> Json:
        """Ours, and those that we carry along."""
        return carried(self.extra) | self.attributes


def carried(extra: Json) -> Json:
    """A box's attributes, with the fields that a COCO file had beside them."""
    fields = {key: value for key, value in extra.items() if key not in _NO_ATTRIBUTES}
    if 'rotation' in fields:  # as an attribute, it would turn the box when it is read again
        fields['original_rotation'] = fields.pop('rotation')
    return fields | fields.pop('attributes', {})


def plain_boxes(labels: Annotations, rows: Any = slice(None)) -> Iterator[Box]:
    boxes = labels.boxes[rows]
    return map(
        Box,
        boxes.xywh.tolist(),
        boxes.label.tolist(),
        (None if i == NO_ANNOTATOR else labels.annotators[i] for i in boxes.annotator.tolist()),
        boxes.score.tolist(),
        (ORIGIN_NAMES[origin] for origin in boxes.origin.tolist()),
        boxes.crowd.tolist(),
        (extra or {} for extra in boxes.extra),
    )


def boxes_by_image(labels: Annotations) -> Iterator[tuple[Image, list[Box]]]:
    rows = labels.boxes.rows_by_image()
    for index, image in enumerate(labels.images):
        yield image, list(plain_boxes(labels, rows[index]))


def split_field(image: Image) -> dict[str, str]:
    return {'split': image.split} if image.split else {}


def required_size(image: Image, format_name: str) -> tuple[int, int]:
    if image.size is None:
        raise InputError(
            f'{format_name} gives boxes as shares of the image, and the size of '
            f'{image.file_name} is unknown. Give --images.'
        )
    return image.size


def relative_names(images: Sequence[Image], without: str = '') -> list[PurePosixPath]:
    """Paths that stay inside an output folder, and still differ without their suffixes."""
    paths = [as_path(image.file_name) for image in images]
    shared = commonpath([str(path.parent) for path in paths if path.is_absolute()] or ['/'])
    names = []
    taken: dict[str, str] = {}
    for image, path in zip(images, paths, strict=True):
        parts = (path.relative_to(shared) if path.is_absolute() else path).parts
        name = PurePosixPath(*(part for part in parts if part not in ('..', without)))
        if not name.name:
            raise InputError(f'{image.file_name!r} is not the name of a file.')
        other = taken.setdefault(str(without_suffix(name)).casefold(), image.file_name)
        if other != image.file_name:
            raise InputError(
                f'{other} and {image.file_name} would share one label file. Rename one of them.'
            )
        names.append(name)
    return names


def losses(
    labels: Annotations, format_name: str, *cannot_hold: str, poses: bool = False
) -> list[str]:
    """A note for each of the things named that ``labels`` has, and for what few formats hold."""
    boxes = labels.boxes
    extras = [extra for extra in boxes.extra if extra]
    attributes = list(map(carried, extras))
    boxed = set(boxes.image.tolist())
    complete = {i for i, image in enumerate(labels.images) if image.complete}
    drew = set(zip(boxes.image.tolist(), boxes.annotator.tolist(), strict=True))
    amounts = {
        'outlines': (sum(bool(extra.get('segmentation')) for extra in extras), 'box'),
        'keypoints': (sum(bool(extra.get('keypoints')) for extra in extras), 'box'),
        'attributes': (sum(map(bool, attributes)), 'box'),
        'attributes of images': (sum('attributes' in im.extra for im in labels.images), 'image'),
        'crowd flags': (int(boxes.crowd.sum()), 'box'),
        'annotators': (len(labels.annotators), 'annotator'),
        'empty answers': (len(labels.views - drew), 'answer'),
        'checked-and-empty marks': (len(complete - boxed), 'image'),
        'completeness marks': (len(complete & boxed), 'image'),
        'unused classes': (len(labels.categories) - len(set(boxes.label.tolist())), 'class'),
    }
    names = ', '.join(dict.fromkeys(chain.from_iterable(attributes)))
    notes = []
    for what in (*cannot_hold, *['keypoints'] * (not poses), 'attributes of images'):
        amount = counted(*amounts[what]) + f': {names}' * (what == 'attributes')
        if amounts[what][0] and what in _KEPT_BY:
            notes.append(f'Left out {what} ({amount}), which {_KEPT_BY[what]}.')
        elif amounts[what][0]:
            notes.append(f'{format_name} cannot hold {what} ({amount}).')
    return notes
