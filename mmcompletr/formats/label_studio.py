"""Label Studio's own JSON: a list of tasks, each with every annotator's answer."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from boltons.iterutils import bucketize

from ..annotations import Annotations, Image, InputError
from ..annotations.names import as_path, is_url, names_an_image, short_names
from ..annotations.problems import counted, raise_errors
from ..annotations.split_names import split_named
from .files import FORMAT_VERSION, json_bytes, read_json, write_atomically
from .markup import element
from .reading import NOT_BOXES, REPEATED, Reading
from .shapes import Shape, ellipse, flattened, polygon, rotated, to_corners
from .values import (
    Json,
    attribute_text,
    attribute_value,
    author,
    expect,
    flag,
    number,
    side,
    text,
    tidy,
)
from .writing import Box, boxes_by_image, losses, plain_boxes, required_size, split_field

SUFFIX = '.json'
MODEL_VERSION = 'mmcompletr'
# The names in a project's labelling config. Those that came in are used on the way back.
DEFAULT_CONFIG = {'image_key': 'image', 'to_name': 'image', 'from_name': 'label'}

_SHAPES = ('rectangle', 'polygon', 'ellipse')
_QUESTIONS = ('choices', 'textarea', 'rating', 'number', 'taxonomy', 'datetime')
_ACCEPTED = (
    'Our proposals accepted unchanged, which are not independent votes and keep their origin'
)
_ADOPTED = 'Other proposals submitted unchanged, which count as drawn but are not independent votes'
_ONLY_IDS = 'Tasks whose predicted boxes are missing from the export, as nobody submitted them'
_NO_POLYGON = (
    "Left out outlines ({}) that are a model's, have pieces or holes, or do not span their box, "
    'which --to coco and cvat keep.'
)
# Files give boxes and outlines to two decimals, each rounded by itself.
_ROUNDING = 0.02
_NAMED_LINE = re.compile(r'(.+?):\s(.+)', re.DOTALL)


def read(reading: Reading) -> None:
    tasks = _tasks(reading.path)
    reading.extra['label_studio'] = {}
    names = short_names(_urls(tasks))
    answers: dict[tuple[int, str | None], tuple[str, Json]] = {}
    proposals: dict[int, tuple[str, Any]] = {}
    for position, task in enumerate(tasks):
        place = f'tasks[{position}]'
        with reading.at(place):
            submitted = list(_submitted(reading, expect(task, dict, 'the task')))
            if reading.answers_only and not submitted:
                continue
            image = _read_task(reading, task, names)
            for who, answer in submitted:
                who = None if reading.answers_only else who
                if earlier := answers.get((image, who)):
                    reading.tally[REPEATED] += 1
                    answer = max(answer, earlier[1], key=lambda a: str(a.get('updated_at', '')))
                answers[image, who] = place, answer
            for prediction in expect(task.get('predictions') or [], list, 'predictions'):
                proposals[image] = place, prediction
    if reading.answers_only and not answers and not reading.problems:
        raise InputError(f'{reading.path}: no task was submitted, so nothing is reviewed.')

    for (image, who), (place, answer) in answers.items():
        place = f'{place}, annotation {answer.get("id", "")}'.rstrip()
        with reading.at(place):
            if not _read_regions(reading, image, answer, place, who, submitted=True):
                reading.add_view(image, who)
            elif who:
                reading.add_viewer(image, who)
    answered = {image for image, _ in answers}
    for image, (place, prediction) in proposals.items():
        if image in answered:
            continue
        if not isinstance(prediction, dict):
            reading.tally[_ONLY_IDS] += 1
        elif answered and not str(prediction.get('model_version')).startswith(MODEL_VERSION):
            reading.tally["Another model's predictions left out in favour of the answers"] += 1
        else:
            with reading.at(place):
                _read_regions(reading, image, prediction, place, None, submitted=False)


def read_annotation(annotation: Json, image: Image) -> Annotations:
    """The boxes of a single annotation, as a webhook sends it."""
    reading = Reading(Path(image.file_name))
    reading.extra['label_studio'] = {}
    index = reading.add_image(image.file_name, image.width, image.height)
    _read_regions(reading, index, annotation, 'the annotation', None, submitted=True)
    labels, problems = reading.finish()
    raise_errors(problems)
    return labels


def _tasks(path: Path) -> list[Any]:
    data = read_json(path)
    tasks = data if isinstance(data, list) else [data]
    first = tasks[0] if tasks and isinstance(tasks[0], dict) else {'data': {}}
    if {'image_id', 'bbox'} <= first.keys():
        raise InputError(
            f'{path} is a bare list of COCO results, which names no images or classes. '
            'Only `evaluate` reads one, as the found boxes. Give a whole COCO dataset.'
        )
    if 'data' not in first:
        raise InputError(f'{path}: tasks need "data". Export as JSON, not JSON-MIN.')
    return tasks


def _urls(tasks: list[Any]) -> Iterator[str]:
    for task in tasks:
        with suppress(InputError):  # it is told when the task is read
            data = expect(expect(task, dict, 'the task').get('data'), dict, 'data')
            yield data[_image_key(data)]


def _read_task(reading: Reading, task: Json, names: dict[str, str]) -> int:
    data = expect(task.get('data'), dict, 'data')
    key = _image_key(data)
    reading.extra['label_studio'].setdefault('image_key', key)
    meta = task.get('meta')
    ours = expect(meta.get('mmcompletr', {}), dict, 'meta') if isinstance(meta, dict) else {}
    image = reading.add_image(
        names[data[key]],
        *(side(ours.get(name), name) for name in ('width', 'height')),
        complete=flag(ours.get('complete'), 'complete'),
        extra={'label_studio_data': data},
        split=split_named(str(ours.get('split') or data.get('split') or data.get('subset'))),
    )
    if not task.get('annotations'):
        for viewer in expect(ours.get('seen_by', []), list, 'seen_by'):
            reading.add_viewer(image, text(viewer, 'seen_by'))
    return image


def _image_key(data: Json) -> str:
    texts = [key for key, value in data.items() if isinstance(value, str) and value]
    pictures = [key for key in texts if names_an_image(data[key])]
    keys = ['image'] if 'image' in texts else pictures or texts
    if len(keys) != 1:
        raise InputError(f'data must name exactly one image (found {", ".join(keys) or "none"})')
    return keys[0]


def _submitted(reading: Reading, task: Json) -> Iterator[tuple[str | None, Json]]:
    """Each answer that was not skipped, with its author."""
    answers = expect(task.get('annotations') or task.get('completions') or [], list, 'annotations')
    reading.tally['Drafts left out, as they were never submitted'] += bool(task.get('drafts'))
    for position, answer in enumerate(answers, 1):
        answer = expect(answer, dict, 'each annotation')
        if any(flag(answer.get(key), key) for key in ('was_cancelled', 'skipped')):
            reading.tally['Skips, which count as not having looked'] += 1
        elif (who := answer.get('completed_by')) is not None:
            yield author(who), answer
        else:
            yield f'#{position}' if len(answers) > 1 else None, answer


def _read_regions(
    reading: Reading, image: int, answer: Json, place: str, who: str | None, *, submitted: bool
) -> int:
    """Read the regions of an annotation or a prediction; returns how many there are."""
    results = [expect(r, dict, 'each result') for r in expect(answer.get('result'), list, 'result')]
    drawn_on = [(r.get('to_name'), r.get('item_index')) for r in results if _shape(r) in _SHAPES]
    if any(target != drawn_on[0] for target in drawn_on):
        raise InputError('the shapes lie on several images, and a task may have only one')
    # Separate controls for a shape and for its label give two results with one id.
    regions = bucketize(results, lambda result: str(result.get('id') or id(result)))
    for position, parts in enumerate(regions.values()):
        with reading.at(f'{place}, region {parts[0].get("id") or position}'):
            shapes = [part for part in parts if _shape(part) in _SHAPES]
            answers = _answers(parts)
            if not shapes and answers:
                said = reading.images[image].extra.get('attributes', {})
                reading.describe_image(image, said | answers)
            reading.tally[NOT_BOXES] += not shapes and not answers
            for shape in shapes:
                attributes = answers | _attributes(shape)
                unchanged = shape.get('origin') == 'prediction'
                if not submitted:
                    attributes.setdefault('origin', 'completed')
                elif unchanged and 'origin' in attributes:
                    attributes.setdefault('annotator', who)
                    reading.tally[_ACCEPTED] += attributes['origin'] != 'drawn'
                else:
                    attributes.update(annotator=who, origin='drawn', score=1)
                    reading.tally[_ADOPTED] += unchanged
                drawn = _in_pixels(shape, _size(reading, image, shape))
                reading.add_box(image, _label(reading, shape, parts), drawn, attributes)
    return len(regions)


def _shape(result: Json) -> str:
    return str(result.get('type')).lower().removesuffix('labels')


def _answers(parts: list[Json]) -> Json:
    """What was chosen, typed or rated, by the name of the control that asked."""
    answers = {}
    for part in parts:
        kind, value = part.get('type'), part.get('value')
        if kind in _QUESTIONS and isinstance(value, dict):
            given = value.get('text' if kind == 'textarea' else kind)
            alone = isinstance(given, list) and len(given) == 1
            answers[str(part.get('from_name'))] = given[0] if alone else given  # type: ignore[index]
    return answers


def _attributes(shape: Json) -> Json:
    """From the region's meta text, where we write a line for each."""
    meta = shape.get('meta')
    lines = meta.get('text') if isinstance(meta, dict) else None
    attributes = {}
    for line in map(str, lines if isinstance(lines, list) else []):
        name, value = m.groups() if (m := _NAMED_LINE.fullmatch(line)) else ('description', line)
        attributes[name] = attribute_value(value)
    return attributes | {'score': shape.get('score')}


def _label(reading: Reading, shape: Json, parts: list[Json]) -> str:
    config = reading.extra['label_studio']
    for part in (shape, *parts):
        value = expect(part.get('value'), dict, 'value')
        kind = str(part.get('type')).lower()
        if kind.endswith('labels') and (names := value.get(kind)):
            if _shape(shape) == 'rectangle' and 'from_name' not in config:
                config['from_name'], config['to_name'] = part.get('from_name'), part.get('to_name')
                config['rectangle_name'] = None if part is shape else shape.get('from_name')
            first, *others = expect(names, list, kind)
            if others:
                reading.warn(f'a region has several labels, of which the first counts ({names})')
            return text(first, 'the label')
    return ''


def _size(reading: Reading, image: int, shape: Json) -> tuple[int, int]:
    name = reading.images[image].file_name
    reading.add_image(name, *(side(shape.get(k), k) for k in ('original_width', 'original_height')))
    return reading.size_of(image, 'boxes are in percent, and original_width is missing')


def _in_pixels(shape: Json, size: tuple[int, int]) -> Shape:
    value = expect(shape.get('value'), dict, 'value')

    def scaled(percents: list[Any], what: str) -> list[float]:
        return tidy(number(p, what) * size[i % 2] / 100 for i, p in enumerate(percents))

    def fields(*keys: str) -> list[float]:
        return scaled([value.get(key) for key in keys], f'each of {", ".join(keys)}')

    kind, degrees = _shape(shape), number(value.get('rotation') or 0, 'rotation')
    if kind == 'polygon':
        return polygon(scaled(flattened(value.get('points')), 'each point'))
    if kind == 'ellipse':
        return ellipse(*fields('x', 'y', 'radiusX', 'radiusY'), degrees=degrees)
    return rotated(fields('x', 'y', 'width', 'height'), degrees, pivot=(0, 0))


def write(labels: Annotations, path: Path) -> list[str]:
    came_in = labels.extra.get('label_studio', {})
    config = DEFAULT_CONFIG | {key: str(name) for key, name in came_in.items() if name}
    tasks = (
        _task(image, boxes, viewers, labels.class_names, config)
        for (image, boxes), viewers in zip(
            boxes_by_image(labels), labels.viewers_by_image(), strict=True
        )
    )
    kept = [bool(_ring(box)) for box in plain_boxes(labels) if box.extra.get('segmentation')]
    interface = _interface(labels.class_names, config, polygons=any(kept))
    write_atomically(path, b'[%b]' % b',\n'.join(map(json_bytes, tasks)))
    write_atomically(config_path(path), interface)
    return [
        f'Set {config_path(path)} as the labelling interface of the Label Studio project.',
        *losses(labels, 'Label Studio', 'crowd flags'),
        *[_NO_POLYGON.format(counted(kept.count(False), 'box'))] * (not all(kept)),
    ]


def config_path(path: Path) -> Path:
    return path.with_suffix('.interface.xml')


def _task(
    image: Image, boxes: list[Box], viewers: list[str], classes: tuple[str, ...], config: Json
) -> Json:
    url = image.file_name
    if not is_url(url):
        url = f'/data/local-files/?d={quote(str(image.found_as or as_path(url)))}'
    width, height = image.size or (None, None)
    results = [
        result
        for position, box in enumerate(boxes, 1)
        for result in results_of(
            box, f'{box.origin}{position}', classes[box.label], image, config, _ring(box)
        )
    ]
    return {
        'data': image.extra.get('label_studio_data') or {config['image_key']: url},
        'meta': {
            'mmcompletr': {
                'format': FORMAT_VERSION,
                'width': width,
                'height': height,
                'complete': image.complete,
                'seen_by': viewers,
                **split_field(image),
            }
        },
        # Label Studio shows one prediction at a time, so one holds all the boxes.
        'predictions': [{'model_version': MODEL_VERSION, 'result': results}],
    }


def results_of(
    box: Box, id: str, label: str, image: Image, config: Json, ring: Sequence[list[float]] = ()
) -> list[Json]:
    """One region, which takes two results where the shape and its label have separate controls.

    Args:
        ring: The points of a polygon that stands for the box.
    """
    size = required_size(image, 'Label Studio')
    percents = (100 * value / size[i % 2] for i, value in enumerate(box.xywh))
    value = {**dict(zip(('x', 'y', 'width', 'height'), percents, strict=True)), 'rotation': 0}
    lines = [f'{k}: {attribute_text(v)}' for k, v in box.all_attributes.items() if k != 'score']
    region = {
        'id': id,
        'to_name': config['to_name'],
        'original_width': size[0],
        'original_height': size[1],
        'image_rotation': 0,
        'origin': 'prediction',
        'score': box.score,
        'meta': {'text': lines},
    }
    if ring:
        points = [[100 * x / size[0], 100 * y / size[1]] for x, y in ring]
        drawn = {'points': points, 'closed': True, 'polygonlabels': [label]}
        return [region | {'type': 'polygonlabels', 'from_name': _polygons(config), 'value': drawn}]
    kind = 'labels' if 'rectangle_name' in config else 'rectanglelabels'
    named = {'type': kind, 'from_name': config['from_name'], 'value': {**value, kind: [label]}}
    if kind == 'rectanglelabels':
        return [region | named]
    shape = {'type': 'rectangle', 'from_name': config['rectangle_name'], 'value': value}
    return [region | shape, region | named]


def _ring(box: Box) -> list[list[float]]:
    """The points of a person's outline, if one polygon gives back both it and the box."""
    if not box.extra.get('segmentation') or box.extra.get('outlined_by'):
        return []
    from ..annotations.outlines import Outline  # slow to import

    parts = outline.parts if (outline := Outline.of(box.extra)) else []
    if len(parts) != 1 or parts[0].interiors:
        return []
    fits = all(map(partial(math.isclose, abs_tol=_ROUNDING), parts[0].bounds, to_corners(box.xywh)))
    return list(map(list, parts[0].exterior.coords[:-1])) if fits else []


def _polygons(config: Json) -> str:
    """The name of their control."""
    return f'{config["from_name"]}_outline'


def _interface(classes: tuple[str, ...], config: Json, *, polygons: bool) -> bytes:
    to_name, tag = config['to_name'], 'RectangleLabels'
    parts = [element('Image', name=to_name, value=f'${config["image_key"]}', zoom='true')]
    if 'rectangle_name' in config:
        parts.append(element('Rectangle', name=config['rectangle_name'], toName=to_name))
        tag = 'Labels'
    choices = [element('Label', value=name) for name in classes]
    parts.append(element(tag, *choices, name=config['from_name'], toName=to_name))
    if polygons:
        parts.append(element('PolygonLabels', *choices, name=_polygons(config), toName=to_name))
    return element('View', *parts).encode()
