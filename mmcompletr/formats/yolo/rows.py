"""What the numbers in a YOLO row stand for, which only a dataset's rows together can tell.

After the class comes a box, an outline, or a box and keypoints. A score, a track id or both may
follow.
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...annotations import InputError
from ..shapes import Shape, around, polygon
from ..values import Json

_MAX_SHARE = 2  # a box may reach outside its image, but a value above this is in pixels
_VISIBILITIES = {0, 1, 2}
_SLACK = 0.01  # of the image: how far rounding and a careless hand move a point
PIXEL_DECIMALS = 6  # what is left of a coordinate after its time as a 12-digit share

Row = list[float]


def cells_of(line: str) -> list[str]:
    """Commas separate values only where nothing else does; otherwise they are decimal marks."""
    cells = re.split(r',?[\s;]+', line.rstrip(',;'))
    return cells[0].split(',') if len(cells) == 1 else [cell.replace(',', '.') for cell in cells]


@dataclass(frozen=True)
class Columns:
    """The layout of a dataset's rows.

    Attributes:
        keypoints: How many follow a box, and how many values each has.
        turned: The shapes of four corners are rotated boxes, and no outlines.
        last_is_track: A single value after the shape is a track id, and not a score.
        scored_tracks: Rows of even length end in a score and a track id.
    """

    keypoints: tuple[int, int] = (0, 3)
    turned: bool = False
    last_is_track: bool = False
    scored_tracks: bool = False

    @classmethod
    def of(
        cls, files: Sequence[Sequence[Row]], keypoints: tuple[int, int], task: object
    ) -> Columns:
        """Work it out from each file's rows of over four values, and what data.yaml declares."""
        rows = [row for file in files for row in file]
        if not keypoints[0] and task not in ('obb', 'segment'):
            keypoints = _undeclared_keypoints(rows), 3
        shapes = cls(keypoints)
        lasts = [[row[-1] for row in file if len(shapes._rest(row)) == 1] for file in files]
        even = [row for row in rows if not shapes._rest(row)] if not keypoints[0] else []
        ids = [row[-1] for row in even]
        scored_tracks = all(id >= 1 and id.is_integer() for id in ids) and (
            max(ids, default=0) > 1
            or all(len(row) == 6 or _is_turned_box(row[:-2]) for row in even)
        )
        turned = task == 'obb' or (
            task != 'segment' and all(len(row) <= 10 and _is_turned_box(row[:8]) for row in rows)
        )
        return cls(keypoints, turned, _are_track_ids(lasts), scored_tracks)

    def parsed(self, row: Row, size: tuple[int, int]) -> tuple[Shape, Json, Json]:
        """A row's shape in pixels, its attributes, and its keypoints as COCO has them."""
        rest = self._rest(row)
        shape = row[:4] if self.keypoints[0] else row[: len(row) - len(rest)]
        if len(row) < 4 or len(rest) > 2:
            raise InputError(f'a row needs a class and a box or polygon (found {len(row)} values)')
        if (largest := max(shape)) > _MAX_SHARE:
            raise InputError(f'values must be shares of the image, not pixels (found {largest:g})')
        names = ['track_id'] if len(rest) == 1 and self.last_is_track else ['score', 'track_id']
        attributes: Json = dict(zip(names, rest, strict=False))
        if not 0 <= attributes.get('score', 1) <= 1:
            raise InputError(
                f'the value after the box is neither a score nor a track id (found {rest[0]:g}; '
                'a rotated box must be given by its four corners, and not by an angle)'
            )
        if attributes.get('track_id', 0.5).is_integer():
            attributes['track_id'] = int(attributes['track_id'])
        pixels = [value * size[i % 2] for i, value in enumerate(shape)]
        if len(pixels) > 4:
            box = around(pixels := _rounded(pixels))
            return polygon(pixels) if box.enclosed and not self.turned else box, attributes, {}
        x, y, width, height = pixels
        box = Shape(_rounded([x - width / 2, y - height / 2, width, height]))
        return box, attributes, self._keypoints(row[4 : len(row) - len(rest)], size)

    def _keypoints(self, values: Row, size: tuple[int, int]) -> Json:
        step, points = self.keypoints[1], []
        for x, y, *state in (values[i : i + step] for i in range(0, len(values) - step + 1, step)):
            # A model gives its confidence in place of the visibility.
            seen = state[0] if state and state[0] in _VISIBILITIES else 2 * (x > 0 or y > 0)
            points += [*_rounded([x * size[0], y * size[1]]), int(seen)]
        return (
            {'keypoints': points, 'num_keypoints': sum(map(bool, points[2::3]))} if points else {}
        )

    def _rest(self, row: Row) -> Row:
        """The values after the shape."""
        if self.keypoints[0]:
            return row[4 + math.prod(self.keypoints) :] if len(row) > 5 else row[4:]
        if len(row) % 2:
            return row[-1:]
        return row[-2:] if self.scored_tracks and len(row) > 4 else []


def _rounded(pixels: Row) -> Row:
    return [round(value, PIXEL_DECIMALS) for value in pixels]


def _are_track_ids(files: list[list[float]]) -> bool:
    """Track ids are whole, and differ within an image. Ones alone are perfect scores."""
    values = {value for file in files for value in file}
    distinct = all(len(set(file)) == len(file) for file in files)
    return distinct and values != {1} and all(v >= 0 and v.is_integer() for v in values)


def _undeclared_keypoints(rows: list[Row]) -> int:
    """Keypoints show by a visibility of 2, which no share of an image can be."""
    long = [row for row in rows if len(row) > 6]
    if not long:
        return 0
    visibilities = {value for row in long for value in row[6::3]}
    if 2 in visibilities and visibilities <= _VISIBILITIES:
        return max(len(row[6::3]) for row in long)
    alike = len(long) > 1 and len(set(map(len, long))) == 1
    turned = all(_is_turned_box(row[:8]) for row in long) and len(long[0]) <= 10
    if alike and not turned and any(all(_fits_pose(row, n) for row in long) for n in (2, 3)):
        raise InputError(
            'the rows may be polygons, or boxes with keypoints. Say which in data.yaml: '
            '"task: segment" for polygons, or "kpt_shape: [POINTS, 2 or 3]" for poses.'
        )
    return 0


def _is_turned_box(row: Row) -> bool:
    """In shares of an image that is not square, a rectangle's corners make a parallelogram."""
    if len(row) != 8:
        return False
    a, b, c, d = np.reshape(row, (4, 2))
    return bool(np.abs(a + c - b - d).max() < _SLACK)


def _fits_pose(row: Row, dimensions: int) -> bool:
    """Whether it starts with a box in the image, which holds all the points that follow."""
    centre, reach = np.array(row[:2]), np.array(row[2:4]) / 2
    points = np.array(list(zip(row[4::dimensions], row[5::dimensions], strict=False)))
    placed = points[points.any(axis=1)]  # one that was not labelled is at 0, 0
    in_image = (np.abs(centre - 0.5) + reach <= 0.5 + _SLACK).all()
    return bool(in_image and (np.abs(placed - centre) <= reach + _SLACK).all())
