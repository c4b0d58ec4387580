"""A run folder, open for a person's answers."""

from __future__ import annotations

import secrets
import shutil
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from numbers import Integral
from pathlib import Path

from ..annotations import Annotations, InputError
from ..formats.digests import file_digest
from ..formats.loading import StrPath
from ..labeling.audit import Region
from ..labeling.auditing import plan_audit
from ..labeling.quality import Quality
from ..labeling.questions import Question
from ..labeling.result import Completion
from ..labeling.review.answers import for_training
from ..labeling.review.decisions import NamedBox
from ..labeling.review.journal import Entry, Journal
from ..labeling.review.runs import Kept
from ..labeling.review.statements import Speaker
from ..labeling.situation import Situation
from ..runs.folder import RunFolder, fingerprint
from ..runs.publishing import start_draft, writing
from .completer_training import train_further
from .reopening import open_findings
from .saving import save_situation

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
            findings = open_findings(folder, None if images is None else Path(images))
            self._journal = journal = Journal(folder.journal)
            self._kept = Kept.to_go_on_from(folder.decisions, findings.given, journal)
            self._situation = Situation.of(findings, journal, self._kept.with_answers(journal))
            self._unsaved = self._kept.answers < len(journal.entries)
            self._stored = findings if folder.findings.exists() and not images else None
            self._held: ExitStack | None = held.pop_all()

    def ask(self, count: int = 25) -> list[Question]:
        """The boxes most worth a look, best first. There are fewer only if none is left."""
        return self._situation.questions(_whole(count, 'The number of questions'))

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
        if not self._situation.audit:
            self._record(plan_audit(self._situation.assessment, self._seed))
        assert self._situation.audit
        return self._situation.audit.pending()[:count]

    def report(self, region: Region, objects: Iterable[tuple[str, BBox]]) -> None:
        """Give the class and box of every object whose centre lies in the region, boxed or not."""
        self._record(self._situation.report(str(self.annotator), region, objects))

    @property
    def labels(self) -> Annotations:
        """The dataset as it now stands, which is what ``completed.json`` gets."""
        return self._situation.assessment.labels

    @property
    def quality(self) -> Quality | None:
        """Of :attr:`labels`. None until a region has been reported on."""
        return self._situation.quality

    @property
    def advice(self) -> str:
        """What would help most: answering, auditing, drawing more of a class, or stopping."""
        return self._situation.advice.text

    def retrain(self, *, device: str | None = None) -> bool:
        """Train the model further on what people have said. This takes as long as ``complete``.

        Returns:
            Whether the new model took the old one's place, which it does unless it agrees less
            with people. Everything is then saved.
        """
        folder, present = self._writable(), self._situation
        given, decisions = present.findings.given, present.decisions
        start_draft(folder)
        self._keep_decisions()
        trained_on = fingerprint(given, file_digest(folder.weights), folder.decisions)
        work_dir = folder.train_on(trained_on)
        taught = for_training(given, decisions, self._journal)
        findings = train_further(folder, present.findings, taught, work_dir, device)
        rival = Situation.of(findings, self._journal, decisions)
        if rival.assessment.agreement < present.assessment.agreement:
            shutil.rmtree(work_dir)
            start_draft(folder)
            return False
        self._publish(rival, trained_on)
        return True

    def save(self) -> Completion:
        """Rewrite ``completed.json``, the report and all other outputs."""
        start_draft(self._writable())
        self._keep_decisions()
        return self._publish(self._situation)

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
    def _speaker(self) -> Speaker:
        return self._situation.speaker(str(self.annotator))

    def _record(self, entry: Entry) -> None:
        self._writable()
        self._journal.append(entry)
        self._unsaved = True
        self._situation = self._situation.after(self._kept.with_answers(self._journal))

    def _writable(self) -> RunFolder:
        if not self._held:
            raise InputError(f'The session on {self._folder.root} is closed: open a new one.')
        return self._folder

    def _keep_decisions(self) -> None:
        if self._kept.answers != len(self._journal.entries):
            kept = self._kept._replace(
                decisions=self._situation.decisions, answers=len(self._journal.entries)
            )
            kept.write(self._folder.decisions)
            self._kept = kept

    def _publish(self, situation: Situation, trained_on: str | None = None) -> Completion:
        is_new = situation.findings is not self._stored
        saved = save_situation(situation, self._folder, with_findings=is_new, trained_on=trained_on)
        self._situation, self._stored, self._unsaved = situation, situation.findings, False
        return saved


def _whole(value: object, what: str) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 0:
        raise InputError(f'{what} must be a whole number from 0 up, not {value!r}.')
    return int(value)
