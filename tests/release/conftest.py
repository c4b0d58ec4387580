import shutil
from pathlib import Path

import pytest


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Work in a copy of what the release wrote, whose configs name their files from there."""
    copy = shutil.copytree(Path(__file__).with_name('stored'), tmp_path / 'stored')
    monkeypatch.chdir(copy)
    return copy
