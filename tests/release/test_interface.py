"""Programs and configs that follow the manual of an earlier release keep working."""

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
FUNCTIONS = {k: v for k, v in RELEASED['arguments'].items() if k.startswith('mmcompletr.apis')}


def test_a_released_program_runs(stored, monkeypatch):
    monkeypatch.setattr(sys, 'argv', ['program.py'])
    runpy.run_path(str(HERE / 'program.py'), run_name='__main__')
    assert (stored / 'tooled/completed-voc').is_dir()


def has_an_upgrade_step(name):
    return f'`{name}`' in (HERE.parents[1] / 'CHANGELOG.md').read_text()


@pytest.mark.parametrize(('name', 'arguments'), FUNCTIONS.items())
def test_arguments_keep_their_names_and_order(name, arguments):
    present = inspect.signature(pkgutil.resolve_name(name)).parameters
    assert [argument for argument in present if argument in arguments] == arguments
    for added in (present[argument] for argument in present.keys() - arguments):
        assert added.default is not added.empty or added.kind is added.VAR_KEYWORD


def test_modules_stay_registered_and_take_their_keys():
    tables = [table for table in vars(registry).values() if isinstance(table, registry.Registry)]
    for name in RELEASED['arguments'].keys() - FUNCTIONS.keys():
        package, _, short = name.partition(':')
        gone = {short}
        if module := getattr(pkgutil.resolve_name(package), short, None):
            assert any(table.module_dict.get(short) is module for table in tables), name
            gone = set(RELEASED['arguments'][name]) - inspect.signature(module).parameters.keys()
        assert all(map(has_an_upgrade_step, gone)), (name, gone)


@pytest.mark.parametrize(('command', 'flags'), RELEASED['flags'].items())
def test_commands_keep_their_flags(command, flags, capsys):
    with pytest.raises(SystemExit, match='0'):
        main([command, '--help'])
    assert set(flags) <= set(capsys.readouterr().out.replace(',', ' ').split())


def test_configs_keep_their_names():
    assert all(config_path(name).is_file() for name in RELEASED['configs'])
