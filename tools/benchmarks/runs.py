"""What the benchmarks of `complete` share: running a method as a user would, and what it costs."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from huggingface_hub.constants import HF_HOME

Command = Sequence[object]
MMCOMPLETR = (sys.executable, '-m', 'mmcompletr')
# Each takes LABELS --images DIR --out DIR.
METHODS: dict[str, Command] = {
    'mmcompletr': (*MMCOMPLETR, 'complete'),
    'owl-vit': (sys.executable, Path(__file__).with_name('peer_owl_vit.py')),
    'self-labelling': (sys.executable, Path(__file__).with_name('peer_self_labelling.py')),
}


class Cost(NamedTuple):
    """Of a whole process: its time on the clock, its peak memory, and its time on all cores."""

    seconds: float
    gigabytes: float
    processor_seconds: float

    def __str__(self) -> str:
        return f'{self.seconds:.0f} s, {self.gigabytes:.1f} GB'


def command(method: str, labels: Path, images: Path, out: Path, *options: object) -> Command:
    return (*METHODS[method], labels, '--images', images, '--out', out, *options)


def start(command: Command, cache: Path | None = None, **variables: str) -> subprocess.Popen:
    """``cache`` takes the place of the user's cache folder, except for pretrained weights."""
    moved = dict(XDG_CACHE_HOME=str(cache.resolve()), HF_HOME=HF_HOME) if cache else {}
    env = os.environ | moved | variables
    return subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, env=env)


def measure(command: Command, cache: Path | None = None, **variables: str) -> Cost:
    started = time.perf_counter()
    _, status, usage = os.wait4(start(command, cache, **variables).pid, 0)
    if status:
        sys.exit(f'Failed: {" ".join(map(str, command))}')
    seconds, gigabytes = time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9
    return Cost(seconds, gigabytes, usage.ru_utime + usage.ru_stime)


def complete(
    labels: Path, images: Path, out: Path, *options: object, cache: Path | None = None
) -> Cost:
    return measure(command('mmcompletr', labels, images, out, *options), cache)


def share_cores(jobs: int) -> None:
    """Among this many runs at once."""
    os.environ['OMP_NUM_THREADS'] = str(max(len(os.sched_getaffinity(0)) // jobs, 1))
