"""COCO JSON, also as CVAT, Roboflow and Label Studio write it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from ..annotations import Annotations, Image, InputError
from ..annotations.split_names import split_named
from .files import FORMAT_VERSION, json_bytes, read_json, write_atomically
from .reading import Reading
from .shapes import Shape, around
from .values import Json, author, expect, flag, number, side, text, whole
from .writing import plain_boxes, split_field

SUFFIX = '.json'

_FILE_KEYS = {'images', 'categories', 'annotations', 'annotators'}
_IMAGE_KEYS = {'id', 'file_name', 'width', 'height', 'complete', 'seen_by', 'size_is_extent'}
_BOX_KEYS = {'image_id', 'category_id', 'bbox', 'iscrowd', 'score', 'attributes', 'annotator'}


def read(reading: Reading) -> None:
    data = read_json(reading.path)
    if not isinstance(data, dict) or not {'images', 'categories'} <= data.keys():
        raise InputError(f'{reading.path}: a COCO dataset needs "images" and "categories".')
    lists = {key: expect(data.get(key) or [], list, f'{reading.path}: {key}') for key in _FILE_KEYS}
    info = data['info'] if isinstance(data.get('info'), dict) else {}
    reading.keep_names = True
    reading.sizes_ignore_exif = info.get('contributor') == 'Label Studio'
    reading.extra = {**_others(data, _FILE_KEYS), 'info': info}
    if 'annotations' not in data:
        reading.warn('there is no "annotations" list, so there are no boxes')
    if 'mmcompletr_format' in info:
        for name in lists['annotators']:
            reading.add_annotator(str(name))

    classes = _read_categories(reading, lists['categories'], lists['annotations'])
    images = _read_images(reading, lists['images'])
    answers = _number_answers(reading, images, lists['annotations'])
    used_ids = set()
    for position, entry in enumerate(lists['annotations']):
        with reading.at(f'annotations[{position}]'):
            entry = expect(entry, dict, 'the entry')
            image_id = as_id(entry.get('image_id'), 'image_id')
            class_id = as_id(entry.get('category_id'), 'category_id')
            if image_id not in images:
                raise InputError(f'unknown image (image_id {image_id})')
            if class_id not in classes:
                raise InputError(f'unknown category (category_id {class_id})')
            extra = _carried(entry)
            if 'id' in extra and extra['id'] in used_ids:
                reading.warn(f'duplicate annotation id, to be replaced (id {extra["id"]})')
            used_ids.add(extra.get('id'))
            attributes = _attributes(entry, answers.get(image_id))
            if 'mmcompletr_format' not in info and _is_cvats_mask(entry, attributes):
                attributes['iscrowd'] = 0
                reading.tally["CVAT's masks, which are single objects despite their iscrowd"] += 1
            reading.add_box(images[image_id], classes[class_id], shape_of(entry), attributes, extra)


def _read_categories(reading: Reading, entries: list[Any], boxes: list[Any]) -> dict[Any, str]:
    names: dict[Any, str] = {}
    for position, entry in enumerate(entries):
        with reading.at(f'categories[{position}]'):
            entry = expect(entry, dict, 'the entry')
            id, name = whole(entry.get('id'), 'id'), text(entry.get('name'), 'name')
            if id in names:
                raise InputError(f'duplicate category id (id {id})')
            if id == 0 and _is_unused_parent(entry, entries, boxes):
                reading.tally['Unused parent categories left out'] += 1
                continue
            names[id] = name
            reading.declare_class(name, id, extra=_others(entry, {'id', 'name'}))
    return names


def _is_unused_parent(category: Json, categories: list[Any], boxes: list[Any]) -> bool:
    """Whether category 0 is the one that Roboflow adds above the real classes."""
    children = [other for other in categories if other is not category]
    return category['name'] in _column(children, 'supercategory') and not any(
        id in (0, '0') for id in _column(boxes, 'category_id')
    )


def _read_images(reading: Reading, entries: list[Any]) -> dict[int | str, int]:
    index: dict[int | str, int] = {}
    for position, entry in enumerate(entries):
        with reading.at(f'images[{position}]'):
            entry = expect(entry, dict, 'the entry')
            id = as_id(entry.get('id'), 'id')
            name = text(entry.get('file_name') or entry.get('coco_url'), 'file_name')
            if id in index:
                raise InputError(f'duplicate image id (id {id})')
            complete, extra = flag(entry.get('complete'), 'complete'), _others(entry, _IMAGE_KEYS)
            split = split_named(str(extra.get('split')))
            # Listed before its size is read, so that a bad size does not orphan its boxes.
            index[id] = reading.add_image(name, id=id, complete=complete, extra=extra, split=split)
            if not entry.get('size_is_extent'):
                reading.add_image(name, *(side(entry.get(k), k) for k in ('width', 'height')))
            for viewer in expect(entry.get('seen_by') or [], list, 'seen_by'):
                reading.add_viewer(index[id], text(viewer, 'seen_by'))
    return index


def _number_answers(
    reading: Reading, images: Mapping[int | str, int], boxes: list[Any]
) -> dict[int | str, str]:
    """Stand-in authors by image id, where Label Studio has listed an image once per answer."""
    if len(images) == len(reading.images):
        return {}
    if any(who is not None for who in _column(boxes, 'annotator')):
        return {}
    reading.warn(
        'images are listed once per answer, without authors; the answers count as annotators '
        "#1, #2, ..., who need not be the same people throughout. Label Studio's own JSON "
        'export keeps the authors'
    )
    listed: Counter[int] = Counter()
    authors = {}
    for id, image in images.items():
        listed[image] += 1
        authors[id] = f'#{listed[image]}'
    return authors


def _carried(entry: Json) -> Json:
    """The fields that are written back as they came, with numbers as other tools expect them."""
    extra = _others(entry, _BOX_KEYS)
    if (id := extra.pop('id', None)) is not None:
        extra['id'] = as_id(id, 'id')
    if (area := extra.pop('area', None)) not in (None, ''):
        extra['area'] = number(area, 'area')
    if 'ignore' in extra:
        extra['ignore'] = int(flag(extra['ignore'], 'ignore'))
        if extra['ignore']:
            extra['iscrowd'] = int(flag(entry.get('iscrowd'), 'iscrowd'))
    return extra


def _attributes(entry: Json, answer: str | None) -> Json:
    attributes = dict(expect(entry.get('attributes') or {}, dict, 'attributes'))
    for key in ('score', 'iscrowd'):
        if key in entry:
            attributes[key] = entry[key]
    if (who := entry.get('annotator', answer)) is not None:
        attributes.setdefault('annotator', author(who))
    if flag(entry.get('ignore'), 'ignore'):  # no more an example of one object than a crowd is
        attributes['iscrowd'] = 1
    return attributes


def _is_cvats_mask(entry: Json, attributes: Json) -> bool:
    """CVAT sets iscrowd on all that it run-length encodes. Only its rectangles have a rotation."""
    return (
        isinstance(entry.get('segmentation'), dict)
        and 'occluded' in attributes
        and 'rotation' not in attributes
        and not (attributes.get('is_crowd') or entry.get('ignore'))
        and flag(entry.get('iscrowd'), 'iscrowd')
    )


def shape_of(entry: Json) -> Shape:
    bbox, rings = entry.get('bbox'), entry.get('segmentation')
    if not bbox and rings and isinstance(rings, list):
        points = (value for ring in rings for value in expect(ring, list, 'each segmentation'))
        return Shape(around(points).xywh, rings, enclosed=True)
    if len(expect(bbox, list, 'bbox')) != 4:
        raise InputError(f'bbox must hold 4 numbers (found {len(entry["bbox"])})')
    return Shape([number(value, 'bbox') for value in entry['bbox']])


def as_id(value: Any, what: str) -> int | str:
    """7, 7.0 and '7' are one id, but '007' is a name."""
    if not isinstance(value, str):
        return whole(value, what)
    return int(value) if re.fullmatch(r'0|-?[1-9][0-9]{0,18}', value) else value


def _others(entry: Mapping[str, Any], ours: Collection[str]) -> Json:
    return {key: value for key, value in entry.items() if key not in ours}


def _column(entries: list[Any], key: str) -> Iterator[Any]:
    return (entry.get(key) for entry in entries if isinstance(entry, dict))


def write(labels: Annotations, path: Path) -> list[str]:
    write_atomically(path, json_bytes(to_dict(labels)))
    if shift := _category_shift(labels):
        return [f'Category ids are raised by {shift}, as CVAT takes id 0 for no class.']
    return []


def to_dict(labels: Annotations) -> Json:
    """The whole dataset. Ids are the input's, except those that other tools stumble over."""
    shift = _category_shift(labels)
    viewers = labels.viewers_by_image()
    return {
        **labels.extra,
        'info': {**labels.extra.get('info', {}), 'mmcompletr_format': FORMAT_VERSION},
        **({'annotators': list(labels.annotators)} if labels.annotators else {}),
        'images': list(map(_image_entry, labels.images, viewers)),
        'categories': [{'id': c.id + shift, 'name': c.name, **c.extra} for c in labels.categories],
        'annotations': list(_box_entries(labels, shift)),
    }


def _category_shift(labels: Annotations) -> int:
    return max(1 - min((category.id for category in labels.categories), default=1), 0)


def _image_entry(image: Image, viewers: list[str]) -> Json:
    marks = {'complete': image.complete, 'seen_by': viewers, 'size_is_extent': image.size_is_extent}
    return {
        'id': image.id,
        'file_name': image.file_name,
        'width': image.width,
        'height': image.height,
        **image.extra,
        **split_field(image),
        **{key: value for key, value in marks.items() if value},
    }


def _box_entries(labels: Annotations, shift: int) -> Iterator[Json]:
    rows = zip(box_ids(labels), labels.boxes.image.tolist(), plain_boxes(labels), strict=True)
    for id, image, box in rows:
        attributes = {**box.extra.get('attributes', {}), 'origin': box.origin}
        if box.annotator:
            attributes['annotator'] = box.annotator
        yield {
            'area': box.xywh[2] * box.xywh[3],
            'iscrowd': int(box.crowd),
            **box.extra,
            'id': id,
            'image_id': labels.images[image].id,
            'category_id': labels.categories[box.label].id + shift,
            'bbox': box.xywh,
            'score': box.score,
            'attributes': attributes,
        }


def box_ids(labels: Annotations) -> Iterator[int]:
    """Evaluators store matched ids as numbers, with 0 for no match: only ids above 0 will do."""
    ids: list[Any] = [extra.get('id') if extra else None for extra in labels.boxes.extra]
    unused = {id for id in ids if isinstance(id, int) and id > 0}
    fresh = count(max(unused, default=0) + 1)
    for id in ids:
        yield id if id in unused else next(fresh)
        unused.discard(id)
