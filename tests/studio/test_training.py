import multiprocessing
import subprocess
import sys
import threading
from functools import partial

from filelock import FileLock

from mmcompletr.serve.studio.training import Training


def finished(job, log):
    training = Training('Training', job, log, (done := threading.Event()).set)
    done.wait()
    return training


def test_it_tells_the_time_left_and_the_notes(tmp_path):
    lines = (
        'Training: 1 of 9 after 00:15, about ? left',
        'note: Left out é.png.',
        'Training: 30 of 120 after 21:00, about 1:03:10 left',
    )
    training = finished(partial(print, *lines, sep='\n'), tmp_path / 'log')
    assert training.progress == 'Training: 25%, about 63 min left'
    assert (training.notes, training.problem) == (['Left out é.png.'], '')


def test_a_failure_names_its_cause(tmp_path):
    others = {*multiprocessing.active_children()}
    training = finished(partial(open, tmp_path / 'missing.py'), tmp_path / 'log')
    assert 'missing.py' in training.problem
    assert {*multiprocessing.active_children()} <= others


KILLED_STUDIO = """
import functools, pathlib, sys, time
from mmcompletr.serve.studio.training import Training
job = f'''
import filelock, time
with filelock.FileLock({sys.argv[1]!r} + '/lock'):
    print('note: holding')
    time.sleep(600)
'''
training = Training('', functools.partial(exec, job), pathlib.Path(sys.argv[1], 'log'), print)
while not training.notes:
    time.sleep(0.05)
print('started', flush=True)
time.sleep(600)
"""


def test_the_trainer_ends_with_a_killed_studio(tmp_path):
    command = sys.executable, '-c', KILLED_STUDIO, tmp_path
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as studio:
        assert studio.stdout.readline() == 'started\n'
        studio.kill()
    with FileLock(tmp_path / 'lock', timeout=60) as lock:
        assert lock.is_locked
