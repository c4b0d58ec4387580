import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.shapes import write_scenes


@pytest.fixture
def photos(tmp_path):
    """The true labels of four scenes, which lie in ``tmp_path / 'photos'``."""
    return write_scenes(tmp_path / 'photos', images=4)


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
