"""What people said in a session, and who said it: a file that only grows, a line at a time."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ...annotations import InputError
from ...formats.files import json_bytes, read_bytes, write_atomically
from ...formats.values import expect, text, whole
from ..audit import Region
from .decisions import Decisions, ImageDecisions, NamedBox, merged
from .review_file import (
    Json,
    at,
    box_json,
    from_json,
    image_json,
    read_bbox,
    read_box,
    read_image,
    to_json,
)

JOURNAL_FILE = 'answers.jsonl'
VERSION_KEY, VERSION = 'mmcompletr_answers', 1


@dataclass(frozen=True)
class Answer:
    """A drawn box was not ``shown``, and for no object nothing is ``said``.

    Attributes:
        standing: The box that was shown was one of the labels, not a candidate.
    """

    by: str
    file_name: str
    shown: NamedBox | None
    said: NamedBox | None
    standing: bool = False


@dataclass(frozen=True)
class AuditPlan:
    """All ``regions``, in the order in which they are dealt, and the ``decisions`` until then."""

    regions: list[Region]
    decisions: Decisions
    weights: tuple[float, ...] = ()


@dataclass(frozen=True)
class RegionReport:
    """Every object in a region. Those that had no box yet are ``new``."""

    by: str
    file_name: str
    xywh: tuple[float, ...]
    objects: tuple[NamedBox, ...]
    new: tuple[NamedBox, ...]


@dataclass(frozen=True)
class Edit:
    """One step in the studio's editor, which overrules all earlier ones."""

    by: str
    file_name: str
    decided: ImageDecisions


Entry = Answer | AuditPlan | RegionReport | Edit
E = TypeVar('E', bound=Entry)


class Journal:
    """A last line that a kill cut short was never confirmed to anyone, and is written over."""

    def __init__(self, path: Path) -> None:
        self.path = path
        content = read_bytes(path) if path.exists() else b''
        self._length = content.rfind(b'\n') + 1
        self.entries = list(_entries(content[: self._length].splitlines(), path))

    def append(self, entry: Entry) -> None:
        """It is on the disk when this returns."""
        if not self._length:
            write_atomically(self.path, header := json_bytes({VERSION_KEY: VERSION}) + b'\n')
            self._length = len(header)
        with self.path.open('r+b') as file:
            file.truncate(file.seek(self._length))
            written = file.write(json_bytes(_entry_json(entry)) + b'\n')
            file.flush()
            os.fsync(file.fileno())
        self._length += written
        self.entries.append(entry)

    def all(self, kind: type[E], start: int = 0) -> list[E]:
        return [entry for entry in self.entries[start:] if isinstance(entry, kind)]


def _entry_json(entry: Entry) -> Json:
    if isinstance(entry, AuditPlan):
        return dict(
            regions=entry.regions, decisions=to_json(entry.decisions), weights=entry.weights
        )
    if isinstance(entry, Edit):
        return dict(by=entry.by, edit=image_json(entry.file_name, entry.decided))
    place = dict(by=entry.by, file_name=entry.file_name)
    if isinstance(entry, RegionReport):
        objects = [box_json(box, new=box in entry.new) for box in entry.objects]
        return dict(place, region=entry.xywh, objects=objects)
    shown = entry.shown and box_json(entry.shown, standing=entry.standing)
    return dict(place, shown=shown, said=entry.said and box_json(entry.said))


def _entries(lines: list[bytes], path: Path) -> Iterator[Entry]:
    for number, line in enumerate(lines, 1):
        with at(f'{path}, line {number}'):
            try:
                data = expect(json.loads(line), dict, 'the line')
                if number > 1:
                    yield _entry(data, path)
                elif whole(data.get(VERSION_KEY), VERSION_KEY) > VERSION:
                    raise InputError('it is from a newer mmcompletr: upgrade to open it')
            except InputError:
                raise
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError('the line is damaged: mend it or delete it') from error


def _entry(data: Json, path: Path) -> Entry:
    if 'regions' in data:
        regions = [Region(name, read_bbox(bbox)) for name, bbox in data['regions']]
        return AuditPlan(
            regions, merged(from_json(data['decisions'], path)[0]), tuple(data.get('weights', ()))
        )
    if 'edit' in data:
        return Edit(str(data['by']), *read_image(data['edit'], 'edit'))
    place = str(data['by']), text(data['file_name'], 'file_name')
    if 'region' in data:
        objects = tuple(map(read_box, data['objects']))
        new = tuple(read_box(box) for box in data['objects'] if box['new'])
        return RegionReport(*place, read_bbox(data['region']), objects, new)
    shown, said = (data[key] and read_box(data[key]) for key in ('shown', 'said'))
    return Answer(*place, shown, said, bool(shown and data['shown']['standing']))
