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


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text('utf-8'))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition('.')[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition('.')[0]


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
    modules = {module for path in files for module in imported_by(path)}
    modules -= ours | sys.stdlib_module_names | {'pandas'}  # only for those who call to_pandas
    assert 'numpy' in modules
    assert not {m for m in modules if required.isdisjoint(map(normalised, providers.get(m, ())))}
