"""CSV with one box a row, also as VinDr-CXR, Roboflow and spreadsheets write it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..annotations import Annotations, InputError
from ..annotations.names import names_an_image
from ..annotations.split_names import split_named
from .files import csv_bytes, read_text, write_atomically
from .reading import Reading
from .rows import plain, possible_headers, rows_of
from .values import from_corners, number, side, text, tidy, to_corners
from .writing import boxes_by_image, losses

SUFFIX = '.csv'
NO_FINDING = 'No finding'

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
    'score': 'score scores confidence conf probability prob',
    'origin': 'origin',
    'iscrowd': 'iscrowd isgroupof',
    'split': 'split subset set',
}
_CORNERS = ('x_min', 'y_min', 'x_max', 'y_max')
_SIDES = ('x_min', 'y_min', 'width', 'height')
_NUMBERS = (*_CORNERS, 'width', 'height', 'image_width', 'image_height', 'score')
_WRITTEN = 'image_id,image_width,image_height,annotator,class_name,x_min,y_min,x_max,y_max'
# The columns of the tables that have no header: keras-retinanet's and SKU-110K's.
_HEADERLESS = {
    6: ['image', *_CORNERS, 'class'],
    8: ['image', *_CORNERS, 'class', 'image_width', 'image_height'],
}
_OPEN_IMAGES = {'imageid', 'labelname', *map(plain, _CORNERS)}
_MAX_SHARE = 2
_BLANKS = ('', 'nan', 'na', 'n/a', 'null', 'none')
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


class _Header(NamedTuple):
    """The boxes start after ``line``. If none is ``written``, ``cells`` are the usual ones."""

    delimiter: str
    line: int
    cells: list[str]
    written: bool = True


def has_boxes(head: bytes) -> bool:
    """Whether a file that starts so is a table of boxes."""
    return _find_header(head.decode('utf-8-sig', errors='replace')) is not None


def read(reading: Reading) -> None:
    content = read_text(reading.path)
    header = _checked_header(content, reading.path)
    columns = _columns(header.cells)
    # In our own tables, a space at either end of a name belongs to it.
    ours = content.startswith(f'{_WRITTEN},score,origin,')

    def rows() -> Iterator[tuple[int, list[str]]]:
        numbered = rows_of(content, header.delimiter, header.line, strip=not ours)
        return (row for row in numbered if row[1] != header.cells)  # files pasted together

    decimal_mark = _decimal_mark(rows(), columns, header.delimiter, reading)
    in_shares = _OPEN_IMAGES.issubset(map(plain, header.cells)) and not _has_pixels(rows(), columns)
    if not header.written:
        reading.warn(f'there is no header, so the columns are read as {", ".join(header.cells)}')
    for line, cells in rows():
        with reading.at(f'line {line}'):
            if any(cells[len(header.cells) :]):
                raise InputError(
                    f'more cells than the header has ({len(cells)} against {len(header.cells)}; '
                    'is there a decimal comma, or a comma in a name without quotes?)'
                )
            row = {key: cells[i] if i < len(cells) else '' for key, i in columns.items()}
            if _is_remark(row, reading):
                reading.warn(f'the line is left out, as it names no image ({row["image"]!r})')
                continue
            if decimal_mark == ',':
                row.update({k: row[k].replace(',', '.') for k in _NUMBERS if k in row})
            _read_row(reading, row, in_shares, header.written)


def _find_header(content: str) -> _Header | None:
    """The first row that names the columns we need or, failing that, has the look of a box."""
    rows = [_Header(*row) for row in possible_headers(content)]
    for row in rows:
        if not _missing(row.cells):
            return row
    for delimiter, _, cells, _ in rows:
        if (names := _HEADERLESS.get(_filled(cells))) and _looks_like_a_box(cells):
            alike = [row for row in rows if row.delimiter == delimiter]
            first = next(i for i, row in enumerate(alike) if names_an_image(row.cells[0]))
            # A wide row above is a header that we do not understand, and no title.
            if all(_filled(row.cells) < len(_CORNERS) for row in alike[:first]):
                return _Header(delimiter, alike[first].line - 1, names, written=False)
    return None


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _looks_like_a_box(cells: list[str]) -> bool:
    """The class must be a word: among five numbers, any might be it."""
    numeric = [bool(re.fullmatch(r'[-+]?[\d.,]+(e[-+]?\d+)?', cell, re.I)) for cell in cells[1:6]]
    return names_an_image(cells[0]) and numeric == [True] * 4 + [False]


def _missing(header: list[str]) -> list[str]:
    columns = _columns(header)
    needed = _SIDES if set(_SIDES) <= columns.keys() else _CORNERS
    return [key for key in ('image', 'class', *needed) if key not in columns]


def _checked_header(content: str, path: Path) -> _Header:
    if not (header := _find_header(content)):
        rows = [[], *(cells for _, _, cells in possible_headers(content))]
        lacking = min(map(_missing, rows), key=len)
        raise InputError(
            f'{path}: no header row with a column for {", ".join(lacking)}. A CSV needs image_id, '
            'class_name, x_min, y_min, and x_max, y_max or width, height.'
        )
    names = [plain(cell) for cell in header.cells]
    for i in _columns(header.cells).values():
        if names.count(names[i]) > 1:
            raise InputError(
                f'{path}, line {header.line}: two columns are named {header.cells[i]}.'
            )
    return header


def _columns(header: list[str]) -> dict[str, int]:
    names = [plain(cell) for cell in header]
    columns = {}
    for key, spellings in _HEADERS.items():
        if found := [name for name in spellings.split() if name in names]:
            columns[key] = names.index(found[0])
    # Beside corners, TensorFlow's and Roboflow's plain width and height are the image's.
    if set(_CORNERS) <= columns.keys() and {'width', 'height'} <= set(names):
        columns.setdefault('image_width', names.index('width'))
        columns.setdefault('image_height', names.index('height'))
    return columns


def _has_pixels(rows: Iterable[tuple[int, list[str]]], columns: dict[str, int]) -> bool:
    """Open Images' own corners are shares, but its downloaders turn them into pixels."""
    for _, cells in rows:
        with suppress(IndexError, ValueError):  # it is told when the row is read
            if float(cells[columns['x_max']].replace(',', '.')) > _MAX_SHARE:
                return True
    return False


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


def _is_remark(row: dict[str, str], reading: Reading) -> bool:
    """A line of text below the table must not pass for an image that has no boxes."""
    alone = [key for key, cell in row.items() if cell] == ['image']
    if not alone or not reading.images or 'origin' in row:  # ours may list any name
        return False
    return names_an_image(reading.images[0].file_name) and not names_an_image(row['image'])


def _read_row(reading: Reading, row: dict[str, str], in_shares: bool, headed: bool) -> None:
    name, class_name, annotator = (
        _as_typed(row.get(k, '')) for k in ('image', 'class', 'annotator')
    )
    size = (side(row.get(key), key) for key in ('image_width', 'image_height'))
    image = _add_image(reading, text(name, 'the image name'), size, row.get('split', ''))
    keys = _CORNERS if 'x_max' in row and 'y_max' in row else _SIDES
    blank = all(row[key].strip().lower() in _BLANKS for key in keys)
    if blank and not class_name:
        if annotator or not headed:
            reading.add_view(image, annotator)
        return
    # A row of ours with an origin is a box, whatever its class and coordinates.
    if class_name.lower() == NO_FINDING.lower() and not row.get('origin'):
        if not blank:
            reading.warn(f'"{NO_FINDING}" marks the image as empty, so its box is left out')
        reading.add_view(image, annotator)
        return
    values = [number(row[key], key) for key in keys]
    if not any(values) and not row.get('origin'):  # DeepForest's
        reading.tally['Rows of four zeros, which mark their image as checked and empty'] += 1
        reading.add_view(image, annotator)
        return
    if in_shares:
        sides = reading.size_of(image, 'the corners are shares of an image of unknown size')
        values = tidy(value * sides[i % 2] for i, value in enumerate(values))
    xywh = from_corners(*values) if keys is _CORNERS else values
    if not headed and min(xywh[2:]) < 0:
        raise InputError('the box ends before it starts (add a header, if these are not corners)')
    attributes = {key: row.get(key) for key in ('score', 'origin')}
    reading.tally['Boxes with an empty score, which counts as 1'] += row.get('score') == ''
    crowd = row.get('iscrowd', '').replace('-1', '0')  # Open Images' "unknown"
    reading.add_box(
        image,
        text(class_name, 'the class'),
        xywh,
        {**attributes, 'iscrowd': crowd, 'annotator': annotator},
    )


def _add_image(reading: Reading, name: str, size: Iterable[int | None], subset: str) -> int:
    split = split_named(subset)
    image = reading.add_image(name, split=split)
    if split and reading.images[image].split != split:  # a namesake in another split
        name = f'{subset}/{name}'
    return reading.add_image(name, *size, split=split)


def as_text(cell: str) -> str:
    """A cell that a spreadsheet shows as text instead of running it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _as_typed(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write(labels: Annotations, path: Path) -> list[str]:
    write_atomically(path, csv_bytes(_written_rows(labels)))
    return losses(labels, 'CSV', 'outlines', 'attributes', 'completeness marks', 'unused classes')


def _written_rows(labels: Annotations) -> Iterator[list[object]]:
    has_splits = any(image.split for image in labels.images)
    yield [*_WRITTEN.split(','), 'score', 'origin', 'iscrowd', *['split'] * has_splits]
    classes, no_box = [as_text(name) for name in labels.class_names], [''] * 7
    for (image, boxes), viewers in zip(
        boxes_by_image(labels), labels.viewers_by_image(), strict=True
    ):
        start = [as_text(image.file_name), *(image.size or ('', ''))]
        end = [image.split or ''] * has_splits
        for box in boxes:
            who, details = as_text(box.annotator or ''), [box.score, box.origin, int(box.crowd)]
            yield [*start, who, classes[box.label], *to_corners(box.xywh), *details, *end]
        authors = {box.annotator for box in boxes}
        for viewer in viewers:
            if viewer not in authors:
                yield [*start, as_text(viewer), NO_FINDING, *no_box, *end]
        if not boxes and not viewers:
            yield [*start, '', NO_FINDING if image.complete else '', *no_box, *end]
