"""Opening what earlier releases stored. Their files are read, and left as they are.

They kept verdicts by class and coordinates in ``decisions.json``, which took in the first so many
lines of ``answers.jsonl``. The studio kept its classes and given labels apart, and neither the
first release nor ``predict`` kept findings.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, TypeAdapter

from ..annotations import Annotations, Boxes, InputError, Origin
from ..formats import read
from ..formats.files import read_bytes, read_json
from ..formats.npz import load_boxes_if_whole
from ..labeling.events import (
    AddClass,
    BBox,
    Event,
    PhotoEvent,
    Plan,
    Report,
    ReportedObject,
    Threshold,
    Undo,
    classes_in,
    validated,
)
from ..labeling.evidence import Evidence
from ..labeling.findings import Findings
from ..labeling.identity import id_at
from ..labeling.learned import read_about
from ..labeling.log import EventLog
from ..labeling.merging import distinct
from ..labeling.questions import Question
from ..labeling.review.decisions import (
    ACCEPTED,
    UNDECIDED,
    BoxEntry,
    DecisionsFile,
    ImageDecisions,
    ImageEntry,
    as_events,
    decisions_in,
)
from ..labeling.review.files import as_listed, photos_in
from ..labeling.statements import answering
from ..labeling.thresholds import Thresholds
from .folder import RunFolder


class _Box(BoxEntry):
    standing: bool = False
    new: bool = False


class _Line(BaseModel):
    """Of ``answers.jsonl``: an answer, an edit, an audit's ``regions``, or a report on one."""

    by: str = ''
    file_name: str = ''
    shown: _Box | None = None
    said: _Box | None = None
    edit: ImageEntry | None = None
    regions: tuple[tuple[str, BBox], ...] | None = None
    region: BBox | None = None
    objects: tuple[_Box, ...] = ()


class _StudioClasses(BaseModel):
    mmcompletr_studio: Literal[1]
    classes: list[str]


def migrate(folder: RunFolder, log: EventLog, labels: Annotations, detections: Boxes) -> None:
    """Begin the folder's ``log`` with whatever earlier files hold, unless it has begun."""
    if not folder.events.exists():
        log.append(_Migration(folder, labels, detections).events())


def photos_spoken_of(folder: RunFolder, log: EventLog) -> list[tuple[str, str | None]]:
    """The names and digests of all that the folder's ``log``, or its forerunners, speak of."""
    if folder.events.exists():
        return photos_in(log.events)
    return [(name, None) for name in _exact_names(_decisions(folder), _journal(folder))]


def earlier_findings(folder: RunFolder, images: Path | None) -> Findings:
    """For a finished run that kept none. Its candidates serve if its detections are gone too."""
    listed = read(folder.root / 'candidates.json')
    is_found = listed.boxes.origin == Origin.COMPLETED
    found = Boxes.of(**listed.boxes[is_found].arrays())
    given = listed.replace(boxes=listed.boxes[~is_found], sources=())
    if folder.weights.exists():
        thresholds = Thresholds.stored(read_about(folder.weights)['thresholds'])
    else:
        kept, least = read(folder.root / 'completed.json').boxes, np.ones(len(given.categories))
        np.minimum.at(least, kept.label, kept.score)
        thresholds = Thresholds(tuple(least.tolist()), 'fixed')
    parts = [load_boxes_if_whole(path) for path in sorted(folder.detections.glob('*.npz'))]
    if parts and None not in parts:
        found = distinct(Boxes.concatenate([part for part in parts if part]))
    return Findings(given, found, thresholds, images=images)


def earlier_studio_labels(folder: RunFolder) -> Path | None:
    return path if (path := folder.root / 'studio/given.json').exists() else None


class _Migration:
    def __init__(self, folder: RunFolder, labels: Annotations, detections: Boxes) -> None:
        self._folder, self._labels, self._detections = folder, labels, detections
        self._log, self._evidence = EventLog(), Evidence(labels)

    def events(self) -> list[Event]:
        lines, kept = _journal(self._folder), _decisions(self._folder)
        for line in lines[: kept.answers]:
            self._say(self._events_of(line))
        if self._folder.old_decisions.exists():
            entries = [entry.decided for entry in kept.images]
            self._agree_with(dict(as_listed(entries, self._labels, _exact_names(kept, lines))))
        for line in lines[kept.answers :]:
            self._say(self._events_of(line))
        said = [self._stamped(event) for event in self._log.events]
        used = sorted({id for event in self._evidence.events for id in classes_in(event)})
        names = dict.fromkeys([*used, *self._studio_classes()])
        new = (name for name in names if name not in self._labels.class_names)
        return [*(AddClass(class_id=name, name=name) for name in new), *said, *self._thresholds()]

    def _say(self, events: Iterable[Event]) -> None:
        self._evidence = self._evidence.after(*self._log.append(events))

    def _deciding(self, name: str, decided: ImageDecisions, by: str = '') -> Iterator[Event]:
        return as_events(name, decided, self._evidence, self._detections, by=by)

    def _agree_with(self, decisions: dict[str, ImageDecisions]) -> None:
        """Reviews added to the answers, overruled them and withdrew them."""
        for name, said in decisions_in(self._evidence).items():
            kept = decisions.get(name, ImageDecisions()).verdicts
            gone = {box: UNDECIDED for box in said.verdicts if box not in kept}
            self._say(self._deciding(name, ImageDecisions(gone)))
        for index, image in enumerate(self._labels.images):
            kept_here = decisions.get(image.file_name, ImageDecisions())
            reopened = {id: False for id in self._evidence.declared(index) if id is not None}
            closed = {**reopened, **kept_here.complete_classes}
            decisions[image.file_name] = replace(kept_here, complete_classes=closed)
        for name, decided in decisions.items():
            if events := list(self._deciding(name, decided)):
                self._say(events)

    def _events_of(self, line: _Line) -> Iterable[Event]:
        if line.regions is not None:
            # Only the latest plan counted.
            earlier = [Undo(target=plan.id) for plan in self._evidence.plans]
            return [*earlier, Plan(regions=line.regions)]
        if line.edit:
            return self._deciding(*line.edit.decided, line.by)
        if line.region:
            return self._report(line, line.region)
        if line.shown:
            question = Question(line.file_name, line.shown.bbox, line.shown.class_name)
            moved = line.said.bbox if line.said and line.said.bbox != line.shown.bbox else None
            name = line.said and line.said.class_name
            return answering(self._evidence, question, name, moved, line.by)
        drawn = {line.said.named: ACCEPTED} if line.said else {}
        return self._deciding(line.file_name, ImageDecisions(drawn), line.by)

    def _report(self, line: _Line, region: tuple[float, ...]) -> Iterator[Event]:
        """It brought in its new objects alone, in place of those of an earlier one."""
        for report in self._evidence.reports:
            if (report.photo, report.region) == (line.file_name, region):
                yield Undo(target=report.id)
        objects = tuple(
            ReportedObject(
                class_id=each.class_name,
                bbox=each.bbox,
                box=id_at(f'{line.file_name} {each.class_name}', each.bbox) if each.new else None,
            )
            for each in line.objects
        )
        yield Report(by=line.by, photo=line.file_name, region=region, objects=objects, teaches=True)

    def _stamped(self, event: Event) -> Event:
        digests = {}
        for name in {name for name, _ in event.regions} if isinstance(event, Plan) else ():
            if digest := self._digest(name):
                digests[name] = digest
        if isinstance(event, PhotoEvent):
            return event.model_copy(update=dict(digest=self._digest(event.photo)))
        return event.model_copy(update=dict(digests=digests)) if digests else event

    def _digest(self, name: str) -> str | None:
        image = self._evidence.photos.find(name)
        return None if image is None else self._labels.images[image].digest

    def _studio_classes(self) -> list[str]:
        if not (path := self._folder.root / 'studio/classes.json').exists():
            return []
        return validated(TypeAdapter(_StudioClasses), read_json(path), str(path)).classes

    def _thresholds(self) -> list[Event]:
        about: Any = read_json(p) if (p := self._folder.findings / 'findings.json').exists() else {}
        return [Threshold(class_id=name, score=s) for name, s in about.get('chosen', {}).items()]


def _decisions(folder: RunFolder) -> DecisionsFile:
    path = folder.old_decisions
    stored = read_json(path) if path.exists() else dict(mmcompletr_review=1, images=[])
    return validated(TypeAdapter(DecisionsFile), stored, str(path))


def _journal(folder: RunFolder) -> list[_Line]:
    """An empty line says nothing, and keeps the others in their places."""
    path, schema = folder.old_journal, TypeAdapter(_Line)
    lines = read_bytes(path).split(b'\n')[1:-1] if path.exists() else []
    try:
        return [
            validated(schema, line.strip() or b'{}', f'{path}, line {number}')
            for number, line in enumerate(lines, 2)
        ]
    except InputError as error:
        raise InputError(f'{error}. Mend the line, or leave it empty.') from None


def _exact_names(kept: DecisionsFile, lines: list[_Line]) -> list[str]:
    """Those that were read from the folder of images, and not from a label file."""
    return list(dict.fromkeys([*kept.joined, *(x.edit.file_name for x in lines if x.edit)]))
