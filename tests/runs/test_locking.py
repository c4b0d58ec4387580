"""A folder has one writer at a time."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from mmengine.runner import EpochBasedTrainLoop

from mmcompletr.annotations import InputError
from mmcompletr.runs.locking import locked
from tests.runs.folders import COMPLETE, contents, run

HOLD = """import sys; from pathlib import Path; from mmcompletr.runs.locking import locked
with locked(Path(sys.argv[1]), 'studio'): print(flush=True); input()"""


def test_a_second_writer_is_told_who_the_first_is_until_that_is_killed(tmp_path):
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    with subprocess.Popen([sys.executable, '-c', HOLD, tmp_path], **pipes) as first:
        first.stdout.readline()
        message = f'in use by `studio`, process {first.pid} on'
        with pytest.raises(InputError, match=message), locked(tmp_path, 'complete'):
            pass
        first.kill()
    message = f'in use by `complete`, process {os.getpid()} on'
    with locked(tmp_path, 'complete'), pytest.raises(InputError, match=message):
        ExitStack().enter_context(locked(tmp_path, 'predict'))


def test_another_thread_may_end_a_lock(tmp_path):
    held = ExitStack()
    held.enter_context(locked(tmp_path, 'studio'))
    with ThreadPoolExecutor() as threads:
        threads.submit(held.close).result()
    with locked(tmp_path, 'complete'), pytest.raises(InputError, match='`complete`'):
        held.enter_context(locked(tmp_path, 'studio'))


def test_a_second_complete_changes_nothing_while_the_first_trains(finished, monkeypatch):
    train, second = EpochBasedTrainLoop.run, []

    def train_and_be_disturbed(loop):
        before = contents(finished)
        arguments = COMPLETE.replace('labels.json', 'truth.json').split()
        command = [sys.executable, '-m', 'mmcompletr', *arguments]
        second.append(subprocess.run(command, capture_output=True, text=True, check=False))
        assert contents(finished) == before
        return train(loop)

    monkeypatch.setattr(EpochBasedTrainLoop, 'run', train_and_be_disturbed)
    assert run(f'{COMPLETE} --seed 1') == 0
    assert [each.returncode for each in second] == [2]
    assert 'run is in use by `complete`' in second[0].stderr


def test_predict_respects_the_lock(finished, tmp_path, capsys):
    with locked(tmp_path / 'found', 'predict'):
        assert run(f'predict run --images new --out {tmp_path / "found"}') == 2
    assert 'in use by `predict`' in capsys.readouterr().err
