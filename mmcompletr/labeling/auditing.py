"""Holding an assessment against the regions that a journal reports on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..annotations import Annotations, Boxes
from . import audit
from .assessment import Assessment
from .audit import Baseline, Plan, Region
from .estimates import measure
from .merging import is_new
from .quality import Quality
from .review import apply_decisions
from .review.answers import for_training, latest_reports
from .review.decisions import NamedBox, as_boxes, positions_by_name
from .review.journal import AuditPlan, Journal, RegionReport


def baseline_of(blind: Assessment) -> Baseline:
    """``blind`` must know nothing of the reports."""
    found, labels = blind.boxes.replace(score=blind.chances.right.clip(max=0.999)), blind.labels
    boxes = Boxes.concatenate([blind.evidence.labels.boxes, found[blind.accepted]])
    return Baseline(labels.replace(boxes=boxes), found[blind.unsettled & ~blind.accepted])


def plan_audit(assessment: Assessment, seed: int) -> AuditPlan:
    images = assessment.labels.images
    plan = Plan.of(baseline_of(assessment), np.arange(len(images)), seed)
    dealt = plan.regions[np.argsort(plan.turns)]
    places = zip(dealt.image, dealt.xywh.tolist(), strict=True)
    regions = [Region(images[image].file_name, tuple(xywh)) for image, xywh in places]
    return AuditPlan(regions, assessment.evidence.decisions, tuple(dealt.score.tolist()))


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

    def quality(self, assessment: Assessment, journal: Journal) -> Quality | None:
        labels, assessor, regions = assessment.labels, assessment.assessor, self.plan.regions
        named = ((report.file_name, box) for report in self.reports for box in report.objects)
        objects, images, pending = (
            as_boxes(labels, named),
            positions_by_name(labels),
            {*self.pending()},
        )
        sample = audit.Audit(
            Boxes.of(
                [region.bbox for region in regions],
                image=[images[region.file_name] for region in regions],
                score=self.plan.weights or 1,
            ),
            np.arange(len(regions)),
            np.array([region not in pending for region in regions]),
            objects[is_new(objects, labels.boxes[labels.boxes.crowd])],
        )
        given = assessor.findings.given.replace(categories=labels.categories)
        decisions = for_training(given, assessment.evidence.decisions, journal)
        blind = assessor.assess(apply_decisions(given, decisions))
        return measure(sample, baseline_of(blind), labels)
