"""COCO JSON."""

import json
from itertools import count
from pathlib import Path
from typing import Any

from ..annotations import Annotations, Boxes, Category, Image, InputError, Origin
from .files import write_atomically

FORMAT_VERSION = 1


def read(path: Path) -> Annotations:
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f'{path}: {error}') from error
    image_index = {image['id']: i for i, image in enumerate(data['images'])}
    label_index = {category['id']: i for i, category in enumerate(data['categories'])}
    rows = data.get('annotations', [])
    origins = [row.get('attributes', {}).get('origin', 'drawn') for row in rows]
    return Annotations(
        images=tuple(
            Image(i['id'], i['file_name'], i.get('width'), i.get('height')) for i in data['images']
        ),
        categories=tuple(Category(c['id'], c['name']) for c in data['categories']),
        boxes=Boxes.of(
            [row['bbox'] for row in rows],
            image=[image_index[row['image_id']] for row in rows],
            label=[label_index[row['category_id']] for row in rows],
            score=[row.get('score', 1) for row in rows],
            origin=[Origin[origin.upper()] for origin in origins],
            crowd=[row.get('iscrowd', 0) for row in rows],
        ),
    )


def write(labels: Annotations, path: Path) -> None:
    write_atomically(path, json.dumps(to_dict(labels)).encode())


def to_dict(labels: Annotations) -> dict[str, Any]:
    boxes = labels.boxes
    return {
        'info': {'mmcompletr_format': FORMAT_VERSION},
        'images': [
            {'id': i.id, 'file_name': i.file_name, 'width': i.width, 'height': i.height}
            for i in labels.images
        ],
        'categories': [{'id': c.id, 'name': c.name} for c in labels.categories],
        'annotations': [
            {
                'id': number,
                'image_id': labels.images[boxes.image[row]].id,
                'category_id': labels.categories[boxes.label[row]].id,
                'bbox': xywh,
                'area': xywh[2] * xywh[3],
                'iscrowd': int(boxes.crowd[row]),
                'score': float(boxes.score[row]),
                'attributes': {'origin': Origin(boxes.origin[row]).name.lower()},
            }
            for number, (row, xywh) in zip(count(1), enumerate(boxes.xywh.tolist()))
        ],
    }
