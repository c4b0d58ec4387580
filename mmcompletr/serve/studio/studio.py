"""A folder of photos and its run, open for the page."""

from __future__ import annotations

import hashlib
import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ...annotations import Annotations, Boxes, InputError
from ...annotations.checks import check_boxes
from ...annotations.problems import raise_errors
from ...apis.reopening import open_findings
from ...apis.session import Session
from ...labeling.audit import Region
from ...labeling.auditing import Audit, plan_audit
from ...labeling.findings import Findings
from ...labeling.review.applying import boxes_with
from ...labeling.review.decisions import ACCEPTED
from ...labeling.review.journal import Edit
from ...labeling.review.review_file import Json, read_image
from ...labeling.situation import Situation
from ...runs.locking import borrowed
from ...runs.publishing import start_draft, writing
from . import guidance
from .classes import NamedClasses, renaming
from .exporting import export_labels
from .folder import StudioFolder
from .ledger import Ledger
from .moment import Moment
from .photos import Photos, with_classes
from .scouting import Scouting
from .starting import check_same_labels, require_photos, starting_labels
from .trainer import Job
from .training import Training

# Before training, the scout also looks at the first so many photos, for the questions.
_PHOTOS_AHEAD = 24


class Studio:
    """The scout suggests boxes until a model is trained, and the trained run from then on.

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
        self._job = Job(out, images, config, device)
        self._scouting = Scouting(config, device)
        self._run: Situation | None = None
        self._audit_seed = secrets.randbits(31)
        self._training: Training | None = None
        self._moment: Moment | None = None
        self._thinking, self._exporting = threading.RLock(), threading.Lock()

        require_photos(images)
        with ExitStack() as held:
            outputs = [*self.folder.all_of_a_run(), self.folder.given]
            held.enter_context(writing(self.folder, 'complete', outputs, labels, 'studio'))
            if findings := self._read_findings():
                check_same_labels(labels, images, findings)
                self._given = findings.given
            else:
                self._given = starting_labels(labels, images, self.folder)
            self.photos = Photos(images, self._given)
            self.classes = NamedClasses(self.folder)
            self._ledger = Ledger(self.folder, self.photos.labels)
            if findings:
                self._run = self._situation_of(findings)
            self._held = held.pop_all()

    @contextmanager
    def now(self) -> Iterator[Moment]:
        """One thread at a time reads the models. Edits go on meanwhile."""
        with self._thinking:
            said, classes = self._ledger.said, tuple(self.classes.names)
            # Each entry of the journal gives new decisions, even if they equal the old ones.
            if self._run and self._run.decisions is not said.decisions:
                self._run = self._run.after(said.decisions)
            moment = Moment(self.photos, classes, said, self._run, self._scouting)
            if self._moment is None or moment != self._moment:
                self._moment, self._version = moment, secrets.token_hex(4)
            yield self._moment

    def view(self, first: list[str], later: list[str], known: str) -> Json:
        """The status and, unless the page's are of the ``known`` version, the named photos."""
        with self.now() as now:
            first, later = ([n for n in ns if n in now.photos.positions] for ns in (first, later))
            if not now.run:
                if not self._training and guidance.is_enough_to_train(now.labels):
                    self.train()
                self._direct_the_scout(now, first, later)
            # Before the sheets, which are then final if it says that the scout is done.
            scouts_activity = self._scouting.activity
            version = f'{self._version}.{self._scouting.version}'
            sheets = [] if version == known else list(map(now.sheet, [*first, *later]))
            scouts_problem = '' if now.run else self._scouting.failure
            training, running = self._training, self._is_training
            return dict(
                now.summary,
                version=version,
                sheets=sheets,
                training=running,
                activity=training.progress if training and running else scouts_activity,
                problem=(training and training.problem) or scouts_problem,
                notes=training.notes if training and not running else [],
                step=guidance.next_step(now, running)._asdict(),
            )

    def edit(self, entries: Sequence[Json]) -> None:
        """Take entries of a review file. They are on the disk when this returns."""
        edits = [Edit(self.annotator, *read_image(entry, 'the edit')) for entry in entries]
        self.classes.add([name for edit in edits for name in self._checked(edit).class_names])
        self._ledger.append(*edits)

    def rename_class(self, old: str, new: str | None) -> None:
        """None removes a class that has no box. A name in use merges the two."""
        if old in self.photos.labels.class_names or self._is_training:
            raise InputError(f'{old} keeps its name, as the given labels or a model know it.')
        decided = list(renaming(self._ledger.said.decisions, old, new))
        self.classes.rename(old, new)
        self._ledger.append(*(Edit(self.annotator, *each) for each in decided))

    def next_region(self) -> Json:
        """A look at the audit does not start it: it is planned anew until a region is reported."""
        with self.now() as now:
            run = _trained(now)
            audit = run.audit
            if not audit or (not audit.reports and audit.plan.decisions != run.decisions):
                self._ledger.append(plan := plan_audit(run.assessment, self._audit_seed))
                audit = Audit(plan, [])
            regions = audit.pending()[:1]
            sheets = [now.sheet(region.file_name) for region in regions]
            return dict(bbox=regions[0].bbox if regions else None, sheets=sheets)

    def report(self, region: Region, objects: Sequence[tuple[str, Sequence[float]]]) -> None:
        with self.now() as now:
            self._ledger.append(_trained(now).report(self.annotator, region, objects))

    def export(self, format: str, val: float | None, added: bool) -> Json:
        """``added`` says whether the model's boxes are included."""
        with self.now() as now:
            labels, searched = (now.labels, now.searched) if added else (now.evidence.labels, 0)
        with self._exporting:
            return export_labels(labels, searched, self.folder, format, val)

    def rescan(self) -> None:
        """Take in the photos that were added to the folder."""
        with self._thinking:
            if (photos := Photos(self._images, self._given)).listing != self.photos.listing:
                self.photos = photos

    def train(self, *, only_admit: bool = False) -> None:
        with self.now() as now:
            if self._is_training:
                raise InputError('The model is at work already.')
            if not len(now.evidence.labels.boxes):
                raise InputError('Draw a few boxes first.')
            self._training = Training(
                'Searching the new photos' if only_admit else 'Training',
                self._job._replace(only_admit=only_admit),
                self.folder.log,
                self._take_over,
            )

    def close(self) -> None:
        """Stop the models, and bring a trained run's outputs up to date."""
        with self._held:
            self._scouting.stop()
            self._held.callback(self._scouting.join)
            if self._training:
                self._training.stop()
            if self.folder.trained:
                with borrowed(self.folder.root):
                    Session(self.folder.root, images=self._images).close()

    def __enter__(self) -> Studio:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _is_training(self) -> bool:
        return bool(self._training and self._training.running)

    def _checked(self, edit: Edit) -> Annotations:
        """Its photo with the boxes that it accepts. What a later run would refuse is refused."""
        name, verdicts = edit.file_name, edit.decided.verdicts
        classes = dict.fromkeys(box.class_name for box in verdicts if verdicts[box] == ACCEPTED)
        photo = with_classes(Annotations((self.photos[name],), (), Boxes.of()), list(classes))
        photo = photo.replace(boxes=boxes_with(ACCEPTED, photo, {name: edit.decided}))
        raise_errors(check_boxes(photo, [name] * len(photo.boxes)))
        return photo

    def _direct_the_scout(self, now: Moment, first: list[str], later: list[str]) -> None:
        # While a photo is open, training needs the processor more than the questions do.
        ahead = [] if self._is_training and first else now.photos.names[:_PHOTOS_AHEAD]
        wanted = ([now.photos.positions[name] for name in some] for some in (first, later + ahead))
        self._scouting.want(now.evidence, *wanted)

    def _read_findings(self) -> Findings | None:
        if not self.folder.trained:
            return None
        start_draft(self.folder)  # a trainer may have been killed while it moved its files in
        return open_findings(self.folder, self._images)

    def _situation_of(self, findings: Findings) -> Situation:
        return Situation.of(findings, self._ledger.journal, self._ledger.said.decisions)

    def _take_over(self) -> None:
        """Also after a failure, before which photos may have joined."""
        if not (findings := self._read_findings()):
            return
        with self._thinking:
            self.photos, self._given = Photos(self._images, findings.given), findings.given
            self._run = self._situation_of(findings)
        self._scouting.stop()


def _trained(now: Moment) -> Situation:
    if not now.run:
        raise InputError(
            'An audit measures the labels on random regions. It can start once a model is trained.'
        )
    return now.run
