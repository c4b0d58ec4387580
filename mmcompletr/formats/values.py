"""Single values, which files may spell as text or as numbers."""

import hashlib
import json
import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from ..annotations import InputError

T = TypeVar('T')
XYWH = Sequence[float]
Json = dict[str, Any]

# Far below a pixel, and enough to undo the noise of float arithmetic.
DECIMALS = 9

_KINDS: dict[type, str] = {dict: 'an object', list: 'a list'}
_PLAIN_JSON = re.compile(r'true|false|-?(0|[1-9][0-9]{0,14})(\.[0-9]{0,6}[1-9])?')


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


def attribute_value(spelling: str) -> Any:
    """A flag or a number where that loses nothing, so that ``007`` stays text."""
    return json.loads(spelling) if _PLAIN_JSON.fullmatch(spelling) else spelling


def attribute_text(value: Any) -> str:
    """A value as XML has it. Whole numbers get no decimals, which many VOC loaders reject."""
    if isinstance(value, float):
        return repr(value).removesuffix('.0')
    return str(value) if type(value) in (str, int) else json.dumps(value)


def tidy(values: Iterable[float]) -> list[float]:
    return [round(value, DECIMALS) for value in values]


def _wrong(value: Any, what: str, wanted: str) -> InputError:
    if value in (None, ''):
        return InputError(f'{what} is missing')
    return InputError(f'{what} must be {wanted} (found {reprlib.repr(value)})')
