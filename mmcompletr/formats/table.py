"""CSV with one box a row, also as VinDr-CXR, Roboflow and spreadsheets write it."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..annotations import Annotations, InputError
from ..annotations.checks import as_it_looks
from ..annotations.names import names_an_image
from ..annotations.split_names import split_named
from .files import csv_bytes, read_text, write_atomically
from .reading import Reading
from .rows import plain, rows_of
from .shapes import Shape, around, from_corners, polygon, to_corners
from .table_header import CENTRED, CORNERS, SIDES, SPELLINGS, Header
from .values import Json, attribute_text, attribute_value, number, side, text, tidy
from .writing import boxes_by_image, carried, losses

SUFFIX = '.csv'
NO_FINDING = 'No finding'

_WRITTEN = 'image_id,image_width,image_height,annotator,class_name,x_min,y_min,x_max,y_max'
_OPEN_IMAGES = {'imageid', 'labelname', *map(plain, CORNERS)}
_MAX_SHARE = 2
# How R, pandas, databases and spreadsheets write an empty cell. Only none is a likely name too.
_MISSING = {'nan', 'na', 'n/a', 'null', '<na>', '#n/a', '\\n'}
_BLANKS = {'', 'none', *_MISSING}
_FORMULA_ERROR = re.compile(r'#\S+[!?]')
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_TOTAL = re.compile(r'(grand |sub)?totals?:?|sum:?|mean|average', re.IGNORECASE)
_ANGLE = re.compile(r'(\b|_)(angle|rotation|theta)', re.IGNORECASE)
_CLASS_NUMBER = re.compile(r'(\d{1,9})([.,]0+)?')
# The row numbers of pandas and R.
_INDEX = re.compile(r'|unnamed\d*|index')


def read(reading: Reading) -> None:
    _Table(reading).read()


class _Table:
    """What the rows can only tell together, and the reading of each."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.content = read_text(reading.path)
        self.header = header = Header.checked(self.content, reading.path)
        # In our own tables, a space at either end of a name belongs to it.
        self.ours = self.content.startswith(f'{_WRITTEN},score,origin,')
        self.columns = header.columns | self._class_columns()
        numbers = (*header.geometry, 'image_width', 'image_height', 'score')
        self.numbers = [key for key in numbers if key in self.columns]
        self.decimal_mark = self._decimal_mark()
        self.numbered_classes = self._numbered_classes()
        self._drop_sides_of_boxes()
        # Open Images' own corners are shares, but its downloaders turn them into pixels.
        self.in_shares = _OPEN_IMAGES.issubset(header.names) and all(
            value <= _MAX_SHARE for value in self._values('x_max')
        )
        self.has_predictions = any(score != 1 for score in self._values('score'))
        self.further = {
            # Elsewhere, an attribute of that name turns the box as CVAT would.
            _as_typed(cell if cell != 'rotation' or self.ours else 'original_rotation'): i
            for i, cell in enumerate(header.cells)
            if i not in self.columns.values() and not _INDEX.fullmatch(header.names[i])
        }

    def read(self) -> None:
        header, reading = self.header, self.reading
        if not header.written:
            reading.warn(
                f'there is no header, so the columns are read as {", ".join(header.cells)}'
            )
        if angles := [name for name in self.further if _ANGLE.search(name) and not self.ours]:
            reading.warn(
                f'{angles[0]} is kept as an attribute and turns no box (give four corners)'
            )
        plain_x = header.geometry == SIDES and header.names[self.columns['x_min']] == 'x'
        if plain_x and self.has_predictions:  # some detectors, such as Roboflow's, mean the centre
            reading.warn('x and y are read as the top left corner (name a centre cx and cy)')
        for line, cells in self._rows():
            with reading.at(f'line {line}'):
                if any(cells[len(header.cells) :]):
                    raise InputError(
                        f'more cells than the header has ({len(cells)} against {len(header.cells)};'
                        ' is there a decimal comma, or a comma in a name without quotes?)'
                    )
                row = {key: cells[i] for key, i in self.columns.items()}
                if self._is_remark(row):
                    reading.warn(f'the line is left out, as it names no image ({row["image"]!r})')
                    continue
                for key in row.keys() - {'image', 'class', 'annotator'}:
                    if row[key].lower() in _BLANKS:
                        row[key] = ''
                    elif key in self.numbers:
                        row[key] = row[key].replace(self.decimal_mark, '.')
                further = ((name, cells[i]) for name, i in self.further.items())
                self._read_row(row, {k: attribute_value(_as_typed(v)) for k, v in further if v})

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        header = self.header
        for line, cells in rows_of(
            self.content, header.delimiter, header.line, strip=not self.ours
        ):
            if cells != header.cells:  # files pasted together
                yield line, cells + [''] * (len(header.cells) - len(cells))

    def _values(self, key: str) -> Iterator[float]:
        """A column's numbers. What is none is told when its row is read."""
        for _, cells in self._rows() if key in self.columns else ():
            if re.fullmatch(r'\d*[.,]?\d+(e[-+]?\d+)?', cell := cells[self.columns[key]], re.I):
                yield float(cell.replace(',', '.'))

    def _class_columns(self) -> dict[str, int]:
        """Where a table has a class's number and its name, both count, whatever their headers."""
        if len(candidates := self.header.candidates('class')) < 2:
            return {}
        rows = {tuple(cells[i] for i in candidates) for _, cells in self._rows()}
        rows = {row for row in rows if row[0].lower() not in (*_BLANKS, NO_FINDING.lower())}
        numbered = [all(map(_CLASS_NUMBER.fullmatch, cells)) for cells in zip(*rows, strict=True)]
        if self.ours and numbered == [True, True]:  # whose names may be numbers too
            numbered = [False, True]
        if len(set(numbered)) < 2:
            return {}
        ids, names = numbered.index(True), numbered.index(False)
        if not self.ours and all(names_an_image(row[names]) for row in rows):
            return {'class': candidates[ids]}  # that name is the file's
        pairs = {(int(re.split('[.,]', row[ids])[0]), _as_typed(row[names])) for row in rows}
        if len(pairs) == len(dict(pairs)) == len({name for _, name in pairs if name}):
            for id, name in sorted(pairs):
                self.reading.declare_class(name, id)
        elif len({(id, as_it_looks(name)) for id, name in pairs}) > len(dict(pairs)) and not ids:
            number, name = (self.header.cells[candidates[i]] for i in (ids, names))
            self.reading.warn(f'a {number} has several values of {name}, so it stays a number')
            return {}
        return {'class': candidates[names], 'class_id': candidates[ids]}

    def _numbered_classes(self) -> dict[str, str]:
        """Classes that are all numbers keep those as their ids, and pandas' 1.0 is 1."""
        image, label = self.columns['image'], self.columns['class']
        cells = {row[label] for _, row in self._rows() if not _TOTAL.fullmatch(row[image])}
        found = [_CLASS_NUMBER.fullmatch(cell) for cell in cells if cell.lower() not in _BLANKS]
        if self.ours or not all(found):
            return {}
        names = {match[0]: match[1] for match in found if match}
        ids = {int(name): name for name in names.values()}
        if len(ids) == len(set(names.values())):  # 1 beside 01 are names
            for id, name in sorted(ids.items()):
                self.reading.declare_class(name, id)
        return names

    def _drop_sides_of_boxes(self) -> None:
        """Beside corners, a plain width is the image's, unless it is that of every box."""
        if self.header.geometry != CORNERS or 'image_width' not in self.columns:
            return
        values = (self._values(key) for key in ('x_min', 'x_max', 'image_width'))
        rows = list(zip(*values, strict=False))
        is_plain = self.header.names[self.columns['image_width']] == 'width'
        fits = all(abs(right - left - width) <= 1 for left, right, width in rows)
        if is_plain and fits and any(left > 1 for left, _, _ in rows):
            self.columns = {k: i for k, i in self.columns.items() if not k.startswith('image_')}
            self.numbers = [key for key in self.numbers if key in self.columns]

    def _decimal_mark(self) -> str:
        """The file's one decimal mark. A mark that may as well group thousands is refused."""
        first: dict[str, str] = {}
        surely_decimal = {'.'} if self.header.delimiter != ';' else set()
        for line, cells in self._rows():
            for cell in (cells[self.columns[key]] for key in self.numbers):
                for mark in filter(cell.__contains__, '.,'):
                    first.setdefault(mark, f'{cell!r} in line {line}')
                    if mark not in surely_decimal and not re.fullmatch(r'[1-9]\d?[.,]\d{3}', cell):
                        surely_decimal.add(mark)
        if len(first) > 1 or first.keys() - surely_decimal:
            raise InputError(
                f'{self.reading.path}: cannot tell decimal marks from thousands separators in '
                f'{" and ".join(first.values())}. Save the numbers without thousands separators, '
                'and with one decimal mark.'
            )
        return next(iter(first), '.')

    def _is_remark(self, row: dict[str, str]) -> bool:
        """A line of text or of sums below the table must not pass for an image."""
        if self.ours or not (images := self.reading.images):
            return False
        alone = [key for key in row if row[key]] == ['image']
        odd = names_an_image(images[0].file_name) and not names_an_image(row['image'])
        return bool(_TOTAL.fullmatch(row['image'])) or (alone and odd)

    def _read_row(self, row: dict[str, str], attributes: Json) -> None:
        reading, keys = self.reading, self.header.geometry
        name, label, annotator = (
            _as_typed(row.get(k, '')) for k in ('image', 'class', 'annotator')
        )
        size = (side(row.get(key), key) for key in ('image_width', 'image_height'))
        image = self._add_image(text(name, 'the image name'), size, row.get('split', ''))
        blank = not any(row[key] for key in keys)
        if blank and label.lower() in _BLANKS:
            if annotator.lower() not in _BLANKS or not self.header.written:
                reading.add_view(image, annotator)
            return
        # A row of ours with an origin is a box, whatever its class and coordinates.
        if label.lower() == NO_FINDING.lower() and not row.get('origin'):
            if not blank:
                reading.warn(f'"{NO_FINDING}" marks the image as empty, so its box is left out')
            reading.add_view(image, annotator)
            return
        values = [number(row[key], key) for i, key in enumerate(keys) if row[key] or i < 6]
        if not any(values) and not row.get('origin'):  # DeepForest's
            reading.tally['Rows of four zeros, which mark their image as checked and empty'] += 1
            reading.add_view(image, annotator)
            return
        if self.in_shares:
            sides = reading.size_of(image, 'the corners are shares of an image of unknown size')
            values = tidy(value * sides[i % 2] for i, value in enumerate(values))
        shape = _shape(keys, values)
        if not self.header.written and min(shape.xywh[2:]) < 0:
            raise InputError(
                'the box ends before it starts (add a header, if these are not corners)'
            )
        if row.get('score') and annotator.lower() in _BLANKS and not self.ours:
            annotator = ''  # elsewhere, NA may be someone's initials
        attributes |= {key: row.get(key) for key in ('score', 'origin')}
        crowd = row.get('iscrowd', '').replace('-1', '0')  # Open Images' "unknown"
        attributes |= {'iscrowd': crowd, 'annotator': annotator}
        # Among a model's rows, nothing says that a person drew one that lacks its score.
        unscored = self.has_predictions and not (row['score'] or row.get('origin') or annotator)
        reading.tally['Boxes with an empty score, which counts as 1'] += unscored
        if (label.lower() in _MISSING or _FORMULA_ERROR.fullmatch(label)) and not self.ours:
            reading.warn(f'the class looks like an empty cell, but is kept as a name ({label!r})')
        label = self.numbered_classes.get(label, label)
        reading.add_box(image, text(label, 'the class'), shape, attributes, predicted=unscored)

    def _add_image(self, name: str, size: Iterable[int | None], subset: str) -> int:
        split = split_named(subset)
        image = self.reading.add_image(name, split=split)
        if split and self.reading.images[image].split != split:  # a namesake in another split
            name = f'{subset}/{name}'
        return self.reading.add_image(name, *size, split=split)


def _shape(keys: tuple[str, ...], values: list[float]) -> Shape:
    if keys == CORNERS:
        return from_corners(*values)
    if keys == CENTRED:
        x, y, width, height = values
        return Shape(tidy([x - width / 2, y - height / 2, width, height]))
    return Shape(values) if keys == SIDES else around(values) if len(keys) == 8 else polygon(values)


def as_text(cell: str) -> str:
    """A cell that a spreadsheet shows as text instead of running it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _as_typed(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def write(labels: Annotations, path: Path) -> list[str]:
    write_atomically(path, csv_bytes(_written_rows(labels)))
    return losses(labels, 'CSV', 'outlines', 'completeness marks', 'unused classes')


def _written_rows(labels: Annotations) -> Iterator[list[object]]:
    has_splits = any(image.split for image in labels.images)
    ids = {category.name: category.id for category in labels.categories}
    has_ids = ids != {name: id for id, name in enumerate(sorted(ids), 1)}  # as reading gives them
    further = {key: None for extra in labels.boxes.extra if extra for key in carried(extra)}
    ours = ' '.join(SPELLINGS.values()).split()
    header = [
        *_WRITTEN.split(','),
        *('score', 'origin', 'iscrowd', *['split'] * has_splits, *['class_id'] * has_ids),
        *(f'attribute {key}' if plain(key) in ours else as_text(key) for key in further),
    ]
    yield [*header]
    for (image, boxes), viewers in zip(
        boxes_by_image(labels), labels.viewers_by_image(), strict=True
    ):
        start = [as_text(image.file_name), *(image.size or ('', ''))]
        split = [image.split or ''] * has_splits
        no_box = [*[''] * 7, *split, *[''] * (has_ids + len(further))]
        for box in boxes:
            name, attributes = labels.class_names[box.label], carried(box.extra)
            yield [
                *(*start, as_text(box.annotator or ''), as_text(name), *to_corners(box.xywh)),
                *(box.score, box.origin, int(box.crowd), *split, *[ids[name]] * has_ids),
                *(_cell(attributes.get(key, '')) for key in further),
            ]
        authors = {box.annotator for box in boxes}
        for viewer in viewers:
            if viewer not in authors:
                yield [*start, as_text(viewer), NO_FINDING, *no_box]
        if not boxes and not viewers:
            yield [*start, '', NO_FINDING if image.complete else '', *no_box]


def _cell(value: object) -> str:
    return as_text(value) if isinstance(value, str) else attribute_text(value)
