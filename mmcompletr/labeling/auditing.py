"""Holding an assessment against the regions that people have reported on."""

from __future__ import annotations

import numpy as np

from ..annotations import Boxes
from . import events
from .assessment import Assessment
from .audit import Audit, Baseline, Plan
from .estimates import measure
from .evidence import Evidence
from .merging import is_new
from .quality import Quality


def baseline_of(assessment: Assessment) -> Baseline:
    blind = assessment.after(assessment.evidence.without_reports())
    found = blind.detections.replace(score=blind.probabilities.right.clip(max=0.999))
    boxes = Boxes.concatenate([blind.evidence.standing, found[blind.accepted]])
    return Baseline(blind.labels.replace(boxes=boxes), found[blind.unsettled & ~blind.accepted])


def plan_audit(assessment: Assessment, audit: Audit, seed: int) -> events.Plan | None:
    """For the searched photos that the ``audit`` does not cover yet, if there are any."""
    images, unsearched = assessment.findings.given.images, assessment.findings.unsearched
    searched = [i for i, image in enumerate(images) if image.file_name not in unsearched]
    if not len(photos := np.setdiff1d(searched, audit.planned.image).astype(np.intp)):
        return None
    plan = Plan.of(baseline_of(assessment), photos, seed)
    places = zip(plan.regions.image, plan.regions.xywh.tolist(), strict=True)
    return events.Plan(
        regions=tuple((images[image].file_name, xywh) for image, xywh in places),
        digests={images[i].file_name: images[i].digest for i in photos if images[i].digest},
        design=dict(weights=plan.regions.score.tolist(), turns=plan.turns.tolist()),
    )


def audit_of(evidence: Evidence) -> Audit:
    """On each photo the latest plan counts, and on each region the latest report."""
    planned, turns = Boxes.of(), np.empty(0)
    for number, plan in enumerate(evidence.plans):
        found = {
            name: evidence.photos.find(name, plan.digests.get(name)) for name, _ in plan.regions
        }
        images = np.array([-1 if found[n] is None else found[n] for n, _ in plan.regions], np.intp)
        xywh, weights = [bbox for _, bbox in plan.regions], plan.design.get('weights', 1)
        regions = Boxes.of(xywh, image=images, label=number, score=weights)
        order = np.array(plan.design.get('turns') or (np.arange(len(images)) + 0.5) / len(images))
        kept = ~np.isin(planned.image, images)
        planned = Boxes.concatenate([planned[kept], regions[images >= 0]])
        turns = np.r_[turns[kept], order[images >= 0]]
    latest = {(evidence.photos.find(r.photo, r.digest), r.region): r for r in evidence.reports}
    places = list(zip(planned.image.tolist(), map(tuple, planned.xywh.tolist()), strict=True))
    listed = [(p[0], each) for p in places if p in latest for each in latest[p].objects]
    objects = Boxes.of(
        [each.bbox for _, each in listed],
        image=[image for image, _ in listed],
        label=evidence.classes.labels_of(each.class_id for _, each in listed),
    )
    objects = objects[objects.label >= 0]
    objects = objects[is_new(objects, evidence.standing[evidence.standing.crowd])]
    return Audit(planned, turns, np.array([place in latest for place in places], bool), objects)


def quality_of(assessment: Assessment) -> Quality | None:
    """None until there is a report, and while the audit does not cover every photo."""
    if not assessment.evidence.reports:
        return None
    audit, labels = audit_of(assessment.evidence), assessment.labels
    covered = set(audit.planned.image[np.isin(audit.planned.label, audit.regions.label)].tolist())
    if len(covered) < len(labels.images):
        return None
    return measure(audit, baseline_of(assessment), labels)


def is_planned(report: events.Report, evidence: Evidence) -> bool:
    image = evidence.photos.find(report.photo, report.digest)
    return image is not None and any(
        bbox == report.region and evidence.photos.find(name, plan.digests.get(name)) == image
        for plan in evidence.plans
        for name, bbox in plan.regions
    )
