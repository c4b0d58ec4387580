"""A folder of photos and its run, open for the page."""

from __future__ import annotations

import hashlib
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np
from boltons.cacheutils import LRU

from ...annotations import Annotations, Boxes, InputError
from ...annotations.checks import check_boxes
from ...annotations.problems import raise_errors
from ...apis.publishing import writing
from ...completion.regions import Region
from ...completion.review import Reviewed, apply_decisions
from ...completion.review.applying import boxes_with
from ...completion.review.decisions import ACCEPTED, ImageDecisions, NamedBox
from ...completion.review.journal import Edit
from ...completion.review.review_file import Json, read_image
from ...fusion import build_aggregator
from . import guidance
from .exporting import export_labels
from .folder import StudioFolder
from .ledger import Ledger
from .photos import Photos, with_classes
from .scouting import Scouting
from .sessions import LiveSession
from .sheets import SUGGESTED, Found, given_rows
from .starting import check_same_labels, keep_labels, require_photos
from .training import Training

MAX_CLASSES = 1000
# Before training, the scout looks at so many photos that are not in view, for the questions.
_PHOTOS_AHEAD = 24


class Studio:
    """The scout suggests boxes until a model is trained, and a session from then on.

    Methods may be called from any thread. The folder is held until :meth:`close`.
    """

    def __init__(
        self,
        images: Path,
        out: Path,
        *,
        labels: Sequence[Path] = (),
        annotator: str = '',
        config: Path | None = None,
        device: str | None = None,
    ) -> None:
        self.folder, self.annotator, self._images = StudioFolder(out), annotator, images
        self.key = hashlib.sha256(bytes(out.resolve())).hexdigest()[:16]
        options = dict(run=out, images=images, config=config, device=device)
        self._trainer_arguments = [f'--{name}={value}' for name, value in options.items() if value]
        self._scouting = Scouting(config, device)
        self._session: LiveSession | None = None
        self._training: Training | None = None
        self._has_tried_training = False
        self._problem, self._notes = '', list[str]()
        self._thinking, self._naming = threading.RLock(), threading.Lock()
        self._remembered: LRU = LRU(4)

        require_photos(images)
        with ExitStack() as held:
            outputs = [*self.folder.all_of_a_run(), self.folder.given]
            held.enter_context(writing(self.folder, 'complete', outputs, labels, 'studio'))
            if self.folder.trained:
                self._session = session = LiveSession(out, images, annotator)
                check_same_labels(labels, images, session)
                self._adopt(session.given)
            else:
                self._adopt(_fused(keep_labels(labels, images, self.folder)))
            self._named = self.folder.read_classes()
            self._ledger = Ledger(self.folder, self.photos.labels)
            if self._session:
                self._session.follow(self._ledger)
            self._held = held.pop_all()

    # What people say.

    def edit(self, entries: Sequence[Json]) -> None:
        """Take entries of a review file. They are on the disk when this returns."""
        edits = [Edit(self.annotator, *read_image(entry, 'the edit')) for entry in entries]
        for edit in edits:
            self._check(edit.file_name, edit.decided)
        for edit in edits:
            verdicts = edit.decided.verdicts
            self.name_classes([box.class_name for box in verdicts if verdicts[box] == ACCEPTED])
        self._ledger.append(*edits)

    def name_classes(self, names: Sequence[str]) -> None:
        with self._naming:
            self._keep_classes(list(dict.fromkeys([*self._named, *names])))

    def rename_class(self, old: str, new: str | None) -> None:
        """None removes a class that has no box. A name in use merges the two."""
        if old in self.photos.labels.class_names:
            raise InputError(f'{old} is a class of the given labels or the model, so it stays.')
        edits = []
        for name, decided in self._ledger.decisions.items():
            own = {box: said for box, said in decided.verdicts.items() if box.class_name == old}
            if new is None and ACCEPTED in own.values():
                raise InputError(f'{old} still has boxes, such as on {name}.')
            if new not in (None, old) and (own or old in decided.complete_classes):
                edits.append(Edit(self.annotator, name, _renamed(decided, own, old, str(new))))
        with self._naming:
            renamed = (new if name == old else name for name in self._named)
            self._keep_classes(list(dict.fromkeys(filter(None, renamed))))
        self._ledger.append(*edits)

    def report(self, region: Region, objects: Sequence[tuple[str, Sequence[float]]]) -> None:
        with self._trained() as session:
            session.report(region, objects)

    # What the page shows.

    def view(self, first: list[str], later: list[str], known: str) -> Json:
        """The status and, unless the page's are of the ``known`` version, the named photos."""
        with self._current():
            version = f'{self._epoch}.{self._ledger.revision}.{self._scouting.version}'
            first, later = ([n for n in ns if n in self.photos.positions] for ns in (first, later))
            self._direct_the_scout(first, later)
            if not self._has_tried_training and not self._session:
                self._train_if_enough()
            sheets = [] if version == known else list(map(self._sheet, [*first, *later]))
            return dict(self._status(), version=version, sheets=sheets)

    def questions(self, count: int) -> Json:
        with self._current():
            if not self._session:
                return self._page(self._scouts_questions(count))
            asked = self._session.ask(count)
            boxes = ((q, NamedBox(q.class_name, q.bbox)) for q in asked)
            return self._page([_item(q.file_name, box, q.reason) for q, box in boxes])

    def of_class(self, name: str, start: int, count: int) -> Json:
        """A page of the class's boxes in the labels, from the least certain."""
        with self._current():
            labels = self._labels(added=True)
            boxes = labels.boxes[np.array(labels.class_names)[labels.boxes.label] == name]
            page = boxes[np.argsort(boxes.score, kind='stable')[start : start + count]]
            return dict(self._page(_items(labels, page)), total=len(boxes))

    def region(self) -> Json:
        """The next one to audit."""
        with self._trained() as session:
            regions = session.audit(1)
            return dict(
                bbox=regions[0].bbox if regions else None,
                sheets=[self._sheet(region.file_name) for region in regions],
            )

    def export(self, format: str, val: float | None, added: bool) -> Json:
        with self._current():
            labels, session = self._labels(added), self._session if added else None
            searched, quality = (
                (len(session.given.images), session.quality) if session else (0, None)
            )
        with self._naming:
            return export_labels(labels, searched, quality, self.folder, format, val)

    # The photos and the model.

    def rescan(self) -> None:
        """Take in the photos that were added to the folder, and forget the unlisted that left."""
        with self._thinking:
            if Photos(self._images, self._given).listing != self.photos.listing:
                self._adopt(self._given)

    def train(self, *, only_admit: bool = False) -> None:
        with self._current():
            if self._training:
                raise InputError('The model is at work already.')
            if not len(self._evidence.labels.boxes):
                raise InputError('Draw a few boxes first.')
            self._has_tried_training, self._problem, self._notes = True, '', []
            self._training = Training(
                'Searching the new photos' if only_admit else 'Training',
                [*self._trainer_arguments, *['--only-admit'] * only_admit],
                self.folder.log,
                self._take_over,
            )

    def close(self) -> None:
        """Stop the models, and bring a trained run's outputs up to date."""
        with self._held:
            if training := self._training:
                training.stop()
            self._scouting.stop()
            if self._session:
                self._session.abandon()
            if self.folder.trained:
                LiveSession(self.folder.root, self._images, self.annotator).close()

    def __enter__(self) -> Studio:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys([*self.photos.labels.class_names, *self._named]))

    @property
    def _evidence(self) -> Reviewed:
        """On all photos, whether the run has them or not."""
        grounds = self._ledger.revision, self.photos, tuple(self.classes)
        if grounds not in self._remembered:
            labels = with_classes(self.photos.labels, self.classes)
            self._remembered[grounds] = apply_decisions(labels, self._ledger.decisions)
        return self._remembered[grounds]

    @contextmanager
    def _current(self) -> Iterator[None]:
        with self._thinking:
            if self._session:
                self._session.catch_up()
            yield

    @contextmanager
    def _trained(self) -> Iterator[LiveSession]:
        with self._current():
            if not self._session:
                raise InputError('An audit measures a trained model, and there is none yet.')
            yield self._session

    def _adopt(self, given: Annotations) -> None:
        self.photos = Photos(self._images, given)
        self._given, self._epoch = given, secrets.token_hex(4)

    def _keep_classes(self, names: list[str]) -> None:
        if len(names) > MAX_CLASSES or not all(name.strip() for name in names):
            raise InputError(f'Each class needs a name, and there can be {MAX_CLASSES:,} at most.')
        if names != self._named:
            self.folder.write_classes(names)
            self._named = names

    def _check(self, name: str, decided: ImageDecisions) -> None:
        """Refuse what a later run would."""
        photo = Annotations((self.photos[name],), (), Boxes.of())
        photo = with_classes(photo, list({box.class_name for box in decided.verdicts}))
        accepted = boxes_with(ACCEPTED, photo, {name: decided})
        raise_errors(check_boxes(photo.replace(boxes=accepted), [name] * len(accepted)))

    def _is_searched(self, name: str) -> bool:
        return bool(self._session) and self.photos.positions[name] < len(self._given.images)

    def _direct_the_scout(self, first: list[str], later: list[str]) -> None:
        ahead = [] if self._session or self._training else self.photos.names[:_PHOTOS_AHEAD]
        first, later = (
            [name for name in names if not self._is_searched(name)]
            for names in (first, [*later, *ahead])
        )
        if first or later:
            self._scouting.want(self.photos, self._evidence, first, later)
        else:
            self._scouting.rest()

    def _train_if_enough(self) -> None:
        if guidance.is_enough(self._evidence.labels):
            self.train()

    def _take_over(self, succeeded: bool) -> None:
        assert self._training
        self._notes = self._training.notes
        self._problem = '' if succeeded else self._training.failure
        try:
            # Photos may have joined before a failure.
            session = LiveSession(self.folder.root, self._images, self.annotator)
            session.follow(self._ledger)
            with self._thinking:
                self._adopt(session.given)
                earlier, self._session = self._session, session
                if earlier:
                    earlier.abandon()
        except (InputError, OSError) as error:
            self._problem = self._problem or str(error)
        finally:
            self._training = None

    def _sheet(self, name: str) -> Json:
        try:
            photo = self.photos[name]
        except InputError as error:
            return dict(name=name, error=str(error))
        position, given = self.photos.positions[name], self.photos.labels
        found = self._found_on(name)
        return dict(
            name=name,
            size=photo.size,
            complete=photo.complete,
            entry=self._ledger.entry(name),
            waiting=found is None and not self._scouting.failure,
            rows=[
                *given_rows(given, given.boxes[given.boxes.image == position]),
                *(found.on(position) if found else ()),
            ],
        )

    def _found_on(self, name: str) -> Found | None:
        if self._session and self._is_searched(name):
            return Found.by_model(self._session.assessment)
        boxes = self._scouting.suggest(self._evidence, self.photos.positions[name])
        return None if boxes is None else Found.by_scout(self._evidence, boxes)

    def _scouts_questions(self, count: int) -> list[Json]:
        """The boxes nearest to its threshold, on the photos that it has looked at."""
        evidence = self._evidence
        found = (self._scouting.suggest(evidence, i) for i in range(len(self.photos.names)))
        boxes = Boxes.concatenate([each for each in found if each])
        boxes = boxes[evidence.may_add(boxes) & (boxes.score >= SUGGESTED / 2)]
        doubt = np.abs(boxes.score - SUGGESTED)
        return _items(evidence.labels, boxes[np.argsort(doubt, kind='stable')[:count]])

    def _page(self, items: list[Json]) -> Json:
        names = dict.fromkeys(item['name'] for item in items)
        return dict(items=items, sheets=list(map(self._sheet, names)))

    def _labels(self, added: bool) -> Annotations:
        """People's boxes on all photos and, on request, those that the model adds."""
        labels = self._evidence.labels
        if not (added and self._session):
            return labels
        assessment = self._session.assessment
        boxes, names = assessment.boxes[assessment.accepted], assessment.labels.class_names
        labels = with_classes(labels, names)
        relabelled = np.array([labels.class_names.index(name) for name in names])[boxes.label]
        return labels.replace(
            boxes=Boxes.concatenate([labels.boxes, boxes.replace(label=relabelled)])
        )

    def _status(self) -> Json:
        session, training = self._session, self._training
        people, everyone = self._evidence.labels, self._labels(added=True)
        counts = [
            np.bincount(labels.boxes.label, minlength=len(everyone.categories)).tolist()
            for labels in (people, everyone)
        ]
        if session:
            step = guidance.after_training(people, session, bool(training))
        else:
            step = guidance.before_training(people, bool(training), self._scouting.is_at_a_loss)
        quality = session.quality if session else None
        return dict(
            listing=self.photos.listing,
            classes=[
                dict(
                    name=name,
                    people=own,
                    added=both - own,
                    fixed=label < len(self._given.categories),
                )
                for label, (name, own, both) in enumerate(
                    zip(everyone.class_names, *counts, strict=True)
                )
            ],
            trained=bool(session),
            training=bool(training),
            activity=training.progress if training else self._scouting.activity,
            problem=self._problem or self._scouting.failure,
            notes=self._notes,
            step=step._asdict(),
            quality=quality and asdict(quality),
        )


def _fused(labels: Annotations) -> Annotations:
    return build_aggregator('bdc').fuse(labels).fused if len(labels.annotators) > 1 else labels


def _renamed(
    decided: ImageDecisions, own: dict[NamedBox, str], old: str, new: str
) -> ImageDecisions:
    verdicts = dict.fromkeys(own, 'undecided')
    verdicts |= {box._replace(class_name=new): said for box, said in own.items()}
    closed = {old: False, new: True} if old in decided.complete_classes else {}
    return ImageDecisions(verdicts, complete_classes=closed)


def _items(labels: Annotations, boxes: Boxes) -> list[Json]:
    named = NamedBox.all_of(boxes, labels.class_names)
    return [
        _item(labels.images[i].file_name, box) for i, box in zip(boxes.image, named, strict=True)
    ]


def _item(name: str, box: NamedBox, reason: str | None = None) -> Json:
    return {'name': name, 'class': box.class_name, 'bbox': box.xywh, 'reason': reason}
