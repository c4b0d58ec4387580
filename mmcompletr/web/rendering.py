"""Filling in the templates of the report and the studio."""

import base64
import posixpath
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from ..annotations.problems import counted
from ..formats.pictures import PALETTE
from ..version import __version__

_HERE = Path(__file__).parent
STATIC = _HERE / 'static'
_IMPORT = re.compile(r"^((?:import|export|\})(?: .*from)? ')(\.[^']+)", re.MULTILINE)


def render(template: str, **values: Any) -> bytes:
    """A page that holds its own styles and scripts."""
    return _environment().get_template(template).render(values).encode(errors='xmlcharrefreplace')


def import_map(entry: str) -> dict[str, dict[str, str]]:
    """A module and all that it imports, inlined: browsers load no module from a file on the disk.

    An inlined module has no folder, so each is known by its path from ``static``.
    """
    urls: dict[str, str] = {}

    def inline(name: str) -> str:
        def resolved(match: re.Match[str]) -> str:
            return match[1] + inline(posixpath.normpath(f'{name}/../{match[2]}'))

        if name not in urls:
            urls[name] = ''  # modules may import each other
            source = f'{_IMPORT.sub(resolved, _static(name))}//# sourceURL={name}'
            urls[name] = f'data:text/javascript;base64,{base64.b64encode(source.encode()).decode()}'
        return name

    inline(entry)
    return {'imports': urls}


def _static(name: str) -> str:
    return (STATIC / name).read_text('utf-8')


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / 'templates'),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies['json.dumps_kwargs'] = {'separators': (',', ':')}
    environment.filters |= {'counted': counted, 'formatted': format}
    environment.globals |= {
        'version': __version__,
        'palette': PALETTE,
        'static': lambda name: Markup(_static(name)),
        'import_map': import_map,
    }
    return environment
