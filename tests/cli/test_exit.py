import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from mmcompletr.cli.main import exit_status


@pytest.mark.parametrize('arguments', [['--help'], ['config', 'completr/default']])
def test_a_closed_pipe_ends_a_command_in_silence(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, '-m', 'mmcompletr', *arguments]
    ended = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert ended.stderr == b''


def test_a_server_without_libgl_is_given_the_command_that_mends_it(capsys):
    def job():
        try:
            raise ImportError('libGL.so.1: cannot open shared object file')
        except ImportError as error:  # as MMEngine reports a config's custom_imports
            raise ImportError('Failed to import custom modules') from error

    assert exit_status(job) == 2
    command = f'--force-reinstall --no-deps opencv-python-headless=={version("opencv-python")}\n'
    assert capsys.readouterr().err.endswith(command)
    with pytest.raises(ImportError):
        exit_status(lambda: __import__('no_such_module'))
