"""A run folder, open for a person's answers."""

from __future__ import annotations

import secrets
import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from numbers import Integral
from pathlib import Path

import numpy as np

from ..annotations import Annotations, InputError
from ..completion.advice import next_step
from ..completion.assessment import Assessment, Assessor
from ..completion.auditing import Audit, plan_audit
from ..completion.doubts import Reason, doubts_on_given
from ..completion.findings import Findings
from ..completion.quality import Quality
from ..completion.questions import Question, choose, doubt_ahead
from ..completion.regions import Region
from ..completion.result import Completion
from ..completion.review import Decisions
from ..completion.review.answers import evidence_from, for_training
from ..completion.review.decisions import NamedBox
from ..completion.review.journal import Entry, Journal
from ..completion.review.runs import Kept
from ..completion.review.statements import Speaker
from ..formats.digests import file_digest
from ..formats.files import write_atomically
from ..formats.loading import StrPath
from .completer_training import train_further
from .detector_configs import write_detector_config
from .publishing import start_draft, writing
from .reopening import open_findings
from .results import write_assessment
from .run_folder import RunFolder, fingerprint

# Left, top, width and height, in pixels as displayed.
BBox = Sequence[float]


class Session:
    """Asks about a finished run's boxes, learns from each answer, and measures the result.

    Whatever is said is on the disk when its call returns. The outputs are rewritten by
    :meth:`save`, and on leaving a ``with`` block. A bad argument raises ``InputError`` and changes
    nothing. Until the session is closed, nobody else can write to the folder.

    Args:
        run: A folder written by :func:`complete`.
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
        self.annotator = annotator
        self._seed = secrets.randbits(31) if seed is None else _whole(seed, 'The seed')
        self._folder = folder = RunFolder(Path(run))
        if folder.read_record().get('command') != 'complete' or not all(
            map(Path.exists, folder.model_files())
        ):
            raise InputError(f'{run} is no finished run: make one with `mmcompletr complete`.')
        with ExitStack() as held:
            held.enter_context(writing(folder, 'complete', folder.all_of_a_run(), [], 'Session'))
            self._adopt(Assessor(open_findings(folder, None if images is None else Path(images))))
            self._journal = Journal(folder.journal)
            self._kept = Kept.read(folder.decisions, self._findings.given)
            self._unsaved = self._kept.answers < len(self._journal.entries)
            self._stored = self._findings if folder.findings.exists() and not images else None
            if self._kept.answers > len(self._journal.entries):  # the journal was deleted
                self._keep_decisions()
            self._held: ExitStack | None = held.pop_all()

    def ask(self, count: int = 25) -> list[Question]:
        """The boxes most worth a look, best first. There are fewer only if none is left."""
        return choose(self._assessment, self._doubts, _whole(count, 'The number of questions'))

    def answer(self, question: Question, class_name: str | None, bbox: BBox | None = None) -> None:
        """Name the object's class, or None if there is no object. ``bbox`` corrects its edges."""
        if not isinstance(question, Question):
            raise InputError(f'Answer one of the questions from `ask`, not {question!r}.')
        shown = NamedBox(question.class_name, question.bbox)
        self._record(self._speaker.answer(question.file_name, shown, class_name, bbox))

    def draw(self, file_name: str, bbox: BBox, class_name: str) -> None:
        """Add a box. Here as in an answer, a name that the run does not know adds a class."""
        self._record(self._speaker.drawing(file_name, bbox, class_name))

    def audit(self, count: int = 20) -> list[Region]:
        """The next random regions to :meth:`report` on. Skipping hard ones flatters the audit."""
        count = _whole(count, 'The number of regions')
        if not self._audit:
            self._record(plan_audit(self._assessment, self._seed))
        assert self._audit
        return self._audit.pending()[:count]

    def report(self, region: Region, objects: Iterable[tuple[str, BBox]]) -> None:
        """Give the class and box of every object whose centre lies in the region, boxed or not."""
        audit = self._audit
        if not audit or not isinstance(region, Region) or region not in audit.plan.regions:
            raise InputError(f'Report on one of the regions from `audit`, not {region!r}.')
        earlier = audit.brought_in_by(region)
        self._record(self._speaker.report(region.file_name, region.bbox, objects, earlier))

    @property
    def labels(self) -> Annotations:
        """The dataset as it now stands, which is what ``completed.json`` gets."""
        return self._assessment.labels

    @property
    def quality(self) -> Quality | None:
        """Of :attr:`labels`. None until a region has been reported on."""
        return self._quality

    @property
    def advice(self) -> str:
        """What would help most: answering, auditing, drawing more of a class, or stopping."""
        return next_step(self.labels, self.quality, doubt_ahead(self._assessment))

    def retrain(self, *, device: str | None = None) -> bool:
        """Train the model further on what people have said. This takes as long as ``complete``.

        Returns:
            Whether the new model took the old one's place, which it does unless it agrees less
            with people. Everything is then saved.
        """
        folder, given = self._writable(), self._findings.given
        start_draft(folder)
        self._keep_decisions()
        trained_on = fingerprint(given, file_digest(folder.weights), folder.decisions)
        work_dir = folder.train_on(trained_on)
        taught = for_training(given, self._decisions, self._journal)
        findings = train_further(folder, self._findings, taught, work_dir, device)
        evidence = evidence_from(findings.given, self._decisions, self._journal)
        rival = Assessor(findings).assess(evidence)
        if rival.agreement < self._assessment.agreement:
            shutil.rmtree(work_dir)
            start_draft(folder)
            return False
        self._publish(rival, trained_on)
        self._adopt(rival.assessor)
        return True

    def save(self) -> Completion:
        """Rewrite ``completed.json``, the report and all other outputs."""
        start_draft(self._writable())
        self._keep_decisions()
        return self._publish(self._assessment)

    def close(self) -> None:
        """Save whatever is new, and let go of the folder."""
        if self._held:
            with self._held:
                try:
                    if self._unsaved:
                        self.save()
                finally:
                    self._held = None

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _findings(self) -> Findings:
        return self._assessor.findings

    @property
    def _speaker(self) -> Speaker:
        return Speaker(str(self.annotator), self._findings.given, self._decisions)

    @cached_property
    def _decisions(self) -> Decisions:
        return self._kept.with_answers(self._journal)

    @cached_property
    def _assessment(self) -> Assessment:
        evidence = evidence_from(self._findings.given, self._decisions, self._journal)
        return self._assessor.assess(evidence)

    @cached_property
    def _audit(self) -> Audit | None:
        return Audit.under_way(self._journal, self._findings.given)

    @cached_property
    def _quality(self) -> Quality | None:
        return self._audit.quality(self._assessment) if self._audit else None

    @cached_property
    def _doubts(self) -> dict[Reason, np.ndarray]:
        return doubts_on_given(self._assessor)

    def _adopt(self, assessor: Assessor) -> None:
        self._assessor = assessor
        self._forget('_doubts', '_assessment', '_quality')

    def _record(self, entry: Entry) -> None:
        self._writable()
        self._journal.append(entry)
        self._unsaved = True
        self._forget('_decisions', '_assessment', '_audit', '_quality')

    def _forget(self, *cached: str) -> None:
        for name in cached:
            vars(self).pop(name, None)

    def _writable(self) -> RunFolder:
        if not self._held:
            raise InputError(f'The session on {self._folder.root} is closed: open a new one.')
        return self._folder

    def _keep_decisions(self) -> None:
        if self._kept.answers != len(self._journal.entries):
            kept = Kept(self._decisions, self._kept.offers, len(self._journal.entries))
            kept.write(self._folder.decisions)
            self._kept = kept

    def _publish(self, assessment: Assessment, trained_on: str | None = None) -> Completion:
        folder, findings = self._folder, assessment.assessor.findings
        if findings is not self._stored:
            findings.save(folder.draft.findings)
        if not findings.consensus and folder.annotators.exists():  # of an earlier release's run
            write_atomically(folder.draft.annotators, folder.annotators.read_bytes())
        if findings.images and assessment.labels.class_names != findings.given.class_names:
            write_detector_config(assessment.labels, findings.images, folder, into=folder.draft)
        completion = write_assessment(assessment, self._journal, folder, fingerprint=trained_on)
        self._stored, self._unsaved = findings, False
        return completion


def _whole(value: object, what: str) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 0:
        raise InputError(f'{what} must be a whole number from 0 up, not {value!r}.')
    return int(value)
