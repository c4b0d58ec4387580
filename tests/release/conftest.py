import shutil
from pathlib import Path

import pytest

WORKFLOW = {
    'stages': 'complete',
    'sampling': None,
    'train_set': dict(data_root='', ann_file='labels.json', data_prefix=dict(img='images')),
    'finetune': dict(config='tiny.py', load_from='run/training/epoch_2.pth'),
    'work_dir': 'workflow',
}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Work in a copy of what the release wrote, whose configs name their files from there."""
    copy = shutil.copytree(Path(__file__).with_name('stored'), tmp_path / 'stored')
    monkeypatch.chdir(copy)
    return copy
