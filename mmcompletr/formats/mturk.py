"""The results of a Mechanical Turk batch, with each worker as an annotator."""

from ..annotations import InputError
from ..annotations.names import is_url
from .crowds import Answer, add_answers, image_among, nested
from .reading import Reading
from .rows import records
from .shapes import Shape, flattened, polygon
from .values import Json, expect, numbers, parsed, side, text


def read(reading: Reading) -> None:
    answers, rejected = [], []
    for line, row in records(reading.path, 'WorkerId'):
        with reading.at(f'line {line}'):
            # A mark in the column Reject is how a requester rejects in a spreadsheet.
            if row.get('assignmentstatus', '').lower() == 'rejected' or row.get('reject'):
                rejected.append(_image(row))
            else:
                answers.append(_answer(f'line {line}', row))
    reading.tally['Rejected assignments left out'] += len(rejected)
    add_answers(reading, answers, unanswered=rejected)


def _image(row: dict[str, str]) -> str:
    inputs = {column: cell for column, cell in row.items() if column.startswith('input')}
    urls = [cell for cell in inputs.values() if is_url(cell)]
    image = inputs.get('inputimageurl') or image_among(inputs) or (len(urls) == 1 and urls[0])
    if not image:
        raise InputError('no Input column names the image')
    return image


def _answer(place: str, row: dict[str, str]) -> Answer:
    """The form's fields are either spread over columns, or JSON in Answer.taskAnswers."""
    cells = {column: cell for column, cell in row.items() if column.startswith('answer')}
    fields = [parsed(cell, 'the answer') for cell in cells.values() if cell.startswith(('[', '{'))]
    properties = {
        key: cell
        for column, cell in cells.items()
        for key in ('width', 'height')
        if column.endswith(f'inputimageproperties{key}')
    }
    for holder in nested(fields, lambda field: 'inputImageProperties' in field):
        properties = expect(holder['inputImageProperties'], dict, 'inputImageProperties')
    shapes = list(nested(fields, lambda field: bool(field.keys() & {'left', 'top', 'vertices'})))
    return Answer(
        place,
        _image(row),
        (side(properties.get('width'), 'width'), side(properties.get('height'), 'height')),
        text(row['workerid'], 'WorkerId'),
        [(str(shape.get('label') or ''), _shape(shape)) for shape in shapes],
    )


def _shape(shape: Json) -> Shape:
    if 'vertices' in shape:
        return polygon(flattened(shape['vertices']))
    return Shape(numbers(shape, 'left', 'top', 'width', 'height'))
