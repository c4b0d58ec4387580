"""A detector's list of COCO results, which has only the ids of its images and classes."""

import re
from pathlib import Path
from typing import Any

from ..annotations import Annotations, Image, InputError
from ..annotations.joining import match_images
from ..annotations.problems import raise_errors, warning_notes
from .coco import as_id, shape_of
from .files import read_json, squeezed_head
from .reading import Reading
from .values import expect

_LIST_OF_RESULTS = re.compile(rb'\[\]$|\[\{(?=.*"image_id":)(?=.*"category_id":)(?!.*"data":\{)')


def is_results_list(path: Path) -> bool:
    return path.is_file() and bool(_LIST_OF_RESULTS.match(squeezed_head(path)))


def read_results(path: Path, truth: Annotations) -> Annotations:
    """The results as boxes on the images and classes of the COCO file that they were made for."""
    reading = Reading(path)
    for image in truth.images:
        reading.add_image(image.file_name, *image.size or ())
    classes = {category.id: category.name for category in truth.categories}
    entries = expect(read_json(path), list, str(path))
    images = _images_by_id(truth, entries)
    for position, entry in enumerate(entries):
        with reading.at(f'results[{position}]'):
            entry = expect(entry, dict, 'the entry')
            image_id, class_id = (as_id(entry.get(key), key) for key in ('image_id', 'category_id'))
            if image_id not in images:
                raise InputError(f'the truth has no such image (image_id {image_id})')
            if not isinstance(class_id, int) or class_id not in classes:
                raise InputError(f'the truth has no such category (category_id {class_id})')
            attributes = {'score': entry.get('score'), 'origin': 'completed'}
            reading.add_box(images[image_id], classes[class_id], shape_of(entry), attributes)
    found, problems = reading.finish()
    raise_errors(problems)
    return found.noting(*warning_notes(problems))


def _images_by_id(truth: Annotations, entries: list[Any]) -> dict[int | str, int]:
    """By the truth's ids or, as Ultralytics has it, by the names of the files."""
    by_id = {image.id: index for index, image in enumerate(truth.images)}
    names = {
        entry['image_id']: str(entry.get('file_name') or entry['image_id'])
        for entry in entries
        if isinstance(entry, dict) and isinstance(entry.get('image_id'), int | str)
    }
    named = [Image(as_id(id, 'image_id'), name) for id, name in names.items()]
    if all(image.id in by_id and image.file_name == str(image.id) for image in named):
        return by_id
    return by_id | {named[i].id: j for i, j in match_images(named, truth.images).items()}
