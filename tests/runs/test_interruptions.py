"""Each command is interrupted at its every write, and nothing given or finished is lost.

One run shows what a kill would leave at each write. A full disk takes a run for each, so slow
commands meet it at a seeded sample of their writes.
"""

import errno
import os
import random
import sys
import threading
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest

from mmcompletr.runs.folder import RunFolder
from mmcompletr.runs.publishing import writing
from tests.runs.folders import COMPLETE, contents, restore, result_in, run

CHANGES = {'open', 'os.link', 'os.mkdir', 'os.remove', 'os.rename', 'os.rmdir'}
PREDICT = 'predict run --images new --out out'
# The earlier command, the one that is interrupted, and how many of its writes get a run each.
COMMANDS = {
    'retrain': (f'{COMPLETE} --threshold 1', f'{COMPLETE} --seed 1 --threshold 0.03', 2),
    'predict': (f'{PREDICT} --threshold 1 --to yolo', f'{PREDICT} --threshold 0.02', 4),
    'fuse': ('fuse crowd.json --out out --method mv', 'fuse crowd.json --out out --to voc', 4),
    'convert': (
        'convert labels.json --images images --to yolo --out out',
        'convert truth.json --images images --to yolo --out out',
        None,
    ),
    'sample': (
        'sample truth.json --share 0.2 --out out/a.json',
        'sample truth.json --share 0.6 --out out/a.json',
        None,
    ),
    'simulate': (
        'simulate truth.json --expert 1 --out out/a.json',
        'simulate truth.json --weak 1 --out out/a.json',
        None,
    ),
}
# These replace all of a result or none of it. The others do so for each file.
ALL_OR_NOTHING = {'retrain', 'predict', 'fuse'}

_watchers = []
_one_at_a_time = threading.RLock()


def _audit(event, arguments):
    if _watchers and event in CHANGES:
        if event == 'open' and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
            return
        with _one_at_a_time:
            _watchers[0](str(arguments[0]), event)


@pytest.fixture(scope='module')
def before_each_write():
    """Python tells an audit hook of each change to the file system, whoever makes it."""
    sys.addaudithook(_audit)

    @contextmanager
    def before_each_write(watcher):
        _watchers.append(watcher)
        try:
            yield
        finally:
            _watchers.clear()

    return before_each_write


def comparable(files):
    """Checkpoints hold the time, and so differ between equal runs."""
    return {name: text for name, text in result_in(files).items() if not name.endswith('.pth')}


def needs_room(path, event, folder):
    creates = event == 'open' or (event == 'os.mkdir' and not Path(path).exists())
    return creates and Path(path).resolve().is_relative_to(folder.resolve())


def filling_up(folder, room):
    """A watcher that lets only ``room`` writes into the folder succeed."""
    writes = count()

    def watch(path, event):
        if needs_room(path, event, folder) and next(writes) >= room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)

    return watch


@pytest.mark.parametrize('name', COMMANDS)
def test_an_interrupted_command_loses_nothing(finished, before_each_write, capsys, name):
    earlier, command, sample_size = COMMANDS[name]
    folder = finished if name == 'retrain' else Path('out')
    assert run(earlier) == 0
    if name in ALL_OR_NOTHING:
        (folder / 'candidates.json').write_text('my edit')
    given = {
        file: text for file, text in contents('.').items() if Path(file).parts[0] != folder.name
    }
    states, writes = [contents(folder)], []

    def watch(path, event):
        if needs_room(path, event, folder):
            writes.append(path)
        if (state := contents(folder)) != states[-1]:
            states.append(state)

    with before_each_write(watch):
        assert run(command) == 0
    old, new = result_in(states[0]), result_in(contents(folder))
    assert comparable(old) != comparable(new)

    def check_what_is_left():
        left = comparable(contents(folder))
        whole = {file: text for file, text in left.items() if not file.endswith('.part')}
        assert all(text in (old.get(file), new.get(file)) for file, text in whole.items())
        assert old.keys() & comparable(new).keys() <= left.keys()
        if name in ALL_OR_NOTHING:
            check_all_or_nothing(RunFolder(folder), command.split()[0], old, new)

    def check_that_it_goes_on():
        assert run(command) == 0
        assert comparable(contents(folder)) == comparable(new)

    def sample(population):
        size = min(sample_size or len(population), len(population))
        return random.Random(0).sample(population, size)

    for state in states:
        restore(folder, state)
        check_what_is_left()
    for state in sample(states):
        restore(folder, state)
        check_that_it_goes_on()

    for room in sample(range(len(writes))):
        restore(folder, states[0])
        capsys.readouterr()
        with before_each_write(filling_up(folder, room)):
            assert run(command) == 2
        assert 'No space left' in capsys.readouterr().err
        assert not list(folder.rglob('*.part'))
        check_what_is_left()
    check_that_it_goes_on()
    assert given.items() <= contents('.').items()


def check_all_or_nothing(folder, command, old, new):
    if command == 'complete':
        model = [path.read_bytes() for path in folder.model_files()]
        assert model in [[files['config.py'], files['model.safetensors']] for files in (old, new)]
    assert b'my edit' in contents(folder.root).values()
    with writing(folder, command, [], []):
        left = result_in(contents(folder.root))
    assert left in (old, old | {'candidates.json.bak': b'my edit'}, new)
