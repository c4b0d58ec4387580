"""Telling the person who waits how far a job is."""

import sys
from collections.abc import Iterable
from typing import Any

from mmengine.dist import is_main_process
from mmengine.runner import Runner
from tqdm import tqdm

SECONDS_BETWEEN_LINES = 15


def announce(runner: Runner, message: str) -> None:
    """In the log and, as ``complete`` keeps that in a file, on the standard error stream too."""
    runner.logger.info(message)
    if is_main_process():
        tqdm.write(message, sys.stderr)


def progress(steps: Iterable | None, description: str, **options: Any) -> tqdm:
    """A bar on a terminal, and an occasional line in a log or a pipe. Only one process shows it."""
    kind = tqdm if sys.stderr.isatty() else _Lines
    return kind(steps, description, disable=not is_main_process(), **options)


class _Lines(tqdm):
    """Writes whole lines, and never moves the cursor. A short job writes none."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options.update(
            bar_format='{desc}: {n_fmt} of {total_fmt} after {elapsed}, about {remaining} left',
            delay=SECONDS_BETWEEN_LINES,
            mininterval=SECONDS_BETWEEN_LINES,
            miniters=1,
            leave=False,
        )
        super().__init__(*args, **options)

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        # A message blanks the bar, and `tqdm.write` asks for a line however young the job is.
        if msg is None and self.format_dict['elapsed'] >= self.delay:
            print(self, file=sys.stderr, flush=True)
        return False

    def clear(self, nolock: bool = False) -> None:
        pass
