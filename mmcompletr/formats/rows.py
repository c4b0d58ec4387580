"""The rows of a CSV file, as tools and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ..annotations import InputError
from .files import read_text

MAX_TITLE_ROWS = 50

# A cell may hold all the shapes of an image.
csv.field_size_limit(2**31 - 1)


def rows_of(
    content: str, delimiter: str, after: int = 0, *, strip: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its line number."""
    lines = islice(io.StringIO(content, newline=''), after, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=strip)
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield after + reader.line_num, cells if strip else row


def possible_headers(content: str) -> Iterator[tuple[str, int, list[str]]]:
    """The delimiter, line number and cells of each way to read each of the first lines."""
    for line, written in enumerate(islice(io.StringIO(content, newline=''), MAX_TITLE_ROWS), 1):
        for delimiter in ',;\t|':
            for _, cells in rows_of(written, delimiter):
                yield delimiter, line, cells


def plain(header: str) -> str:
    """A column's name without case, punctuation or unit."""
    return re.sub(r'\(.*\)|[\W_]', '', header.lower())


def records(path: Path, *needed: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row of a tool's export with its line number, by the :func:`plain` names of columns."""
    content = read_text(path)
    for delimiter, start, header in possible_headers(content):
        if set(map(plain, needed)) <= set(names := list(map(plain, header))):
            for line, cells in rows_of(content, delimiter, start):
                if cells != header:  # files pasted together
                    yield line, dict(zip(names, cells + [''] * len(names), strict=False))
            return
    raise InputError(f'{path}: no header row with the columns {", ".join(needed)}.')
