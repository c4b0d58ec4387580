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

from typing_extensions import Unpack

from ..annotations import Annotations, Boxes, Image, InputError
from ..formats.loading import StrPath
from ..formats.notebook import ShowsLabels
from ..formats.reading import Choices
from ..labeling import statements
from ..labeling.advice import Step, next_step
from ..labeling.assessment import Assessment
from ..labeling.audit import Audit, Region
from ..labeling.estimates import quality_of
from ..labeling.events import Event, Plan, Undo, Weigh, from_json, new_box_id
from ..labeling.evidence import Evidence
from ..labeling.findings import Findings
from ..labeling.log import EventLog
from ..labeling.quality import Quality
from ..labeling.questions import Question, Questions, choose, doubt_ahead
from ..labeling.result import Completion
from ..labeling.state import RunState
from ..runs.folder import RunFolder
from ..runs.migrations import migrate, photos_spoken_of
from ..runs.photos import PhotoFolder, all_measured, joined_by
from ..runs.publishing import publish, start_draft, writing
from ..runs.reviews import apply_review
from .completer_training import search_new_photos, train_run
from .opening import first_findings, open_findings
from .outlining import Outlining, Record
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
        log: All that people have said.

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
        *,
        outlines: bool | None = None,
        pixel_size: str | None = None,
        device: str | None = None,
        **choices: Unpack[Choices],
    ) -> Session:
        """Open ``out`` with every photo below ``images``. A new run begins with ``labels``.

        The run keeps ``outlines`` and ``pixel_size``, as it does those of :func:`complete`.
        """
        outlining = Outlining.checked(outlines, pixel_size, device, None)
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
        session._go_on_with(outlining)
        return session

    def _open(
        self, folder: RunFolder, images: Path | None, by: str, seed: int | None, held: ExitStack
    ) -> None:
        self.folder, self.annotator = folder, by
        self._seed = secrets.randbits(31) if seed is None else _whole(seed, 'The seed')
        # The folder of a prediction holds no model.
        self.can_train = folder.read_record()['command'] == 'complete'
        self._saving, self._planning = threading.RLock(), threading.Lock()
        self._step: Step | None = None
        self._outlining = Outlining()
        # Those in the folder, once this session has written them.
        self._saved_findings: Findings | None = None
        findings, self.log = open_findings(folder, images), EventLog(folder.events)
        self._images = findings.images or Path()
        findings = self._joined_by(photos_spoken_of(folder, self.log), findings)
        migrate(folder, self.log, findings.given, findings.detections)
        self._state = RunState(findings, self.log)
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
        steps = (e.gesture or e.id for e in own if not isinstance(e, Plan | Weigh))
        target = target or next(steps, None)
        return bool(target and self.record([Undo(target=target, by=str(self.annotator))]))

    def audit(self, count: int = 20) -> list[Region]:
        """The next random regions to :meth:`report` on. Skipping hard ones flatters the audit."""
        count = _whole(count, 'The number of regions')
        if not self.trained:
            raise InputError('An audit measures the labels. It can start once a model is trained.')
        with self._planning:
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
        self._require_open()
        return self._state.record(said)

    def review(self, path: StrPath) -> tuple[str, ...]:
        """Take in a file saved from the report, or a corrected export. Returns notes on it."""
        root, findings = self._require_open().root, self.measured().findings
        given, found = findings.given.replace(notes=()), findings.detections
        with self._state.lending_the_log() as log:
            reviewed = apply_review(given, path, self._images, run=root, detections=found, log=log)
        return reviewed.given.notes

    def sheet(self, file_name: str) -> dict[str, Any]:
        """All that a page shows of one photo, by the scorer as it was last fitted."""
        return self._state.sheet(file_name)

    def learn(self) -> Assessment:
        """Fit the scorer to all that has been said, unless it is already."""
        return self._state.learn()

    def add_detections(self, by_photo: Mapping[str, Boxes], class_ids: Sequence[str] = ()) -> None:
        """In place of those photos' own. Their labels index ``class_ids``, or :attr:`classes`."""
        self._state.add_detections(by_photo, class_ids or self.evidence.class_ids)

    @property
    def evidence(self) -> Evidence:
        """What the :attr:`log` comes to."""
        return self._state.evidence

    @property
    def version(self) -> int:
        """Rises whenever a sheet may have changed."""
        return self._state.version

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
        last, evidence, _ = self._state.as_last_fitted()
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
        return self._state.trained

    def rescan(self) -> list[Image]:
        """Look at the folder of images again. Returns the photos that have joined the run."""
        photos: list[Image] = []

        def rescanned(findings: Findings) -> Findings:
            findings = (folder := PhotoFolder(self._images)).locate(findings)
            photos.extend(folder.unlisted(findings.given.images))
            return joined_by(photos, findings)

        self._state.change(rescanned)
        return photos

    def reload(self) -> None:
        """Take over what another process has published under this session's lock."""

        def reloaded(old: Findings) -> Findings:
            wanted = [(image.file_name, image.digest) for image in old.given.images]
            return self._joined_by(wanted, open_findings(self.folder, self._images))

        with self._saving:
            start_draft(self._require_open())  # it may have been killed while it moved its files
            self._state.change(reloaded)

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
            findings = self._state.change().with_model(new, ids, present.evidence.events)
            if notes := [n for n in new.given.notes if n not in present.findings.given.notes]:
                findings = replace(findings, given=findings.given.noting(*notes))
            rival = Assessment.of(findings, present.evidence.events)
            if self.trained and rival.agreement < present.agreement:
                shutil.rmtree(folder.train_on(trained_on))
                start_draft(folder)
                return False
            self._publish(findings, rival, trained_on)
            self._state.change(lambda _: findings)
            return True

    def retrain(self, *, device: str | None = None) -> bool:
        """As :meth:`train`. This takes as long as ``complete``."""
        return self.train(device=device)

    def search(self, *, config: StrPath | None = None, device: str | None = None) -> None:
        """Let the model look at the photos that have joined since it was trained, and save."""
        with self._saving:
            folder, photos = self._for_a_model(), self.measured().findings
            found = search_new_photos(photos, folder, folder, device, config)
            self._state.change(lambda findings: findings.with_detections(found))
            self.save()

    def save(self) -> Completion:
        """Rewrite ``completed.json``, the report and all other outputs, if there is a model."""
        with self._saving:
            start_draft(self._require_open())
            self._state.change(PhotoFolder(self._images).locate)
            now = self.measured()
            return self._publish(self._state.change(lambda f: f.placing(now.chosen.values())), now)

    def close(self) -> None:
        """Save unless the outputs show all that was said, and let go of the folder."""
        with self._saving:
            if not self._held:
                return
            with self._held:
                try:
                    shown = self.folder.read_record().get('shows') == state_of(self.evidence)
                    if self.trained and not shown:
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

    def _go_on_with(self, outlining: Outlining) -> None:
        """It is stored at once, as exports and a training in another process read it there."""
        self._outlining, earlier = outlining, Record.of(self.folder)
        if (record := outlining.laid_over(earlier)) == earlier:
            return
        if self.trained:
            self.save()
        else:
            record.draft_in(self.folder)
            publish(self.folder)

    def _joined_by(self, wanted: list[tuple[str, str | None]], findings: Findings) -> Findings:
        return joined_by(
            PhotoFolder(self._images).unlisted(findings.given.images, wanted), findings
        )

    def measured(self) -> Assessment:
        """As :meth:`learn`, once every photo's size has been read."""
        if not all(image.size for image in self.photos):
            self._state.change(all_measured)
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
        if findings is not self._saved_findings:
            findings.save(folder.draft.findings)
        if findings.trained:
            completion = write_assessment(now, folder, None, trained_on, self._outlining)
        else:
            completion = now.completion
            folder.draft.root.mkdir(parents=True, exist_ok=True)
            publish(folder)
        self._saved_findings = findings
        return completion


def _whole(value: object, what: str) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 0:
        raise InputError(f'{what} must be a whole number from 0 up, not {value!r}.')
    return int(value)
