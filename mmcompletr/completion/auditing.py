"""Holding an assessment against the regions that a journal reports on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..annotations import Annotations, Boxes
from .assessment import Assessment, decided_images
from .audit import Quality, Tally, measure, shuffled_regions
from .evidence import region_of
from .merging import is_new
from .review import apply_decisions
from .review.answers import latest_reports, regions_of
from .review.decisions import NamedBox, as_boxes
from .review.journal import AuditPlan, Journal, RegionReport

# Each region is judged by a rescoring that learned from all but its own of so many groups.
_FOLDS = 5
# An object's sighting may lie this share of its side outside the object's region.
_FRINGE = 0.25


@dataclass(frozen=True)
class Region:
    """A part of an image. Its ``bbox`` is left, top, width and height, in pixels as displayed."""

    file_name: str
    bbox: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Audit:
    """All ``regions`` in the order in which they are to be labelled, and the ``reports`` so far."""

    plan: AuditPlan
    regions: list[Region]
    reports: list[RegionReport]

    @classmethod
    def under_way(cls, journal: Journal, labels: Annotations) -> Audit | None:
        """None also if images came or went since, as its regions are no sample of these."""
        plans = [(i, e) for i, e in enumerate(journal.entries) if isinstance(e, AuditPlan)]
        if not plans or plans[-1][1].grids.keys() != {image.file_name for image in labels.images}:
            return None
        start, plan = plans[-1]
        shuffled = shuffled_regions(labels, plan.grids, plan.seed)
        regions = [
            Region(labels.images[image].file_name, tuple(xywh))
            for image, xywh in zip(shuffled.image, shuffled.xywh.tolist(), strict=True)
        ]
        return cls(plan, regions, latest_reports(journal, start))

    def pending(self) -> list[Region]:
        reported = {Region(report.file_name, report.xywh) for report in self.reports}
        return [region for region in self.regions if region not in reported]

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
        present, untouched = (b[~b.crowd] for b in (labels.boxes, self._untouched(assessment)))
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
        return measure(sample, known, elsewhere, len(self.regions), labels.class_names)

    def _untouched(self, assessment: Assessment) -> Boxes:
        """The labels as today's rescoring makes them of what was decided before the audit.

        In an audited region, that rescoring is one that has learned nothing there.
        """
        assessor, labels = assessment.assessor, assessment.evidence.labels
        given = assessor.findings.given.replace(categories=labels.categories)
        before = apply_decisions(given, self.plan.decisions)
        unsettled, seen = assessor.unsettled(before), assessor.seen.boxes
        score, label = assessment.boxes.score.copy(), assessment.boxes.label.copy()
        if assessment.rescoring:
            audited, lessons = regions_of(self.reports, labels), assessment.lessons
            judged = region_of(seen, audited, -_FRINGE)
            for fold in range(min(_FOLDS, len(audited))):
                rows = np.flatnonzero((judged >= 0) & (judged % _FOLDS == fold))
                blind = lessons.select(~(np.isin(lessons.rows, rows) & unsettled[lessons.rows]))
                rescoring = assessor.learner.fit(blind, len(labels.categories))
                chances = rescoring(assessor.learner.clues[rows])
                score[rows], label[rows] = chances.right, chances.label
        found = seen.replace(score=score, label=label)
        added = found[unsettled & assessment.thresholds.accepts(found)]
        # A class that has since been withdrawn has no column to be counted in.
        standing = before.labels.boxes[before.labels.boxes.label < len(labels.categories)]
        return Boxes.concatenate([standing, added])
