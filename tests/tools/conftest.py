import runpy
import sys
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / 'tools'


@pytest.fixture
def tool(tmp_path, monkeypatch):
    """Runs a script of tools/ in this process, from an empty folder, and returns its status."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, 'argv', [name, *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(TOOLS / name), run_name='__main__')
        return stop.value.code

    monkeypatch.syspath_prepend(TOOLS / 'dataset_converters')  # they import each other
    monkeypatch.chdir(tmp_path)
    return run
