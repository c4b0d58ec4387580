import runpy
import sys
from functools import partial
from pathlib import Path

import pytest
from mmengine.config import Config

TOOLS = Path(__file__).parents[2] / 'tools'


@pytest.fixture
def tool(tmp_path, monkeypatch):
    """Runs a script of tools/ in this process, from an empty folder, and returns its status."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, 'argv', [name, *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(TOOLS / name), run_name='__main__')
        return stop.value.code

    # A runner prints its config many times, and laying that out takes longer than the training.
    monkeypatch.setattr(Config, 'fromfile', partial(Config.fromfile, format_python_code=False))
    monkeypatch.syspath_prepend(TOOLS / 'dataset_converters')  # they import each other
    monkeypatch.chdir(tmp_path)
    return run
