"""A run's ``config.py`` as data: MMEngine can load what is written here, and nothing is run."""

import ast
import math
from collections.abc import Mapping
from keyword import iskeyword
from pathlib import Path
from typing import Any

from ..annotations import InputError

TRUST_HINT = 'If you trust it, give its config with --config (in Python, config=), which runs it.'
_WIDTH, _INDENT = 100, '    '


def read_settings(path: Path) -> dict:
    return parse_settings(path.read_bytes(), path)


def parse_settings(text: str | bytes, source: Path) -> dict:
    """Of a config that only assigns literals and ``dict(...)``, as every release has written."""
    try:
        return dict(map(_assignment, ast.parse(text).body))
    except _NotData as error:
        raise InputError(
            f'The config in {source} has code in line {error}, and a run is read only as data. '
            f'{TRUST_HINT}'
        ) from None
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise InputError(f'The config in {source} is damaged: {error}') from error


def settings_text(settings: Mapping[str, Any]) -> str:
    """MMEngine's own layout takes a second."""
    return ''.join(f'{key} = {_text(settings[key], "")}\n' for key in sorted(settings))


class _NotData(Exception):
    """Holds the line."""


def _assignment(statement: ast.stmt) -> tuple[str, Any]:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            return name, _value(value)
    raise _NotData(statement.lineno)


def _value(node: Any) -> Any:
    match node:
        case ast.Constant(value=value):
            return value
        case ast.Name(id='inf' | 'nan' as name):  # as MMEngine writes them
            return float(name)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value(operand)
        case ast.List(elts=items):
            return [*map(_value, items)]
        case ast.Tuple(elts=items):
            return tuple(map(_value, items))
        case ast.Dict(keys=keys, values=values) if all(keys):
            return dict(zip(map(_value, keys), map(_value, values), strict=True))
        case ast.Call(func=ast.Name(id='dict'), args=[] | [ast.Dict()] as args, keywords=named):
            if all(each.arg for each in named):
                return dict(*map(_value, args), **{str(k.arg): _value(k.value) for k in named})
    raise _NotData(node.lineno)


def _text(value: Any, indent: str) -> str:
    inner = indent + _INDENT
    if isinstance(value, Mapping) and all(map(_is_name, value)):
        start, end, items = 'dict(', ')', [f'{k}={_text(v, inner)}' for k, v in value.items()]
    elif isinstance(value, Mapping):
        start, end, items = '{', '}', [f'{k!r}: {_text(v, inner)}' for k, v in value.items()]
    elif isinstance(value, list | tuple):
        start, end = '[]' if isinstance(value, list) else '()'
        items = [_text(item, inner) for item in value]
    elif isinstance(value, float) and math.isinf(value):
        return '1e999' if value > 0 else '-1e999'
    elif isinstance(value, str):
        # MMEngine fills in {{templates}} before it parses, even in a user's path.
        return repr(value).replace('{', r'\x7b') if '{{' in value else repr(value)
    else:
        return str(value)
    line = ', '.join(items) + ',' * (start == '(' and len(items) == 1)
    if '\n' not in line and len(inner + line) < _WIDTH - 30:  # which leaves room for its key
        return start + line + end
    return start + ''.join(f'\n{inner}{item},' for item in items) + f'\n{indent}{end}'


def _is_name(key: object) -> bool:
    return isinstance(key, str) and key.isidentifier() and not iskeyword(key)
