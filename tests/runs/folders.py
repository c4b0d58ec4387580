"""Running commands, and comparing what they leave."""

import shutil
from contextlib import suppress
from pathlib import Path

from mmcompletr.cli.main import main

COMPLETE = 'complete labels.json --images images --config brief.py --out run'


def run(line):
    return main(line.split())


def contents(folder):
    """Each file's bytes, by its path from the folder."""
    files = {}
    for path in Path(folder).rglob('*'):
        # Another thread may have moved it.
        with suppress(FileNotFoundError, IsADirectoryError):
            files[path.relative_to(folder).as_posix()] = path.read_bytes()
    return files


def result_in(files):
    """What a user gets and a rerun goes on from: no logs, lock or unfinished work."""
    return {
        name: content
        for name, content in files.items()
        if not name.startswith(('.', 'training/')) or name.startswith('training/epoch_')
    }


def restore(folder, files):
    shutil.rmtree(folder)
    Path(folder).mkdir()
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)
