"""Reading any kind of review as events."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter

from ...annotations import Annotations, Boxes, Image, InputError
from ...annotations.joining import match_images
from ...formats.archives import is_zip
from ...formats.files import read_json
from ...formats.recognition import recognise
from ..events import AnyEvent, Event, PhotoEvent, Threshold, validated
from ..evidence import Evidence
from ..log import EventLog
from .decisions import DecisionsFile, ImageDecisions, as_events

VERSION_KEY, VERSION = 'mmcompletr_review', 2


class _EventsFile(BaseModel):
    events: list[AnyEvent]


@dataclass(frozen=True)
class ReviewFile:
    """A file saved from a report, a run's log, or the corrected export of a labelling tool."""

    path: Path
    format: str

    @classmethod
    def open(cls, path: Path) -> ReviewFile:
        if path.suffix == '.jsonl' and path.is_file():
            return cls(path, 'log')
        format, path = recognise(path)
        return cls(path, format)

    @cached_property
    def content(self) -> Sequence[Event] | DecisionsFile | None:
        """None for an export."""
        if self.format == 'log':
            return EventLog(self.path).events
        several_splits = self.path.is_dir() or is_zip(self.path)
        data: Any = read_json(self.path) if self.format == 'coco' and not several_splits else None
        if not isinstance(data, dict) or (VERSION_KEY not in data and 'annotations' in data):
            return None
        version = data.get(VERSION_KEY)
        if isinstance(version, int) and version > VERSION:
            raise InputError(f'{self.path} needs a later release of mmcompletr.')
        if version == VERSION:
            return validated(TypeAdapter(_EventsFile), data, str(self.path)).events
        return validated(TypeAdapter(DecisionsFile), data, str(self.path))

    @property
    def photos(self) -> list[tuple[str, str | None]]:
        """The names and digests of those that it speaks of, unless it is an export."""
        if isinstance(self.content, DecisionsFile):
            return [(entry.file_name, None) for entry in self.content.images]
        return photos_in(self.content or ())


def photos_in(events: Iterable[Event]) -> list[tuple[str, str | None]]:
    return list(dict.fromkeys((e.photo, e.digest) for e in events if isinstance(e, PhotoEvent)))


def events_for(
    entries: Iterable[tuple[str, ImageDecisions]],
    log: EventLog,
    labels: Annotations,
    detections: Boxes,
    **about: Any,
) -> list[Event]:
    """Those that make the decisions hold on top of the log, which stays as it is."""
    trial = EventLog(events=log.events)
    evidence = Evidence(labels, trial.standing)
    for name, decided in entries:
        evidence = evidence.after(
            *trial.append(as_events(name, decided, evidence, detections, **about))
        )
    return trial.events[len(log.events) :]


def thresholds_in(review: DecisionsFile, evidence: Evidence) -> list[Event]:
    return [
        Threshold(
            class_id=evidence.classes.id_for(each.class_name), score=each.score, adds=each.adds
        )
        for each in review.thresholds
    ]


def as_listed(
    entries: Sequence[tuple[str, ImageDecisions]], labels: Annotations, exact: Collection[str]
) -> list[tuple[str, ImageDecisions]]:
    """With each image's name as the labels spell it, unless it is known to be ``exact``."""
    listed = {image.file_name for image in labels.images}
    named = [Image(name, name) for name in dict(entries) if name in listed or name not in exact]
    matches = match_images(named, labels.images)
    spelling = {named[i].file_name: labels.images[j].file_name for i, j in matches.items()}
    return [(spelling.get(name, name), decided) for name, decided in entries]
