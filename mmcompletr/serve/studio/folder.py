"""What the studio keeps in a run folder, beside the journal."""

from dataclasses import dataclass
from pathlib import Path

from ...annotations import Annotations, Boxes, InputError
from ...formats import read
from ...formats.files import json_bytes, read_json, write_atomically
from ...formats.values import expect, text, whole
from ...runs.folder import RunFolder

VERSION_KEY, VERSION = 'mmcompletr_studio', 1


@dataclass(frozen=True)
class StudioFolder(RunFolder):
    @property
    def own(self) -> Path:
        return self.root / 'studio'

    @property
    def given(self) -> Path:
        """A copy of ``--labels``."""
        return self.own / 'given.json'

    @property
    def labels(self) -> Path:
        """What ``complete`` is given: those labels, with every photo and class."""
        return self.own / 'labels.json'

    @property
    def log(self) -> Path:
        return self.own / 'training.log'

    @property
    def exports(self) -> Path:
        return self.root / 'exports'

    @property
    def trained(self) -> bool:
        return all(map(Path.exists, self.model_files()))

    def read_given(self) -> Annotations:
        return read(self.given) if self.given.exists() else Annotations((), (), Boxes.of())

    def read_classes(self) -> list[str]:
        """In the order in which they were named, which gives each its colour and its key."""
        if not (path := self.own / 'classes.json').exists():
            return []
        stored = expect(read_json(path), dict, str(path))
        if whole(stored.get(VERSION_KEY), f'{path}: {VERSION_KEY}') > VERSION:
            raise InputError(f'{path} is from a newer mmcompletr: upgrade to open it.')
        names = expect(stored.get('classes'), list, f'{path}: classes')
        return [text(name, f'{path}: each class') for name in names]

    def write_classes(self, names: list[str]) -> None:
        stored = {VERSION_KEY: VERSION, 'classes': names}
        write_atomically(self.own / 'classes.json', json_bytes(stored))
