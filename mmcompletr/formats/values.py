"""Single values, which files may spell as text or as numbers."""

import hashlib
import json
import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from ..annotations import InputError

T = TypeVar('T')
XYWH = Sequence[float]

# Far below a pixel, and enough to undo the noise of float arithmetic.
DECIMALS = 9

_KINDS: dict[type, str] = {dict: 'an object', list: 'a list'}


def expect(value: Any, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise _wrong(value, what, _KINDS[kind])
    return value


def number(value: Any, what: str) -> float:
    try:
        if not isinstance(value, bool):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise _wrong(value, what, 'a number')


def whole(value: Any, what: str) -> int:
    if type(value) is int:
        return value
    if not number(value, what).is_integer():
        raise _wrong(value, what, 'a whole number')
    return int(float(value))


def numbers(entry: Mapping[str, Any], *keys: str) -> list[float]:
    return [number(entry.get(key), key) for key in keys]


def parsed(cell: str, what: str) -> Any:
    """The JSON in a table's cell."""
    try:
        return json.loads(cell)
    except (ValueError, RecursionError) as error:
        raise _wrong(cell, what, 'valid JSON') from error


def side(value: Any, what: str) -> int | None:
    """An image's width or height. Tools write nothing, 0 or -1 when they do not know."""
    return None if value in (None, '') or number(value, what) <= 0 else whole(value, what)


def text(value: Any, what: str) -> str:
    if not isinstance(value, str | int | float) or not str(value).strip():
        raise _wrong(value, what, 'a name')
    return attribute_text(value)


def flag(value: Any, what: str) -> bool:
    if not value:
        return False
    spelling = str(value).strip().lower()
    if spelling not in ('0', '0.0', 'false', 'no', '1', '1.0', 'true', 'yes'):
        raise _wrong(value, what, '0 or 1')
    return spelling in ('1', '1.0', 'true', 'yes')


def author(value: Any) -> str:
    """A Label Studio user: a number, an object, or an address that reports must not show."""
    name = text(value.get('id') or value.get('email') if isinstance(value, dict) else value, 'user')
    return f'user-{hashlib.sha256(name.encode()).hexdigest()[:8]}' if '@' in name else name


def attribute_value(spelling: str) -> str | bool:
    return {'true': True, 'false': False}.get(spelling, spelling)


def attribute_text(value: Any) -> str:
    """A value as XML has it. Whole numbers get no decimals, which many VOC loaders reject."""
    if isinstance(value, float):
        return repr(value).removesuffix('.0')
    return str(value) if type(value) in (str, int) else json.dumps(value)


def tidy(values: Iterable[float]) -> list[float]:
    return [round(value, DECIMALS) for value in values]


def from_corners(left: float, top: float, right: float, bottom: float) -> XYWH:
    return [left, top, *tidy([right - left, bottom - top])]


def to_corners(xywh: XYWH) -> list[float]:
    x, y, width, height = xywh
    return [x, y, *tidy([x + width, y + height])]


def unflipped(xywh: XYWH) -> XYWH:
    """The same area, for a box that was dragged past its own corner."""
    x, y, width, height = xywh
    return tidy([x + min(width, 0), y + min(height, 0), abs(width), abs(height)])


def enclosing(coordinates: Sequence[float]) -> XYWH:
    """The box around points given as x, y, x, y, ..."""
    if not coordinates or len(coordinates) % 2 or not all(map(math.isfinite, coordinates)):
        raise _wrong(coordinates, 'the outline', 'pairs of finite numbers')
    xs, ys = coordinates[::2], coordinates[1::2]
    return tidy([min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)])


def rotated(xywh: XYWH, degrees: float, pivot: tuple[float, float] = (0.5, 0.5)) -> XYWH:
    """The box around one turned clockwise about ``pivot``, given in shares of its sides."""
    x, y, width, height = xywh
    cos, sin = _turn(degrees)
    left, top = pivot[0] * width, pivot[1] * height
    corners = []
    for dx in (-left, width - left):
        for dy in (-top, height - top):
            corners += [x + left + dx * cos - dy * sin, y + top + dx * sin + dy * cos]
    return enclosing(corners)


def around_ellipse(ellipse: Sequence[float], degrees: float) -> XYWH:
    """The box around an ellipse, given by its centre and radii, turned about its centre."""
    x, y, across, down = ellipse
    cos, sin = _turn(degrees)
    dx, dy = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
    return tidy([x - dx, y - dy, 2 * dx, 2 * dy])


def _turn(degrees: float) -> tuple[float, float]:
    if not math.isfinite(degrees):
        raise _wrong(degrees, 'the rotation', 'finite')
    return math.cos(math.radians(degrees)), math.sin(math.radians(degrees))


def _wrong(value: Any, what: str, wanted: str) -> InputError:
    if value in (None, ''):
        return InputError(f'{what} is missing')
    return InputError(f'{what} must be {wanted} (found {reprlib.repr(value)})')
