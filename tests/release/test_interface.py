"""Programs and configs that were written against the first release keep working."""

import inspect
import json
import pkgutil
import runpy
import sys
from pathlib import Path

import pytest
from mmdet import registry

from mmcompletr.apis.configs import config_path
from mmcompletr.cli.main import main

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / 'stored/interface.json').read_text())
# They are registered with MMEngine's own tables of file backends and checkpoint loaders.
NOT_IN_REGISTRIES = {'AtomicBackend', 'load_from_hub'}


def test_a_released_program_runs(stored, monkeypatch):
    monkeypatch.setattr(sys, 'argv', ['program.py'])
    runpy.run_path(str(HERE / 'program.py'), run_name='__main__')
    assert (stored / 'tooled/completed-voc').is_dir()


@pytest.mark.parametrize(('name', 'arguments'), RELEASED['arguments'].items())
def test_arguments_keep_their_names_and_order(name, arguments):
    present = inspect.signature(pkgutil.resolve_name(name)).parameters
    named = [argument for argument in arguments if argument not in ('args', 'kwargs')]
    assert [argument for argument in present if argument in named] == named
    for added in (present[argument] for argument in present.keys() - arguments):
        assert added.default is not added.empty or added.name in ('args', 'kwargs')


def test_classes_stay_registered():
    tables = [table for table in vars(registry).values() if isinstance(table, registry.Registry)]
    for name in RELEASED['arguments']:
        package, _, short = name.partition(':')
        if package != 'mmcompletr.apis' and short not in NOT_IN_REGISTRIES:
            released = pkgutil.resolve_name(name)
            assert any(table.module_dict.get(short) is released for table in tables), name


@pytest.mark.parametrize(('command', 'flags'), RELEASED['flags'].items())
def test_commands_keep_their_flags(command, flags, capsys):
    with pytest.raises(SystemExit, match='0'):
        main([command, '--help'])
    assert set(flags) <= set(capsys.readouterr().out.replace(',', ' ').split())


def test_configs_keep_their_names():
    assert all(config_path(name).is_file() for name in RELEASED['configs'])
