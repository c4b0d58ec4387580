"""A Zooniverse export of classifications, with each volunteer as an annotator."""

from ..annotations import InputError
from .crowds import Answer, add_answers, image_among, nested
from .reading import NOT_BOXES, Reading
from .rows import plain, records
from .shapes import Shape, ellipse, flattened, polygon, rotated
from .values import Json, author, expect, number, numbers, parsed, side

_NO_DRAWING = 'Classifications left out, as nobody drew a box in their workflow'


def read(reading: Reading) -> None:
    answers = []
    for line, row in records(reading.path, 'user_name', 'annotations', 'subject_data'):
        with reading.at(f'line {line}'):
            answers.append((row.get('workflowid'), _answer(reading, f'line {line}', row)))
    drawing = {workflow for workflow, answer in answers if answer.shapes}
    reading.tally[_NO_DRAWING] += sum(workflow not in drawing for workflow, _ in answers)
    add_answers(reading, [answer for workflow, answer in answers if workflow in drawing])


def _answer(reading: Reading, place: str, row: dict[str, str]) -> Answer:
    boxes = []
    for mark in nested(parsed(row['annotations'], 'annotations'), _is_mark):
        if number(mark.get('frame') or 0, 'frame'):
            raise InputError('a subject may have only one image (a mark is on a later frame)')
        if any(key in mark and mark[key] is None for key in ('x', 'y', 'width', 'height')):
            reading.warn('a mark without coordinates is left out')
        elif shape := _shape(mark):
            tool = mark.get('tool_label') or f'tool {mark.get("tool", mark.get("toolIndex"))}'
            boxes.append((str(tool).strip(), shape))
        else:
            reading.tally[NOT_BOXES] += 1
    metadata = parsed(row.get('metadata') or '{}', 'metadata')
    shown: Json = next(nested(metadata, lambda entry: 'naturalWidth' in entry), {})
    width, height = (side(shown.get(key), key) for key in ('naturalWidth', 'naturalHeight'))
    return Answer(place, _image(row), (width, height), author(row['username']), boxes)


def _is_mark(entry: Json) -> bool:
    return bool(entry.keys() & {'tool', 'toolIndex', 'tool_label'})


def _image(row: dict[str, str]) -> str:
    """The file that the project's manifest names, or else the subject's id."""
    subjects = expect(parsed(row['subjectdata'], 'subject_data'), dict, 'subject_data')
    if len(subjects) != 1:
        raise InputError(f'a classification must be of one subject (found {len(subjects)})')
    ((id, fields),) = subjects.items()
    fields = {plain(key): value for key, value in expect(fields, dict, 'subject_data').items()}
    return str(fields.get('filename') or image_among(fields) or id)


def _shape(mark: Json) -> Shape | None:
    """The older classifier gives a rectangle's corner as x and y, the newer one its centre."""
    degrees = number(mark.get('angle') or 0, 'angle')
    position = ('x_center', 'y_center') if 'x_center' in mark else ('x', 'y')
    if {'width', 'height'} <= mark.keys():
        x, y, width, height = numbers(mark, *position, 'width', 'height')
        if 'x_center' in mark:
            x, y = x - width / 2, y - height / 2
        return rotated([x, y, width, height], degrees)
    if 'points' in mark:
        return polygon(flattened(mark['points']))
    if 'rx' in mark:
        return ellipse(*numbers(mark, *position, 'rx', 'ry'), degrees=degrees)
    return ellipse(*numbers(mark, *position, 'r', 'r')) if 'r' in mark else None
