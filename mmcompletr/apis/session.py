"""A run folder, open for what people say."""

from __future__ import annotations

import secrets
import shutil
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import Unpack

from ..annotations import Annotations, Boxes, Image, InputError
from ..formats.loading import StrPath
from ..formats.notebook import ShowsLabels
from ..formats.reading import Choices
from ..labeling import statements
from ..labeling.advice import Step, next_step
from ..labeling.assessment import Assessment
from ..labeling.audit import Audit, Region, is_planned
from ..labeling.estimates import quality_of
from ..labeling.events import (
    Event,
    PhotoEvent,
    RemovePhoto,
    Report,
    Undo,
    from_json,
    new_box_id,
)
from ..labeling.evidence import Evidence
from ..labeling.findings import Findings
from ..labeling.identity import PhotoIndex
from ..labeling.log import EventLog
from ..labeling.quality import Quality
from ..labeling.questions import Question, Questions, choose, doubt_ahead
from ..labeling.result import Completion
from ..labeling.review.files import photos_in
from ..runs.folder import RunFolder
from ..runs.migrations import open_log, photos_spoken_of
from ..runs.photos import PhotoFolder, all_measured, joined_by, measured
from ..runs.publishing import publish, start_draft, writing
from ..runs.reviews import apply_review
from .completer_training import search_new_photos, train_run
from .opening import first_findings, open_findings
from .results import state_of, write_assessment

# Left, top, width and height, in pixels as displayed.
BBox = Sequence[float]


class Session(ShowsLabels):
    """Asks about a run's boxes, learns from each answer, and measures the result.

    Whatever is said is on the disk when its call returns. The outputs are rewritten by
    :meth:`save`, and on leaving a ``with`` block. A bad argument raises ``InputError`` and changes
    nothing. Until the session is closed, nobody else can write to the folder.

    Any thread may call it. :meth:`record` and :meth:`sheet` wait for no model and no fit.

    Attributes:
        log: All that people have said, and ``evidence`` what that comes to.
        version: Rises whenever a sheet may have changed.

    Args:
        run: A folder written by :func:`complete`, by :func:`predict` or by the studio.
        annotator: Who is speaking. It is kept with each answer, and may be changed at any time.
        images: The folder of images, if it has moved since the run.
        seed: For the choice of a new audit's regions, instead of a random one.
    """

    def __init__(
        self,
        run: StrPath,
        *,
        annotator: str = '',
        images: StrPath | None = None,
        seed: int | None = None,
    ) -> None:
        folder = RunFolder(Path(run))
        if (command := folder.read_record().get('command')) not in ('complete', 'predict'):
            raise InputError(f'{run} is no finished run: make one with `mmcompletr complete`.')
        with ExitStack() as held:
            held.enter_context(writing(folder, command, folder.all_of_a_run(), [], 'Session'))
            self._open(folder, None if images is None else Path(images), annotator, seed, held)

    @classmethod
    def start(
        cls,
        out: StrPath,
        images: StrPath,
        labels: Sequence[StrPath] = (),
        annotator: str = '',
        **choices: Unpack[Choices],
    ) -> Session:
        """Open ``out`` with every photo below ``images``. A new run begins with ``labels``."""
        folder, root, session = RunFolder(Path(out)), Path(images), cls.__new__(cls)
        if not PhotoFolder(root).has_photos:
            raise InputError(f'{images} holds no image.')
        command = 'predict' if folder.read_record().get('command') == 'predict' else 'complete'
        with ExitStack() as held:
            outputs, inputs = folder.all_of_a_run(), map(Path, labels)
            held.enter_context(writing(folder, command, outputs, inputs, 'studio'))
            first_findings(folder, root, labels, choices)
            session._open(folder, root, annotator, None, held)
        session.rescan()
        return session

    def _open(
        self, folder: RunFolder, images: Path | None, by: str, seed: int | None, held: ExitStack
    ) -> None:
        self.folder, self.annotator, self.version = folder, by, 0
        self._command = folder.read_record()['command']
        self._seed = secrets.randbits(31) if seed is None else _whole(seed, 'The seed')
        # Each is taken before the next: for the folder's outputs, for the scorer, and for the log.
        self._saving, self._learning, self._lock = (threading.RLock() for _ in range(3))
        self._new_detections: dict[str, Boxes] = {}
        findings = open_findings(folder, images)
        self._stored: Findings | None = None
        self._step: Step | None = None
        self._images = root = findings.images or Path()
        spoken_of = PhotoFolder(root).unlisted(findings.given.images, photos_spoken_of(folder))
        findings = joined_by(spoken_of, findings)
        self.log = open_log(folder, findings.given, findings.detections)
        self._go_on_from(findings)
        self._held: ExitStack | None = held.pop_all()

    def ask(self, count: int = 25) -> Questions:
        """The boxes most worth a look, best first. There are fewer only if none is left."""
        return choose(self.learn(), _whole(count, 'The number of questions'))

    def answer(self, question: Question, class_name: str | None, bbox: BBox | None = None) -> None:
        """Name the object's class, or None if there is no object. ``bbox`` corrects its edges."""
        if not isinstance(question, Question):
            raise InputError(f'Answer one of the questions from `ask`, not {question!r}.')
        said = statements.answering(self.evidence, question, class_name, bbox, str(self.annotator))
        self.record(statements.as_gesture(said))

    def draw(self, file_name: str, bbox: BBox, class_name: str) -> None:
        """Add a box. Here as in an answer, a name that the run does not know adds a class."""
        box = dict(box=new_box_id(), class_id=self.class_id(class_name), bbox=bbox)
        self._say(str(file_name), type='draw', photo=file_name, **box)

    def undo(self, target: str | None = None) -> bool:
        """Take back an event or a gesture, by default your latest. False if none is left."""
        own = (e for e in reversed(self.log.standing) if e.by == str(self.annotator))
        target = target or next((e.gesture or e.id for e in own if e.type != 'plan'), None)
        return bool(target and self.record([Undo(target=target, by=str(self.annotator))]))

    def audit(self, count: int = 20) -> list[Region]:
        """The next random regions to :meth:`report` on. Skipping hard ones flatters the audit."""
        count = _whole(count, 'The number of regions')
        if not self.trained:
            raise InputError('An audit measures the labels. It can start once a model is trained.')
        with self._learning:
            now = self.measured()
            if plan := Audit.of(now.evidence).extension(now, self._seed):
                self.record([plan], str(self.annotator))
        evidence = self.evidence
        regions = Audit.of(evidence).pending()[:count]
        names = (evidence.given.images[image].file_name for image in regions.image)
        return list(map(Region, names, map(tuple, regions.xywh.tolist())))

    def report(self, region: Region, objects: Iterable[tuple[str, BBox]]) -> None:
        """Give the class and box of every object whose centre lies in the region, boxed or not."""
        if not isinstance(region, Region):
            raise InputError(f'Report on one of the regions from `audit`, not {region!r}.')
        name = region.file_name
        try:
            pairs = [(class_name, bbox) for class_name, bbox in objects]
        except (TypeError, ValueError) as error:
            raise InputError(f'{name}: give each object as (class name, bbox).') from error
        listed = [dict(class_id=self.class_id(each), bbox=bbox) for each, bbox in pairs]
        self._say(name, type='report', photo=name, region=region.bbox, objects=listed)

    def record(
        self, events: Iterable[Event | Mapping[str, Any]], by: str | None = None
    ) -> list[Event]:
        """Store all of the events or none, under the name ``by`` if given. Returns the new ones."""
        said = [from_json(event) for event in events]
        if by is not None:
            said = [event.model_copy(update=dict(by=by)) for event in said]
        with self._lock:
            self._require_open()
            known = len(self.log.events)
            said = [event for event in said if event.id not in self.log]
            change = self.log.append(statements.admitted(said, self.evidence, self._photo_of))
            if any(isinstance(event, RemovePhoto) for event in (*change.added, *change.removed)):
                self._go_on_from(self._findings)
            elif any(change):
                self.evidence = self.evidence.after(*change)
                self.version += 1
            return self.log.events[known:]

    def review(self, path: StrPath) -> tuple[str, ...]:
        """Take in a file saved from the report, or a corrected export. Returns notes on it."""
        with self._learning:
            findings = self.measured().findings
            with self._lock:
                root = self._require_open().root
                given = findings.given.replace(notes=())
                reviewed = apply_review(
                    given, path, self._images, run=root, detections=findings.detections
                )
                self.log = EventLog(self.folder.events)
                self._go_on_from(self._findings)
        return reviewed.given.notes

    def sheet(self, file_name: str) -> dict[str, Any]:
        """All that a page shows of one photo, by the scorer as it was last fitted."""
        while True:
            with self._lock:
                evidence, last = self.evidence, self._assessment
                image, new = evidence.photos.find(file_name), self._new_detections.get(file_name)
                if image is None:
                    raise InputError(f'The run has no image {file_name!r}.')
                if (
                    last
                    and last.suits(evidence)
                    and self._in_use.class_ids == last.findings.class_ids
                ):
                    break
            self.learn()
        size = measured(evidence.given.images[image]).size
        return last.sheet(evidence, image, new) | dict(size=size)

    def learn(self) -> Assessment:
        """Fit the scorer to all that has been said, unless it is already."""
        with self._learning:
            with self._lock:
                findings, evidence, last = self._in_use, self.evidence, self._assessment
                new = dict(self._new_detections)
            if new:
                findings = findings.with_detections(new)
            if last and last.findings is findings:
                now = last.after(evidence)
            else:
                now = Assessment.under(findings, evidence)
            now.accepted  # noqa: B018, which is worked out here so that no sheet has to
            with self._lock:
                if self.evidence.given is evidence.given:
                    self._keep_detections(new, findings)
                    self._assessment, self.version = now, self.version + (now is not last)
            return now

    def add_detections(self, by_photo: Mapping[str, Boxes], class_ids: Sequence[str] = ()) -> None:
        """In place of those photos' own. Their labels index ``class_ids``, or :attr:`classes`."""
        with self._lock:
            class_ids = class_ids or self.evidence.class_ids
            ids = (*dict.fromkeys([*self._findings.class_ids, *class_ids]),)
            if ids != self._findings.class_ids:
                thresholds = self._findings.thresholds.for_more_classes(len(ids))
                self._go_on_from(replace(self._findings, class_ids=ids, thresholds=thresholds))
            places = [ids.index(id) for id in class_ids]
            for name, boxes in by_photo.items():
                if self.evidence.photos.find(name) is not None:
                    boxes = self._in_use.prepared(
                        name, _in_classes(boxes, places), self.evidence.photos
                    )
                    self._new_detections[name] = boxes
            self.version += 1

    @property
    def labels(self) -> Annotations:
        """The dataset as it now stands, which is what ``completed.json`` gets."""
        return self.measured().labels

    @property
    def quality(self) -> Quality | None:
        """Of :attr:`labels`. None until a region has been reported on."""
        return quality_of(self.learn())

    @property
    def advice(self) -> str:
        """What would help most: answering, auditing, drawing more of a class, or stopping."""
        return self.next_step.text

    @property
    def next_step(self) -> Step:
        """The :attr:`advice`, as a page needs it. It holds its course while the session is open."""
        self._step = next_step(self.quality, doubt_ahead(self.learn()), self._step)
        return self._step

    @property
    def classes(self) -> list[dict[str, Any]]:
        """The ``id``, ``name`` and ``threshold`` of each, by label."""
        evidence, last = self.evidence, self._assessment
        if not last or not last.suits(evidence):
            evidence = (last := self.learn()).evidence
        values, classes = last.thresholds_under(evidence).values, evidence.classes
        rows = zip(classes.ids, classes.categories, values, strict=True)
        return [dict(id=id, name=each.name, threshold=value) for id, each, value in rows]

    def class_id(self, name: str) -> str:
        """That of the class of this name, or else one for a new class."""
        return statements.class_called(self.evidence, name)

    @property
    def photos(self) -> tuple[Image, ...]:
        """Less those that are missing or removed. One that was never opened has no size yet."""
        return self.evidence.given.images

    @property
    def notes(self) -> tuple[str, ...]:
        return self.evidence.labels.notes

    @property
    def trained(self) -> bool:
        """Whether there is a model, whose detections join the labels."""
        return self._findings.trained

    @property
    def can_train(self) -> bool:
        """The folder of a prediction holds no model."""
        return self._command == 'complete'

    def rescan(self) -> list[Image]:
        """Look at the folder of images again. Returns the photos that have joined the run."""
        with self._learning:
            folder = PhotoFolder(self._images)
            findings = folder.locate(self._settled_findings())
            photos = folder.unlisted(findings.given.images)
            self._change_to(joined_by(photos, findings))
            return photos

    def reload(self) -> None:
        """Take over what another process has published under this session's lock."""
        with self._saving, self._learning:
            start_draft(self._require_open())  # it may have been killed while it moved its files
            findings = open_findings(self.folder, self._images)
            names = [(image.file_name, image.digest) for image in self._findings.given.images]
            wanted = [*names, *photos_in(self.log.events)]
            photos = PhotoFolder(self._images).unlisted(findings.given.images, wanted)
            with self._lock:
                self._new_detections = {}
                self._go_on_from(joined_by(photos, findings))

    def train(self, *, config: StrPath | None = None, device: str | None = None) -> bool:
        """Train a model on what people have said: the first one by ``config``, or else further.

        Returns:
            Whether the new model took the old one's place, which it does unless it agrees less
            with people. Everything is then saved.
        """
        with self._saving:
            folder, present = self._for_a_model(), self.measured()
            if not len(present.evidence.standing):
                raise InputError('Draw a few boxes first.')
            new, trained_on = train_run(folder, present, config, device)
            ids = map(present.evidence.classes.id_for, new.given.class_names)
            findings = self._settled_findings().with_model(new, ids, present.evidence.events)
            rival = Assessment.of(findings, present.evidence.events)
            if self.trained and rival.agreement < present.agreement:
                shutil.rmtree(folder.train_on(trained_on))
                start_draft(folder)
                return False
            self._publish(findings, rival, trained_on)
            with self._learning:
                self._change_to(findings)
            return True

    def retrain(self, *, device: str | None = None) -> bool:
        """As :meth:`train`. This takes as long as ``complete``."""
        return self.train(device=device)

    def search(self, *, config: StrPath | None = None, device: str | None = None) -> None:
        """Let the model look at the photos that have joined since it was trained, and save."""
        with self._saving:
            folder, photos = self._for_a_model(), self.measured().findings
            found = search_new_photos(photos, folder, folder, device, config)
            with self._learning:
                self._change_to(self._settled_findings().with_detections(found))
            self.save()

    def save(self) -> Completion:
        """Rewrite ``completed.json``, the report and all other outputs, if there is a model."""
        with self._saving:
            start_draft(self._require_open())
            with self._learning:
                self._change_to(PhotoFolder(self._images).locate(self._settled_findings()))
                now = self.measured()
                findings = self._findings.placing(now.chosen.values())
            completion = self._publish(findings, now)
            with self._learning:
                if findings.placed != self._findings.placed:
                    self._change_to(findings)
            return completion

    def close(self) -> None:
        """Save unless the outputs show all that was said, and let go of the folder."""
        with self._saving:
            if not self._held:
                return
            with self._held:
                try:
                    shown = self.folder.read_record().get('shows') == state_of(self.evidence)
                    if self.trained and not (shown and not self._new_detections):
                        self.save()
                finally:
                    self._held = None

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _shown(self) -> Annotations:
        return self.labels

    def _say(self, place: str, **fields: Any) -> None:
        self.record(statements.as_gesture([from_json(fields, place)]), str(self.annotator))

    def _photo_of(self, event: PhotoEvent) -> Image:
        """A page may be behind, so a photo that is set aside or removed still takes events."""
        image = self._all_photos.find(event.photo, event.digest)
        if image is None:
            raise InputError(f'The run has no image {event.photo!r}.')
        if isinstance(event, Report) and not is_planned(event, self.evidence):
            raise InputError(f'Report on one of the regions from `audit`, not {event.region}.')
        photo = self._findings.given.images[image]
        return photo if isinstance(event, RemovePhoto) else measured(photo)

    def _go_on_from(self, findings: Findings) -> None:
        """With other photos, or another model. The scorer is fitted when it is next needed."""
        events = self.log.standing
        self._findings, self._all_photos = findings, PhotoIndex(findings.given.images)
        self._in_use = findings.in_use(events)
        self.evidence = Evidence(self._in_use.given, events)
        self._assessment: Assessment | None = None
        self._new_detections = {
            name: boxes
            for name, boxes in self._new_detections.items()
            if self.evidence.photos.find(name) is not None
        }
        self.version += 1

    def _change_to(self, findings: Findings) -> None:
        with self._lock:
            if findings is not self._findings:
                self._go_on_from(findings)

    def _keep_detections(self, new: dict[str, Boxes], in_use: Findings) -> None:
        if new:
            all_in_use = self._findings is self._in_use
            self._findings = in_use if all_in_use else self._findings.with_detections(new)
            self._in_use = in_use
            waiting = self._new_detections.items()
            self._new_detections = {name: b for name, b in waiting if new.get(name) is not b}

    def _settled_findings(self) -> Findings:
        """With the detections that have arrived since the last fit."""
        if self._new_detections:
            self.learn()
        return self._findings

    def measured(self) -> Assessment:
        """As :meth:`learn`, once every photo's size has been read."""
        with self._learning:
            if not all(image.size for image in self.photos):
                self._change_to(all_measured(self._settled_findings()))
            return self.learn()

    def _require_open(self) -> RunFolder:
        if not self._held:
            raise InputError(f'The session on {self.folder.root} is closed: open a new one.')
        return self.folder

    def _for_a_model(self) -> RunFolder:
        if not self.can_train:
            raise InputError(f'{self.folder.root} holds a prediction, and no model.')
        start_draft(self._require_open())
        return self.folder

    def _publish(
        self, findings: Findings, now: Assessment, trained_on: str | None = None
    ) -> Completion:
        folder = self.folder
        if findings is not self._stored:
            findings.save(folder.draft.findings)
        if findings.trained:
            completion = write_assessment(now, folder, fingerprint=trained_on)
        else:
            completion = now.completion
            folder.draft.root.mkdir(parents=True, exist_ok=True)
            publish(folder)
        self._stored = findings
        return completion


def _in_classes(boxes: Boxes, places: list[int]) -> Boxes:
    """With each label, and each column of the class probabilities, moved to its place."""
    moved = boxes.replace(label=np.array(places, np.intp)[boxes.label])
    if not boxes.class_probs.size:
        return moved
    table = np.eye(max(places) + 1, dtype=boxes.class_probs.dtype)[places]
    return moved.replace(class_probs=boxes.class_probs @ table[: boxes.class_probs.shape[1]])


def _whole(value: object, what: str) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 0:
        raise InputError(f'{what} must be a whole number from 0 up, not {value!r}.')
    return int(value)
