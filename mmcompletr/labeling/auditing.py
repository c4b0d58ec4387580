"""Holding an assessment against the regions that a journal reports on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..annotations import Annotations, Boxes
from .assessment import Assessment, decided_images
from .clues import Chances
from .evidence import region_of
from .merging import is_new
from .quality import Quality
from .regions import Region, shuffled_regions
from .review import apply_decisions
from .review.answers import latest_reports, regions_of
from .review.decisions import NamedBox, as_boxes
from .review.journal import AuditPlan, Journal, RegionReport
from .tallies import Tally, measure

# Each region is judged by a rescoring that learned from all but its own of so many groups.
_FOLDS = 5
# An object's sighting may lie this share of its side outside the object's region.
_FRINGE = 0.25
# Where the model sees anything at all, there are more objects than it believes.
_LEAST_CHANCE = 0.02


def plan_audit(assessment: Assessment, seed: int) -> AuditPlan:
    evidence, chances = assessment.evidence, assessment.chances.real
    standing = evidence.labels.boxes[~evidence.labels.boxes.crowd]
    found = assessment.boxes.replace(score=chances.clip(_LEAST_CHANCE))[assessment.unsettled]
    likely = Boxes.concatenate([standing.replace(score=np.ones(len(standing))), found])
    return AuditPlan(shuffled_regions(assessment.labels, likely, seed), evidence.decisions)


@dataclass(frozen=True, eq=False)
class Audit:
    """A plan, and the latest report on each of its regions that has one."""

    plan: AuditPlan
    reports: list[RegionReport]

    @classmethod
    def under_way(cls, journal: Journal, labels: Annotations) -> Audit | None:
        """None also if images came or went since, as its regions are no sample of these."""
        plans = [(i, e) for i, e in enumerate(journal.entries) if isinstance(e, AuditPlan)]
        names = {image.file_name for image in labels.images}
        if not plans or {region.file_name for region in plans[-1][1].regions} != names:
            return None
        start, plan = plans[-1]
        return cls(plan, latest_reports(journal, start))

    def pending(self) -> list[Region]:
        reported = {Region(report.file_name, report.xywh) for report in self.reports}
        return [region for region in self.plan.regions if region not in reported]

    def brought_in_by(self, region: Region) -> list[NamedBox]:
        reports = (r for r in self.reports if Region(r.file_name, r.xywh) == region)
        return [box for report in reports for box in report.new]

    def objects(self, labels: Annotations) -> Boxes:
        """Those reported, less any in a crowd."""
        named = ((report.file_name, box) for report in self.reports for box in report.objects)
        objects = as_boxes(labels, named)
        return objects[is_new(objects, labels.boxes[labels.boxes.crowd])]

    def quality(self, assessment: Assessment) -> Quality | None:
        if not self.reports:
            return None
        labels = assessment.labels
        audited, objects = regions_of(self.reports, labels), self.objects(labels)
        untouched, passed_over = self._untouched(assessment, audited)
        present, untouched = (boxes[~boxes.crowd] for boxes in (labels.boxes, untouched))
        shape = len(audited), len(labels.categories)
        sample, known = (
            Tally.of(boxes, region_of(boxes, audited), objects, region_of(objects, audited), shape)
            for boxes in (untouched, present)
        )

        # The two sets of labels differ only on decided images, so only those need matching.
        decided = decided_images(assessment.evidence)
        before, after = untouched[decided[untouched.image]], present[decided[present.image]]
        outside = [np.where(region_of(boxes, audited) < 0, 0, -1) for boxes in (before, after)]
        changed = Tally.of(before, outside[0], after, outside[1], (1, shape[1]))
        alike = np.bincount(present.label[~decided[present.image]], minlength=shape[1])
        elsewhere = Tally(*(table + alike for table in changed))
        suspected, all_regions = _shares(passed_over, audited), len(self.plan.regions)
        return measure(sample, known, elsewhere, suspected, all_regions, labels.class_names)

    def _untouched(self, assessment: Assessment, audited: Boxes) -> tuple[Boxes, Boxes]:
        """The labels as today's rescoring makes them of what was decided before the audit.

        Second come the candidates that it passes over, each scored with its chance.
        """
        assessor, categories = assessment.assessor, assessment.evidence.labels.categories
        given = assessor.findings.given.replace(categories=categories)
        before = apply_decisions(given, self.plan.decisions)
        unsettled, seen = assessor.unsettled(before), assessor.seen.bare
        by_chance = _blind_chances(assessment, audited, unsettled).applied_to(seen)
        found = by_chance if assessment.rescoring else seen
        accepted = assessment.thresholds.accepts(found)
        added, passed_over = found[unsettled & accepted], by_chance[unsettled & ~accepted]
        # A class that has since been withdrawn has no column to be counted in.
        standing = before.labels.boxes[before.labels.boxes.label < len(categories)]
        return Boxes.concatenate([standing, added]), passed_over


def _blind_chances(assessment: Assessment, audited: Boxes, unsettled: np.ndarray) -> Chances:
    """Where people have since settled an ``unsettled`` sighting, by a rescoring that was not told.

    That goes for later answers as for audited regions. Otherwise the other regions would have fewer
    errors than the sample, and what the answers mended would not be counted in full.
    """
    if not assessment.rescoring:
        return assessment.chances
    learner, lessons = assessment.assessor.learner, assessment.lessons
    chances = Chances(*(column.copy() for column in assessment.chances))
    groups = region_of(learner.clues.seen.bare, audited, -_FRINGE)
    answered = lessons.rows[unsettled[lessons.rows] & (groups[lessons.rows] < 0)]
    groups[answered] = answered
    folds = np.where(groups < 0, -1, groups % _FOLDS)
    for fold in np.unique(folds[folds >= 0]):
        rows = np.flatnonzero(folds == fold)
        others = lessons.select(~(np.isin(lessons.rows, rows) & unsettled[lessons.rows]))
        blind = learner.fit(others, len(assessment.evidence.labels.categories))
        for column, values in zip(chances, blind(learner.clues[rows]), strict=True):
            column[rows] = values
    return chances


def _shares(boxes: Boxes, regions: Boxes) -> np.ndarray:
    """Of the sum of the scores, the share in each region."""
    sums = np.bincount(region_of(boxes, regions) + 1, boxes.score, minlength=len(regions) + 1)
    return sums[1:] / max(sums.sum(), 1e-9)
