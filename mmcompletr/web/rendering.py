"""Filling in the templates of the report and the studio."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from ..annotations.problems import counted
from ..version import __version__

_HERE = Path(__file__).parent


def render(template: str, **values: Any) -> bytes:
    """A page that holds its own styles and scripts."""
    return _environment().get_template(template).render(values).encode(errors='xmlcharrefreplace')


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
        'static': lambda name: Markup((_HERE / 'static' / name).read_text('utf-8')),
    }
    return environment
