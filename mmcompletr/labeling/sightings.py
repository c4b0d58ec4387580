"""Detections, with what the model made of each."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ..annotations import Boxes
from ..formats.files import write_atomically
from .merging import distinct_rows
from .targets import columns_of


@dataclass(frozen=True, eq=False)
class Sightings:
    """A model that does not give one of the tables leaves it without columns.

    Attributes:
        objectness: Each box's score as an object of any class.
        opinions: Its logit according to the dense stage, and to the proposer.
        features: What it looks like to the frozen backbone.
        class_chances: How likely each class is, if it is an object.
    """

    boxes: Boxes
    objectness: np.ndarray
    opinions: np.ndarray
    features: np.ndarray
    class_chances: np.ndarray

    @classmethod
    def of(cls, boxes: Boxes, **tables: np.ndarray) -> Sightings:
        blank = dict.fromkeys(('opinions', 'features', 'class_chances'), np.empty((len(boxes), 0)))
        return cls(boxes, **{'objectness': boxes.score, **blank, **tables})

    @classmethod
    def concatenate(cls, parts: Sequence[Sightings]) -> Sightings:
        parts = [part for part in parts if len(part)] or [cls.of(Boxes.of())]
        tables = {name: np.concatenate([p.tables[name] for p in parts]) for name in parts[0].tables}
        return cls(Boxes.concatenate([part.boxes for part in parts]), **tables)

    @classmethod
    def load(cls, path: Path) -> Sightings | None:
        """None if the file is missing or was cut short."""
        try:
            with np.load(path) as file:
                columns = dict(file)
        except (FileNotFoundError, EOFError, ValueError, BadZipFile):
            return None
        tables = {f.name: columns.pop(f.name) for f in fields(cls) if f.name in columns}
        return cls.of(Boxes.of(**columns), **tables)

    def save(self, path: Path) -> None:
        arrays: dict = columns_of(self.boxes) | self.tables
        np.savez(buffer := io.BytesIO(), **arrays)
        write_atomically(path, buffer.getvalue())

    @property
    def tables(self) -> dict[str, np.ndarray]:
        return {name: table for name, table in vars(self).items() if name != 'boxes'}

    @property
    def objects(self) -> Boxes:
        """The boxes, scored as objects of any class."""
        return self.boxes.replace(score=self.objectness)

    @property
    def class_chance(self) -> np.ndarray:
        """That a box has the right class, if it is an object."""
        return self.boxes.score / self.objectness.clip(1e-12)

    def distinct(self) -> Sightings:
        """The best sighting of each object."""
        return self[distinct_rows(self.objects)]

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: np.ndarray | slice) -> Sightings:
        return Sightings(self.boxes[rows], **{k: table[rows] for k, table in self.tables.items()})
