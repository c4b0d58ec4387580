"""A run's findings and its log, with all that follows from them kept up to date."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from ..annotations import Boxes, Image, InputError
from .assessment import Assessment
from .audit import is_planned
from .events import Event, PhotoEvent, RemovePhoto, Report
from .evidence import Evidence
from .findings import Findings
from .identity import PhotoIndex, measured
from .log import EventLog
from .sheets import Json
from .statements import admitted


class RunState:
    """Any thread may call it. Recording an event and showing a photo wait for no fit.

    Attributes:
        evidence: On the photos in use, after the latest event.
        version: Rises whenever a sheet may have changed.
    """

    evidence: Evidence
    _findings: Findings
    _in_use: Findings
    _all_photos: PhotoIndex
    _assessment: Assessment | None

    def __init__(self, findings: Findings, log: EventLog) -> None:
        self.log, self.version = log, 0
        # The first is held for a fit, and is never taken under the second, which is held briefly.
        self._learning, self._lock = threading.RLock(), threading.RLock()
        # By photo, the detections that have arrived since the last fit.
        self._arrived: dict[str, Boxes] = {}
        self._start_from(findings)

    @property
    def trained(self) -> bool:
        return self._findings.trained

    def record(self, events: Iterable[Event]) -> list[Event]:
        """Store all of them or none, and return those that are new."""

        def photo_of(event: PhotoEvent) -> Image:
            """A page may be behind, so a photo that is set aside or removed still takes events."""
            if (image := self._all_photos.find(event.photo, event.digest)) is None:
                raise InputError(f'The run has no image {event.photo!r}.')
            if isinstance(event, Report) and not is_planned(event, self.evidence):
                raise InputError(f'Report on one of the regions from `audit`, not {event.region}.')
            photo = self._findings.given.images[image]
            return photo if isinstance(event, RemovePhoto) else measured(photo)

        with self._lock:
            known, new = len(self.log.events), [e for e in events if e.id not in self.log]
            change = self.log.append(admitted(new, self.evidence, photo_of))
            if any(isinstance(event, RemovePhoto) for event in (*change.added, *change.removed)):
                self._start_from(self._findings)
            elif any(change):
                self.evidence = self.evidence.after(*change)
                self.version += 1
            return self.log.events[known:]

    @contextmanager
    def lending_the_log(self) -> Iterator[EventLog]:
        """To someone who appends to it. Other events wait meanwhile."""
        with self._lock:
            try:
                yield self.log
            finally:
                self._start_from(self._findings)

    def learn(self) -> Assessment:
        """Fit the scorer to all that has been said, unless it is already."""
        with self._learning:
            with self._lock:
                base, evidence, last = self._in_use, self.evidence, self._assessment
                arrived = self._arrived
            findings = base.with_detections(arrived) if arrived else base
            if last and not arrived:
                now = last.after(evidence)
            else:
                now = Assessment.under(findings, evidence)
            now.accepted  # noqa: B018, which is worked out here so that no sheet has to
            whole = self._findings
            if arrived:
                whole = findings if whole is base else whole.with_detections(arrived)
            with self._lock:
                if self._in_use is base and self.evidence.given is evidence.given:
                    self._findings, self._in_use = whole, findings
                    waiting = self._arrived.items()
                    self._arrived = {name: b for name, b in waiting if arrived.get(name) is not b}
                    self._assessment, self.version = now, self.version + (now is not last)
            return now

    def as_last_fitted(self) -> tuple[Assessment, Evidence, dict[str, Boxes]]:
        """With the evidence and the detections that have come since."""
        while True:
            with self._lock:
                if self._assessment and self._assessment.suits(self.evidence):
                    return self._assessment, self.evidence, self._arrived
            self.learn()

    def sheet(self, file_name: str) -> Json:
        last, evidence, arrived = self.as_last_fitted()
        if (image := evidence.photos.find(file_name)) is None:
            raise InputError(f'The run has no image {file_name!r}.')
        size = measured(evidence.given.images[image]).size
        return last.sheet(evidence, image, arrived.get(file_name)) | dict(size=size)

    def change(self, changed: Callable[[Findings], Findings] = lambda same: same) -> Findings:
        """Go on with other photos or another model. Returns the findings, of all photos."""
        with self._learning:
            if self._arrived:
                self.learn()
            findings = changed(self._findings)
            with self._lock:
                if findings is not self._findings:
                    if findings.trained != self.trained:
                        self._arrived = {}  # a model takes the place of all suggestions
                    self._start_from(findings)
            return findings

    def add_detections(self, by_photo: Mapping[str, Boxes], classes: Sequence[str]) -> None:
        """In place of those photos' own. Their labels index the ids of these ``classes``."""
        if not set(classes) <= set(self._findings.class_ids):
            self.change(lambda findings: findings.with_classes(classes))
        with self._lock:
            findings, photos = self._in_use, self.evidence.photos
            places = [findings.class_ids.index(id) for id in classes]
            self._arrived = self._arrived | {
                name: findings.prepared(name, _in_classes(boxes, places), photos)
                for name, boxes in by_photo.items()
                if photos.find(name) is not None
            }
            self.version += 1

    def _start_from(self, findings: Findings) -> None:
        events = self.log.standing
        self._findings, self._all_photos = findings, PhotoIndex(findings.given.images)
        self._in_use = findings.in_use(events)
        self.evidence = Evidence(self._in_use.given, events)
        self._assessment = None
        in_use = self.evidence.photos.find
        self._arrived = {name: b for name, b in self._arrived.items() if in_use(name) is not None}
        self.version += 1


def _in_classes(boxes: Boxes, places: list[int]) -> Boxes:
    """With each label, and each column of the class probabilities, moved to its place."""
    moved = boxes.replace(label=np.array(places, np.intp)[boxes.label])
    if not boxes.class_probs.size:
        return moved
    table = np.eye(max(places) + 1, dtype=boxes.class_probs.dtype)[places]
    return moved.replace(class_probs=boxes.class_probs @ table[: boxes.class_probs.shape[1]])
