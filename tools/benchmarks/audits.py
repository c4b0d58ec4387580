"""Simulated audits, and simulated faults in given boxes, on the findings of a finished run.

These use a session's parts, as opening and saving hundreds of sessions would take an hour.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from mmcompletr.apis.reopening import open_findings
from mmcompletr.labeling.auditing import Audit, plan_audit
from mmcompletr.labeling.doubts import doubts_on_given
from mmcompletr.labeling.review.answers import decisions_in, evidence_from
from mmcompletr.labeling.review.journal import Journal
from mmcompletr.labeling.review.statements import Speaker
from person import Person

from mmcompletr.annotations import Annotations
from mmcompletr.evaluation import score
from mmcompletr.labeling.assessment import Assessment, Assessor
from mmcompletr.labeling.quality import Interval
from mmcompletr.labeling.questions import choose
from mmcompletr.labeling.review.decisions import NamedBox, merged
from mmcompletr.runs.folder import RunFolder

AUDITED_OBJECTS = 150
# The answers before and after an audit. Simulated audits take these in turn.
TIMINGS = ((0, 0), (100, 0), (300, 0), (0, 100))
SWAPPED_SHARE = 0.05


class Outcome(NamedTuple):
    """Whether the intervals held the truth, and their half widths. ``counts`` is a share."""

    precision: float
    recall: float
    counts: float
    precision_margin: float
    recall_margin: float


class Sitting:
    """A session that lives in memory."""

    def __init__(self, assessor: Assessor, truth: Annotations) -> None:
        self.assessor, self.given = assessor, assessor.findings.given
        self.journal, self.person = Journal(Path('/nowhere')), Person(truth, self.given.boxes)
        self._doubts = doubts_on_given(assessor)

    @property
    def speaker(self) -> Speaker:
        return Speaker('', self.given, merged(decisions_in(self.journal)))

    @property
    def assessment(self) -> Assessment:
        return self.assessor.assess(evidence_from(self.given, self.speaker.decisions, self.journal))

    def answer(self, count: int, batch: int = 25) -> None:
        for done in range(0, count, batch):
            speaker = self.speaker
            for question in choose(self.assessment, self._doubts, min(batch, count - done)):
                shown, said = (
                    NamedBox(question.class_name, question.bbox),
                    self.person.answer(question),
                )
                self.journal.entries.append(speaker.answer(question.file_name, shown, said, None))

    def audit(self, seed: int) -> Audit:
        speaker, objects = self.speaker, 0
        self.journal.entries.append(plan := plan_audit(self.assessment, seed))
        for region in plan.regions:
            found = self.person.objects_in(region)
            self.journal.entries.append(speaker.report(region.file_name, region.bbox, found, ()))
            if (objects := objects + len(found)) >= AUDITED_OBJECTS:
                break
        audit = Audit.under_way(self.journal, self.given)
        assert audit
        return audit


def simulate_audits(run: Path, truth: Annotations, count: int) -> np.ndarray:
    """Timings x audits x the fields of ``Outcome``."""
    assessor, outcomes = Assessor(open_findings(RunFolder(run), None)), []
    for before, after in TIMINGS:
        sitting = Sitting(assessor, truth)
        sitting.answer(before)
        entries, unboxed = sitting.journal.entries, sitting.person.unboxed
        for seed in range(count // len(TIMINGS)):
            sitting.journal.entries, sitting.person.unboxed = [*entries], unboxed.copy()
            audit = sitting.audit(seed + before + 1000 * after)
            sitting.answer(after, batch=50)
            outcomes.append(_outcome(audit, sitting, truth))
    return np.reshape(outcomes, (len(TIMINGS), -1, len(Outcome._fields)))


def swaps_found(run: Path, truth: Annotations) -> float:
    """Of classes swapped in the full labels, the share that twice as many questions bring up."""
    findings, rng = open_findings(RunFolder(run), None), np.random.default_rng(0)
    classes, boxes = len(truth.categories), truth.boxes
    if classes == 1:
        return np.nan
    rows = rng.permutation(len(boxes))[: round(SWAPPED_SHARE * len(boxes))]
    labels = boxes.label.copy()
    labels[rows] = (labels[rows] + rng.integers(1, classes, len(rows))) % classes
    given = findings.given.replace(boxes=boxes.replace(label=labels))
    sitting = Sitting(Assessor(replace(findings, given=given)), truth)
    sitting.answer(2 * len(rows))
    decisions = sitting.speaker.decisions
    swapped = NamedBox.all_of(given.boxes[rows], truth.class_names)
    names = (truth.images[image].file_name for image in boxes.image[rows])
    asked = [
        n in decisions and b in decisions[n].verdicts for n, b in zip(names, swapped, strict=True)
    ]
    return float(np.mean(asked))


def _outcome(audit: Audit, sitting: Sitting, truth: Annotations) -> Outcome:
    def holds(interval: Interval, value: float) -> bool:
        return interval.low <= round(value, 4) <= interval.high

    assessment = sitting.assessment
    quality, true = audit.quality(assessment, sitting.journal), score(assessment.labels, truth)
    assert quality
    counts = np.bincount(truth.boxes.label, minlength=len(truth.categories))
    return Outcome(
        holds(quality.precision, true.precision),
        holds(quality.recall, true.recall),
        float(np.mean([*map(holds, quality.counts.values(), counts)])),
        quality.precision.margin,
        quality.recall.margin,
    )
