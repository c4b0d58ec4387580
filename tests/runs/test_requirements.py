"""Nothing is imported that only happens to be installed."""

import ast
import re
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def normalised(distribution):
    return re.sub(r'[-_.]+', '-', distribution).lower()


def imported_in(node):
    """Whoever calls ``to_pandas`` has pandas, and its annotation needs none."""
    if isinstance(node, ast.Import):
        return {alias.name.partition('.')[0] for alias in node.names}
    if isinstance(node, ast.ImportFrom):
        return set() if node.level else {node.module.partition('.')[0]}
    modules = set().union(*map(imported_in, ast.iter_child_nodes(node)))
    only_types = isinstance(node, ast.If) and ast.unparse(node.test) == 'TYPE_CHECKING'
    is_exempt = only_types or getattr(node, 'name', '') == 'to_pandas'
    return modules - {'pandas'} if is_exempt else modules


@pytest.mark.parametrize(('function', 'needed'), [('to_pandas', set()), ('read', {'pandas'})])
def test_only_to_pandas_may_import_pandas_unrequired(function, needed):
    assert imported_in(ast.parse(f'def {function}(): import pandas')) == needed


@pytest.mark.skipif(sys.version_info < (3, 11), reason='3.10 cannot tell who provides a module')
@pytest.mark.parametrize(
    ('folder', 'lists'),
    [('mmcompletr', ['runtime', 'cvat', 'onnx']), ('tools', ['runtime', 'tests'])],
)
def test_every_import_is_required_with_a_floor(folder, lists):
    text = ''.join((ROOT / f'requirements/{name}.txt').read_text() for name in lists)
    required = set(map(normalised, re.findall(r'^([\w.-]+)>=', text, re.MULTILINE)))
    files, providers = list((ROOT / folder).rglob('*.py')), packages_distributions()
    ours = {'mmcompletr', *(path.stem for path in files if folder == 'tools')}
    modules = {module for path in files for module in imported_in(ast.parse(path.read_bytes()))}
    modules -= ours | sys.stdlib_module_names
    assert 'numpy' in modules
    assert not {m for m in modules if required.isdisjoint(map(normalised, providers.get(m, ())))}
