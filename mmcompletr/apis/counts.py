"""The tables of counts, for spreadsheets."""

from collections.abc import Iterable
from pathlib import Path

from ..annotations import Annotations
from ..formats.files import csv_bytes, write_atomically
from ..formats.table import as_text
from ..labeling.audit import tabulate
from ..labeling.quality import Count, Quality

# Excel knows UTF-8 only by its byte order mark.
_ENCODING = 'utf-8-sig'


def counts_table(labels: Annotations) -> bytes:
    """The boxes of each class on each image."""
    boxes, shape = labels.boxes, (len(labels.images), len(labels.categories))
    counts = tabulate(boxes.image, boxes.label, shape, ~boxes.crowd).astype(int).tolist()
    rows = [[as_text(i.file_name), *row] for i, row in zip(labels.images, counts, strict=True)]
    return csv_bytes([['image', *map(as_text, labels.class_names)], *rows], _ENCODING)


def write_estimates(quality: Quality, estimates: Path, totals: Path) -> None:
    # With two decimals, the photos' estimates still add up to the totals.
    write_atomically(estimates, _table('image', quality.photos(), decimals=2))
    write_atomically(totals, _table('folder', quality.folders(), decimals=0))


def _table(place: str, counts: Iterable[Count], decimals: int) -> bytes:
    rows: list[list] = [[place, 'class', 'labelled', 'estimate', 'low_90', 'high_90']]
    for where, name, labelled, (low, value, high) in counts:
        figures = (f'{round(figure, decimals):.12g}' for figure in (value, low, high))
        rows.append([as_text(where), as_text(name), labelled, *figures])
    return csv_bytes(rows, _ENCODING)
