"""Imports flow one way, as docs/architecture.md says."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import mmcompletr

ROOT = Path(mmcompletr.__file__).parent
TORCH_FREE = ['annotations', 'formats', 'evaluation', 'fusion', 'labeling', 'web', 'runs']
LAYERS = [*TORCH_FREE, 'ops', 'features', 'datasets', 'models', 'engine', 'apis', 'serve', 'cli']


def imports_in(path):
    package = '.'.join(path.parent.relative_to(ROOT.parent).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding='utf-8'))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name('.' * node.level + (node.module or ''), package)
            yield from (f'{module}.{alias.name}' for alias in node.names)


def imports_of(layer):
    return [name for path in (ROOT / layer).rglob('*.py') for name in imports_in(path)]


def test_every_package_has_its_place():
    assert {path.parent.name for path in ROOT.glob('*/__init__.py')} == set(LAYERS)


@pytest.mark.parametrize('layer', LAYERS)
def test_a_package_imports_none_above_it(layer):
    forbidden = [f'mmcompletr.{above}' for above in LAYERS[LAYERS.index(layer) + 1 :]]
    if layer in TORCH_FREE:
        forbidden += ['torch', 'mmdet', 'mmcv', 'mmengine']
    assert not [name for name in imports_of(layer) if name.startswith(tuple(forbidden))]


def test_no_modules_import_each_other_in_a_circle():
    paths = {
        '.'.join(path.relative_to(ROOT.parent).with_suffix('').parts): path
        for path in ROOT.rglob('*.py')
    }
    needs = {
        module: {name if name in paths else name.rpartition('.')[0] for name in imports_in(path)}
        for module, path in paths.items()
    }
    assert 'mmcompletr.labeling.advice' in needs['mmcompletr.labeling.result']
    TopologicalSorter(needs).prepare()  # raises an error that names the circle
