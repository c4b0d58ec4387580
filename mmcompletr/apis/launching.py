"""``complete`` and ``predict`` under torchrun, Slurm or MPI."""

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .configs import import_modules


@contextmanager
def launched(launcher: str, device: str | None) -> Iterator[str | None]:
    """Only the first process runs the block, on the device given. The others search, and exit."""
    if launcher == 'none':
        yield device
        return

    import_modules(['mmcompletr.engine'])
    from ..engine import crew
    from ..engine.distributed import place_in_launch
    from ..engine.runner import usable_device
    from ..engine.search import search

    rank, local_rank = place_in_launch(launcher)
    if device in (None, 'cuda') and usable_device(device).type == 'cuda':
        device = f'cuda:{local_rank}'
    if not rank:
        with crew.leading():
            yield device
        return

    def work(completer: Any, photos: list) -> None:
        completer.model.to(usable_device(device))
        deque(search(completer, photos), maxlen=0)

    crew.follow(work)
    sys.exit(0)
