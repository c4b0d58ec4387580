"""Finding a table's header, and telling what each of its columns holds."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..annotations import InputError
from ..annotations.names import names_an_image
from .rows import plain, possible_headers

# Each column's headers, without case or punctuation. Where a file has several, the first counts.
SPELLINGS = {
    'image': 'filename imagepath filepath imagename imagefile image file path imageid img',
    'class': 'classname labelname categoryname class label category name classlabel classid '
    'categoryid labelid classindex classidx classnumber classno cls classes labels species',
    'annotator': 'annotator annotatorid annotatorname radid worker workerid rater labeler '
    'labeller reader author user userid',
    'x_min': 'xmin left xtl bboxx boxx x',
    'y_min': 'ymin top ytl bboxy boxy y',
    'x_max': 'xmax right xbr',
    'y_max': 'ymax bottom ybr',
    'x_centre': 'xcenter xcentre centerx centrex cx xc',
    'y_centre': 'ycenter ycentre centery centrey cy yc',
    'width': 'bboxwidth bboxw boxwidth boxw w width',
    'height': 'bboxheight bboxh boxheight boxh h height',
    'image_width': 'imagewidth imgwidth',
    'image_height': 'imageheight imgheight',
    'score': 'score scores confidence conf probability prob confidencescore confscore '
    'detectionscore detectionconfidence',
    'origin': 'origin',
    'iscrowd': 'iscrowd isgroupof',
    'split': 'split subset set',
}
CORNERS = ('x_min', 'y_min', 'x_max', 'y_max')
SIDES = ('x_min', 'y_min', 'width', 'height')
CENTRED = ('x_centre', 'y_centre', 'width', 'height')
_OTHER_UNIT = re.compile(r'%|[(\[]\s*(percent|pct|[cmnuµμ]?m|in|inch|inches|pt)\s*[)\]]', re.I)
# The columns of the tables that have no header: keras-retinanet's and SKU-110K's.
_HEADERLESS = {
    6: ['image', *CORNERS, 'class'],
    8: ['image', *CORNERS, 'class', 'image_width', 'image_height'],
}


@dataclass(frozen=True)
class Header:
    """The boxes start after ``line``. If none is ``written``, ``cells`` are the usual ones."""

    delimiter: str
    line: int
    cells: list[str]
    written: bool = True

    @classmethod
    def find(cls, content: str) -> Header | None:
        """The first row that names the columns we need or, failing that, has the look of a box."""
        rows = [cls(*row) for row in possible_headers(content)]
        if whole := next((row for row in rows if not row.missing), None):
            return whole
        for row in rows:
            if (names := _HEADERLESS.get(_filled(row.cells))) and _looks_like_a_box(row.cells):
                alike = [other for other in rows if other.delimiter == row.delimiter]
                first = next(i for i, other in enumerate(alike) if names_an_image(other.cells[0]))
                # A wide row above is a header that we do not understand, and no title.
                if all(_filled(other.cells) < len(CORNERS) for other in alike[:first]):
                    return cls(row.delimiter, alike[first].line - 1, names, written=False)
        return None

    @classmethod
    def checked(cls, content: str, path: Path) -> Header:
        if not (header := cls.find(content)):
            rows = [cls(',', 0, []), *(cls(*row) for row in possible_headers(content))]
            lacking = min((row.missing for row in rows), key=len)
            raise InputError(
                f'{path}: no header row with a column for {", ".join(lacking)}. A CSV needs '
                'image_id, class_name, x_min, y_min, and x_max, y_max or width, height.'
            )
        for i in header.columns.values():
            if header.names.count(header.names[i]) > 1:
                name = header.cells[i]
                raise InputError(f'{path}, line {header.line}: two columns are named {name}.')
        for name in (header.cells[header.columns[key]] for key in header.geometry):
            if _OTHER_UNIT.search(name):
                raise InputError(f'{path}, line {header.line}: {name} must be in pixels.')
        return header

    @cached_property
    def names(self) -> list[str]:
        return [plain(cell) for cell in self.cells]

    def candidates(self, key: str) -> list[int]:
        return [self.names.index(name) for name in SPELLINGS[key].split() if name in self.names]

    @cached_property
    def columns(self) -> dict[str, int]:
        """The position of each column that we use."""
        columns = {key: found[0] for key in SPELLINGS if (found := self.candidates(key))}
        points = {name: self.names.index(name) for name in self._points}
        columns |= points if len(points) > 4 else dict(zip(CORNERS, points.values(), strict=False))
        # Beside corners, TensorFlow's and Roboflow's plain width and height are the image's.
        has_corners = len(points) > 4 or set(CORNERS) <= columns.keys()
        if has_corners and {'width', 'height'} <= set(self.names) and 'image_width' not in columns:
            columns['image_width'] = self.names.index('width')
            columns['image_height'] = self.names.index('height')
        return columns

    @cached_property
    def geometry(self) -> tuple[str, ...]:
        """The columns that give the shape: one of the three kinds of box, or numbered points."""
        if len(self._points) > 4:
            return self._points
        kinds = (kind for kind in (CORNERS, SIDES, CENTRED) if set(kind) <= self.columns.keys())
        return next(kinds, CORNERS)

    @property
    def missing(self) -> list[str]:
        return [key for key in ('image', 'class', *self.geometry) if key not in self.columns]

    @cached_property
    def _points(self) -> tuple[str, ...]:
        """x1, y1, x2, y2 and so on, unless they stand beside a box, as keypoints do."""
        numbers = {name[1:] for name in self.names if re.fullmatch(r'x\d{1,4}', name)}
        paired = sorted((n for n in numbers if f'y{n}' in self.names), key=int)
        lefts = {self.names[i] for i in self.candidates('x_min') if self.candidates('y_min')}
        # A plain x may be the centre, so two or four corners say more.
        if lefts - {'x'} or (lefts and self.candidates('width') and len(paired) not in (2, 4)):
            return ()
        return tuple(f'{axis}{n}' for n in paired for axis in 'xy')


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _looks_like_a_box(cells: list[str]) -> bool:
    """The class must be a word: among five numbers, any might be it."""
    numeric = [bool(re.fullmatch(r'[-+]?[\d.,]+(e[-+]?\d+)?', cell, re.I)) for cell in cells[1:6]]
    return names_an_image(cells[0]) and numeric == [True] * 4 + [False]
