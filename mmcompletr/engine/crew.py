"""Processes that search photos for the first one, which otherwise works as if it were alone.

The labels therefore do not depend on how many there are.
"""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from mmengine.dist import broadcast_object_list, is_distributed

from .distributed import join_group

_leading = ContextVar('leading', default=False)


@contextmanager
def leading() -> Iterator[None]:
    """In the first process, for as long as the others :func:`follow`."""
    token = _leading.set(True)
    try:
        yield
    except BaseException:
        if not is_distributed():  # otherwise they notice that this process ends
            _broadcast(None)
        raise
    else:
        _broadcast(None)
    finally:
        _leading.reset(token)


def enlist(*arguments: object) -> None:
    """Have the followers, if there are any, work on these."""
    if _leading.get():
        torch.save(arguments, buffer := io.BytesIO())
        _broadcast(buffer.getvalue())


def follow(work: Callable[..., None]) -> None:
    """Call ``work`` with whatever the first process enlists, until that is done."""
    while job := _broadcast(None):
        work(*torch.load(io.BytesIO(job), 'cpu', weights_only=False))


def _broadcast(job: bytes | None) -> bytes | None:
    # Only now, as MMEngine would share out the first process's training among a group.
    join_group()
    broadcast_object_list(jobs := [job])
    return jobs[0]
