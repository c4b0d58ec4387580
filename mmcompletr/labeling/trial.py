"""A detector against the model of the run that it learned from, on that run's audited regions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..annotations import Annotations, Boxes, Origin
from .assessment import Assessment
from .audit import Audit
from .evidence import region_of

# The detector is many times faster, so it is the one to use unless its F1 is this much lower.
TOLERANCE = 0.03
_JACKKNIFE_GROUPS = 20
_Z_90 = 1.645


@dataclass(frozen=True)
class Scores:
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Outcome:
    """Both models' scores at their thresholds for new photos, and an IoU of 0.5.

    Attributes:
        objects: Those in the regions that nobody had boxed or answered on. Only they count, as
            the run's model has learned the others.
        margin: Half the width of a 90% interval for the difference in F1.
    """

    regions: int
    objects: int
    detector: Scores
    run: Scores
    margin: float

    @property
    def use_detector(self) -> bool:
        return self.detector.f1 >= self.run.f1 - TOLERANCE

    @property
    def is_clear(self) -> bool:
        return abs(self.detector.f1 - self.run.f1 + TOLERANCE) > self.margin


@dataclass(frozen=True, eq=False)
class Trial:
    """``blind`` is the run as it would be without the audit's reports."""

    blind: Assessment
    audit: Audit

    @classmethod
    def of(cls, assessment: Assessment, most_objects: float) -> Trial | None:
        """On the regions that were dealt first. A detector must do without them, hence a limit."""
        evidence = assessment.evidence
        blind, audit = assessment.after(evidence.without_reports()), Audit.of(evidence)
        places = region_of(audit.objects, audit.regions)
        counts = np.bincount(places + 1, minlength=len(audit.regions) + 1)[1:]
        order = np.argsort(audit.turns[audit.reported], kind='stable')
        rows = np.flatnonzero(audit.reported)[order[counts[order].cumsum() <= most_objects]]
        trial = cls(blind, _on(audit, rows))
        objects = trial._open(audit.objects[region_of(audit.objects, trial.audit.regions) >= 0])
        if len(rows) < 2 or not len(objects):
            return None
        return cls(blind, replace(trial.audit, objects=objects))

    @property
    def paths(self) -> list[Path]:
        images = self.blind.evidence.given.images
        return [images[image].path or Path() for image in np.unique(self.audit.regions.image)]

    def kept_from(self, labels: Annotations) -> Annotations:
        """In which the regions and their objects are crowds: neither object nor background."""
        positions = {image.file_name: i for i, image in enumerate(labels.images)}
        ours, regions = self.blind.evidence.given.images, self.audit.regions
        images = np.array([positions.get(ours[image].file_name, -1) for image in regions.image])
        regions = Boxes.of(regions.xywh, image=images, origin=Origin.COMPLETED, crowd=True)
        regions, boxes = regions[images >= 0], labels.boxes
        boxes = boxes.replace(crowd=boxes.crowd | (region_of(boxes, regions) >= 0))
        return labels.replace(boxes=Boxes.concatenate([boxes, regions]))

    def outcome(self, accepted: Boxes, class_names: Sequence[str]) -> Outcome:
        """Of a detector, from the boxes that it ``accepted`` on :attr:`paths`."""
        known = {name: label for label, name in enumerate(self.blind.labels.class_names)}
        accepted = accepted.replace(
            image=np.unique(self.audit.regions.image)[accepted.image],
            label=np.array([known.get(name, -1) for name in class_names])[accepted.label],
        )
        own = self._open(self.blind.detections)
        rivals = self._open(accepted), own[self.blind.thresholds.on_new_photos().accepts(own)]

        def scores(audit: Audit) -> list[Scores]:
            return [Scores(*map(float, audit.score(boxes))) for boxes in rivals]

        rows = np.flatnonzero(self.audit.reported)
        groups = np.arange(len(rows)) % _JACKKNIFE_GROUPS
        without = (scores(_on(self.audit, rows[groups != group])) for group in set(groups))
        gaps = [detector.f1 - run.f1 for detector, run in without]
        margin = float(_Z_90 * np.sqrt((len(gaps) - 1) * np.var(gaps)))
        detector, run = scores(self.audit)
        return Outcome(len(rows), len(self.audit.objects), detector, run, margin)

    def _open(self, boxes: Boxes) -> Boxes:
        """Those on the audited photos that people had said nothing of."""
        boxes = boxes[(boxes.label >= 0) & np.isin(boxes.image, self.audit.regions.image)]
        return boxes[self.blind.evidence.may_add(boxes)]


def _on(audit: Audit, rows: np.ndarray) -> Audit:
    return replace(audit, reported=np.isin(np.arange(len(audit.planned)), rows))
