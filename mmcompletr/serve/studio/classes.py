"""The classes that people name as they go."""

import threading
from collections.abc import Iterable, Iterator

from ...annotations import InputError
from ...labeling.review.decisions import ACCEPTED, UNDECIDED, Decisions, ImageDecisions
from .folder import StudioFolder

MAX_CLASSES = 1000


class NamedClasses:
    def __init__(self, folder: StudioFolder) -> None:
        self._folder, self._writing = folder, threading.Lock()
        self.names = folder.read_classes()

    def add(self, names: Iterable[str]) -> None:
        with self._writing:
            self._keep([*self.names, *names])

    def rename(self, old: str, new: str | None) -> None:
        with self._writing:
            renamed = (new if name == old else name for name in self.names)
            self._keep([name for name in renamed if name is not None])

    def _keep(self, names: list[str]) -> None:
        names = list(dict.fromkeys(names))
        if len(names) > MAX_CLASSES or not all(name.strip() for name in names):
            raise InputError(f'Each class needs a name, and there can be {MAX_CLASSES:,} at most.')
        if names != self.names:
            self._folder.write_classes(names)
            self.names = names


def renaming(
    decisions: Decisions, old: str, new: str | None
) -> Iterator[tuple[str, ImageDecisions]]:
    """The further decisions that rename a class. Without a ``new`` name, it must have no box."""
    for name, decided in decisions.items():
        own = {box: said for box, said in decided.verdicts.items() if box.class_name == old}
        closed = old in decided.complete_classes
        if new is None and ACCEPTED in own.values():
            raise InputError(f'{old} still has boxes, such as on {name}.')
        if new is not None and (own or closed):
            verdicts = dict.fromkeys(own, UNDECIDED)
            verdicts |= {box._replace(class_name=new): said for box, said in own.items()}
            yield name, ImageDecisions(verdicts, None, {old: False, new: True} if closed else {})
