import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from mmcompletr.serve.studio.scouting import Scouting
from mmcompletr.serve.studio.studio import Studio
from tests.session.made_up import World
from tests.shapes import small_default, write_scenes
from tests.studio.priority import work_at_full_priority


@pytest.fixture(autouse=True)
def private_links(tmp_path, monkeypatch):
    monkeypatch.setattr('platformdirs.user_state_path', lambda _: tmp_path / 'state')
    monkeypatch.setenv('XDG_STATE_HOME', str(tmp_path / 'state'))


@pytest.fixture(autouse=True)
def prompt_trainer(monkeypatch):
    monkeypatch.setattr('mmcompletr.serve.studio.training._work', work_at_full_priority)


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """Opens ``tmp_path / 'run'``. Before training, nothing suggests boxes."""
    monkeypatch.setattr(Scouting, 'want', lambda *_: None)
    # It would import MMDetection.
    monkeypatch.setattr('mmcompletr.apis.results.write_detector_config', lambda *_, **__: None)
    return lambda **options: Studio(tmp_path / 'photos', tmp_path / 'run', **options)


@pytest.fixture
def world(tmp_path):
    """A finished run of made-up detections."""
    (world := World(images=6, drawn=0.2)).write_run(tmp_path)
    return world


@pytest.fixture
def photos(tmp_path):
    """The true labels of four scenes, which lie in ``tmp_path / 'photos'``."""
    return write_scenes(tmp_path / 'photos', images=4)


@pytest.fixture
def config(tiny_backbone, tmp_path):
    """Without a proposer, and with no network to convert, as each process would pay for those."""
    more = "model.update(proposer=None)\nmodel['backbone'].update(engine='torch')\n"
    return small_default(tiny_backbone, tmp_path / 'small.py', epochs=1, more=more)


@pytest.fixture
def start():
    """Starts `mmcompletr studio`, and gives its process and its address."""
    with ExitStack() as processes:

        def start(*arguments, port=0):
            command = [sys.executable, '-m', 'mmcompletr', 'studio', *map(str, arguments)]
            command += ['--no-browser', '--port', str(port)]
            environment = {**os.environ, 'PYTHONPATH': os.pathsep.join(sys.path)}
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
            processes.enter_context(process)
            processes.callback(process.kill)
            return process, process.stdout.readline().strip()

        yield start
