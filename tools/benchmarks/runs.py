"""What the benchmarks of `complete` share: running it as a user would, and scoring the result."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from mmcompletr.apis import evaluate


class Cost(NamedTuple):
    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        return f'{self.seconds:.0f} s, {self.gigabytes:.1f} GB'


class Quality(NamedTuple):
    """AP of candidates.json, and the rest of completed.json."""

    ap50: float
    ap75: float
    f1: float
    precision: float
    recall: float

    @classmethod
    def of(cls, run: Path, truth: Path) -> 'Quality':
        ranked, kept = (
            evaluate(run / f'{name}.json', truth) for name in ('candidates', 'completed')
        )
        return cls(100 * ranked.ap50, 100 * ranked.ap75, kept.f1, kept.precision, kept.recall)

    def __str__(self) -> str:
        return 'AP50 {:.1f}  AP75 {:.1f}  F1 {:.3f}  precision {:.3f}  recall {:.3f}'.format(*self)


def start(
    labels: Path, images: Path, out: Path, *options: object, cache: Path | None = None
) -> subprocess.Popen:
    """``cache`` takes the place of the user's cache folder, except for the backbone's weights."""
    from huggingface_hub.constants import HF_HOME

    moved = dict(XDG_CACHE_HOME=str(cache.resolve()), HF_HOME=HF_HOME) if cache else {}
    arguments = map(str, ('complete', labels, '--images', images, '--out', out, *options))
    return subprocess.Popen(
        [sys.executable, '-m', 'mmcompletr', *arguments],
        stdout=subprocess.DEVNULL,
        env=os.environ | moved,
    )


def complete(
    labels: Path, images: Path, out: Path, *options: object, cache: Path | None = None
) -> Cost:
    started = time.perf_counter()
    _, status, usage = os.wait4(start(labels, images, out, *options, cache=cache).pid, 0)
    if status:
        sys.exit(f'`complete` failed on {labels}')
    return Cost(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9)
