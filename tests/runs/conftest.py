import shutil
from pathlib import Path

import pytest

from tests.runs.folders import COMPLETE, run

STORED = Path(__file__).parents[1] / 'release/stored'


@pytest.fixture(scope='session')
def finished_once(tmp_path_factory):
    """The release's tiny inputs, and in ``run`` a result with a review and a YOLO export."""
    root = tmp_path_factory.mktemp('finished')
    shutil.copytree(STORED, root, dirs_exist_ok=True)
    (root / 'run').rename(root / 'released')
    (root / 'brief.py').write_text(
        "_base_ = 'tiny.py'\ntrain_dataloader = dict(sampler=dict(min_samples=8, max_samples=8))"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        assert run(f'{COMPLETE} --review review.json --to yolo --threshold 0.02') == 0
    return root


@pytest.fixture
def finished(finished_once, tmp_path, monkeypatch):
    """Work in a copy of that. Gives the run folder."""
    monkeypatch.chdir(shutil.copytree(finished_once, tmp_path / 'copy'))
    return Path('run')
