"""CSV with one box a row, also as VinDr-CXR, Roboflow and spreadsheets write it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from ..annotations import Annotations, InputError
from .files import csv_bytes, read_text, write_atomically
from .reading import Reading
from .values import from_corners, number, side, text, to_corners
from .writing import boxes_by_image, losses

SUFFIX = '.csv'
NO_FINDING = 'No finding'
MAX_TITLE_ROWS = 50

# Each column's headers, without case or punctuation. Where a file has several, the first counts.
_HEADERS = {
    'image': 'filename imagepath filepath imagename imagefile image file path imageid img',
    'class': 'classname labelname categoryname class label category name classid categoryid',
    'annotator': 'annotator annotatorid annotatorname radid worker workerid rater labeler '
    'labeller reader author user userid',
    'x_min': 'xmin x1 left xtl bboxx x',
    'y_min': 'ymin y1 top ytl bboxy y',
    'x_max': 'xmax x2 right xbr',
    'y_max': 'ymax y2 bottom ybr',
    'width': 'bboxwidth bboxw boxwidth w width',
    'height': 'bboxheight bboxh boxheight h height',
    'image_width': 'imagewidth imgwidth',
    'image_height': 'imageheight imgheight',
    'score': 'score confidence conf',
    'origin': 'origin',
    'iscrowd': 'iscrowd',
}
_CORNERS = ('x_min', 'y_min', 'x_max', 'y_max')
_SIDES = ('x_min', 'y_min', 'width', 'height')
_NUMBERS = (*_CORNERS, 'width', 'height', 'image_width', 'image_height', 'score')
_BLANKS = ('', 'nan', 'na', 'n/a', 'null', 'none')
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def read(reading: Reading) -> None:
    content = read_text(reading.path)
    try:
        delimiter, start, header = _find_header(content, reading.path)
        columns = _columns(header)
        decimal_mark = _decimal_mark(_rows(content, delimiter, start), columns, delimiter, reading)
        for line, cells in _rows(content, delimiter, start):
            if cells == header:  # files pasted together
                continue
            with reading.at(f'line {line}'):
                if any(cells[len(header) :]):
                    raise InputError(
                        f'more cells than the header has ({len(cells)} against {len(header)}; '
                        'is there a decimal comma, or a comma in a name without quotes?)'
                    )
                row = {key: cells[i] if i < len(cells) else '' for key, i in columns.items()}
                if decimal_mark == ',':
                    row.update({k: row[k].replace(',', '.') for k in _NUMBERS if k in row})
                _read_row(reading, row)
    except csv.Error as error:
        raise InputError(f'{reading.path}: not valid CSV: {error}') from error


def _rows(content: str, delimiter: str, after: int = 0) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its line number."""
    lines = io.StringIO(content, newline='')
    reader = csv.reader(islice(lines, after, None), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield after + reader.line_num, cells


def _find_header(content: str, path: Path) -> tuple[str, int, list[str]]:
    """The delimiter, line and cells of the first row that names the columns we need."""
    needed = ['image', 'class', *_CORNERS]
    fewest_missing = needed
    for line, written in enumerate(islice(io.StringIO(content, newline=''), MAX_TITLE_ROWS), 1):
        for delimiter in ',;\t|':
            _, header = next(_rows(written, delimiter), (0, []))
            columns = _columns(header)
            missing = [key for key in needed if key not in columns]
            if {'image', 'class', *_SIDES} <= columns.keys() or not missing:
                names = [_plain(cell) for cell in header]
                if twice := [header[i] for i in columns.values() if names.count(names[i]) > 1]:
                    raise InputError(f'{path}, line {line}: two columns are named {twice[0]}.')
                return delimiter, line, header
            fewest_missing = min(fewest_missing, missing, key=len)
    raise InputError(
        f'{path}: no header row with a column for {", ".join(fewest_missing)}. A CSV needs '
        'image_id, class_name, x_min, y_min, and x_max, y_max or width, height.'
    )


def _plain(header: str) -> str:
    return re.sub(r'\(.*\)|[\W_]', '', header.lower())


def _columns(header: list[str]) -> dict[str, int]:
    names = [_plain(cell) for cell in header]
    columns = {}
    for key, spellings in _HEADERS.items():
        if found := [name for name in spellings.split() if name in names]:
            columns[key] = names.index(found[0])
    # Beside corners, TensorFlow's and Roboflow's plain width and height are the image's.
    if set(_CORNERS) <= columns.keys() and {'width', 'height'} <= set(names):
        columns.setdefault('image_width', names.index('width'))
        columns.setdefault('image_height', names.index('height'))
    return columns


def _decimal_mark(
    rows: Iterable[tuple[int, list[str]]], columns: dict[str, int], delimiter: str, reading: Reading
) -> str:
    """The file's one decimal mark. A mark that may as well group thousands is refused."""
    numeric = [columns[key] for key in _NUMBERS if key in columns]
    first: dict[str, str] = {}
    surely_decimal = {'.'} if delimiter != ';' else set()
    for line, cells in rows:
        for cell in (cells[i] for i in numeric if i < len(cells)):
            for mark in '.,':
                if mark in cell:
                    first.setdefault(mark, f'{cell!r} in line {line}')
                    if mark not in surely_decimal and not re.fullmatch(r'[1-9]\d?[.,]\d{3}', cell):
                        surely_decimal.add(mark)
    if len(first) > 1 or first.keys() - surely_decimal:
        raise InputError(
            f'{reading.path}: cannot tell decimal marks from thousands separators in '
            f'{" and ".join(first.values())}. Save the numbers without thousands separators, '
            'and with one decimal mark.'
        )
    return next(iter(first), '.')


def _read_row(reading: Reading, row: dict[str, str]) -> None:
    name, class_name, annotator = (
        _as_typed(row.get(k, '')) for k in ('image', 'class', 'annotator')
    )
    size = (side(row.get(key), key) for key in ('image_width', 'image_height'))
    image = reading.add_image(text(name, 'the image name'), *size)
    keys = _CORNERS if 'x_max' in row and 'y_max' in row else _SIDES
    blank = all(row[key].lower() in _BLANKS for key in keys)
    if class_name.lower() == NO_FINDING.lower() or (blank and annotator and not class_name):
        reading.add_view(image, annotator)
    elif class_name or not blank:
        values = [number(row[key], key) for key in keys]
        attributes = {key: row.get(key) for key in ('score', 'origin', 'iscrowd')}
        reading.add_box(
            image,
            text(class_name, 'the class'),
            from_corners(*values) if keys is _CORNERS else values,
            {**attributes, 'annotator': annotator},
        )


def as_text(cell: str) -> str:
    """A cell that a spreadsheet shows as text instead of running it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _as_typed(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write(labels: Annotations, path: Path) -> list[str]:
    write_atomically(path, csv_bytes(_written_rows(labels)))
    return losses(labels, 'CSV', 'outlines', 'attributes', 'completeness marks', 'unused classes')


def _written_rows(labels: Annotations) -> Iterator[list[object]]:
    yield [
        *('image_id', 'image_width', 'image_height', 'annotator', 'class_name'),
        *(*_CORNERS, 'score', 'origin', 'iscrowd'),
    ]
    classes, no_box = [as_text(name) for name in labels.class_names], [''] * 7
    for (image, boxes), viewers in zip(
        boxes_by_image(labels), labels.viewers_by_image(), strict=True
    ):
        start = [as_text(image.file_name), *(image.size or ('', ''))]
        for box in boxes:
            who, details = as_text(box.annotator or ''), [box.score, box.origin, int(box.crowd)]
            yield [*start, who, classes[box.label], *to_corners(box.xywh), *details]
        authors = {box.annotator for box in boxes}
        for viewer in viewers:
            if viewer not in authors:
                yield [*start, as_text(viewer), NO_FINDING, *no_box]
        if not boxes and not viewers:
            yield [*start, '', NO_FINDING if image.complete else '', *no_box]
