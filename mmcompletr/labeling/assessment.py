"""A model's findings in the light of what people have said: the only way from both to labels."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..annotations import Annotations, Boxes
from ..annotations.geometry import iou
from ..evaluation.scores import average_precision
from .events import Event, Threshold
from .evidence import Evidence
from .findings import Findings
from .identity import NO_CLASS
from .merging import is_new, same_object
from .result import Completion
from .scorer import NO_OBJECT, Lesson, Probabilities, Scorer, as_inputs, is_answer
from .sheets import Json, found_rows, peoples_rows
from .thresholds import Thresholds

# With this many boxes settled, the thresholds rest on people and need no further caution.
ENOUGH_ANSWERS = 20
# A box that overlaps a detection by more than this was accepted as it was offered.
_AS_OFFERED_IOU = 0.98


@dataclass(frozen=True, eq=False)
class Assessment:
    """It never changes. :meth:`after` gives its successor, and looks only at photos that differ.

    Each array has a row for each of the findings' detections.

    Attributes:
        inputs: The detections as the scorer takes them.
        unsettled: Whether it may be an object that lacks a box.
        lessons: Its :class:`Lesson`, and ``truth`` the class that this teaches.
    """

    findings: Findings
    evidence: Evidence
    inputs: Boxes
    unsettled: np.ndarray
    lessons: np.ndarray
    truth: np.ndarray

    @classmethod
    def of(cls, findings: Findings, events: Iterable[Event] = ()) -> Assessment:
        """``events`` are those in force."""
        events = list(events)
        findings = findings.in_use(events)
        return cls.under(findings, Evidence(findings.given, events))

    @classmethod
    def under(cls, findings: Findings, evidence: Evidence) -> Assessment:
        """``evidence`` is on the findings' own photos."""
        labels = evidence.classes.labels_of(findings.class_ids)
        inputs = as_inputs(findings.detections, findings.thresholds, labels)
        blank = (np.zeros(len(inputs), dtype) for dtype in (bool, np.uint8, np.intp))
        start = cls(findings, evidence, inputs, *blank)
        return start._settling(evidence, np.arange(len(findings.given.images)))

    def after(self, evidence: Evidence) -> Assessment:
        if evidence is self.evidence:
            return self
        if not self.suits(evidence):
            return self.under(self.findings, evidence)
        return self._settling(evidence, evidence.changed_since(self.evidence))

    def suits(self, evidence: Evidence) -> bool:
        """Whether its photos and labels mean the same there."""
        ours, ids = self.evidence, self.findings.class_ids
        alike = np.array_equal(ours.classes.labels_of(ids), evidence.classes.labels_of(ids))
        return alike and evidence.given is ours.given and evidence.classes.extend(ours.classes)

    @cached_property
    def answers(self) -> int:
        """How many detections people have settled."""
        return int(is_answer(self.lessons).sum()) if self.findings.learns else 0

    @cached_property
    def scorer(self) -> Scorer | None:
        """None until there is an answer. The model's own scores then stand."""
        num_classes = len(self.evidence.class_ids)
        if not self.answers:
            return None
        return Scorer.fit(self.inputs, self.lessons, self.truth, num_classes)

    @cached_property
    def probabilities(self) -> Probabilities:
        if self.scorer:
            return self.scorer(self.inputs)
        return Probabilities.of_model(self.inputs, self.findings.thresholds)

    @cached_property
    def detections(self) -> Boxes:
        """With the classes and scores that they now have, and without their features."""
        bare = self.inputs.bare
        return self.probabilities.applied_to(bare).bare if self.scorer else bare

    @cached_property
    def cut(self) -> float:
        """The probability from which a box is worth adding."""
        return self.probabilities.best_cut(self.unsettled, len(self.evidence.standing))

    @cached_property
    def thresholds(self) -> Thresholds:
        return self.thresholds_under(self.evidence)

    @cached_property
    def accepted(self) -> np.ndarray:
        if not self.thresholds.values:  # every class was removed
            return self.unsettled
        return self.unsettled & self.thresholds.accepts(self.detections)

    @cached_property
    def labels(self) -> Annotations:
        """The boxes that stand and, once there is a model, the accepted detections."""
        labels = self.evidence.labels
        added = self.detections[self.accepted & self.findings.trained]
        return labels.replace(boxes=Boxes.concatenate([labels.boxes, added]))

    @property
    def agreement(self) -> float:
        """The model's AP50 against the boxes that stand, wherever people have settled the truth."""
        labels, judged = self.evidence.labels, ~self.unsettled & (self.inputs.label != NO_CLASS)
        return average_precision(labels.replace(boxes=self.detections[judged]), labels, 0.5)

    @property
    def completion(self) -> Completion:
        findings = self.findings
        # Held-out scores were measured at the model's own thresholds, and say nothing of others.
        as_measured = findings.fixed is None and not (self.scorer or self.chosen)
        return Completion(
            self.evidence.labels,
            self.thresholds.candidates(self.detections[self.unsettled & findings.trained]),
            self.thresholds,
            findings.held_out_scores if as_measured else None,
            findings.cache,
            answers=self.answers,
        )

    @cached_property
    def chosen(self) -> dict[int, tuple[Threshold, float]]:
        """By label, the threshold that someone has set for this model, and where it now lies."""
        return self._chosen_under(self.evidence)

    def sheet(self, evidence: Evidence, image: int, detections: Boxes | None = None) -> Json:
        """All that a page shows of a photo, under later ``evidence`` that this :meth:`suits`.

        Args:
            detections: From :meth:`Findings.prepared`, if they are newer than the findings'.
        """
        photo, here = evidence.given.images[image], evidence.within([image])
        found = self.detections[self._rows[image]]
        if detections is not None:
            labels = evidence.classes.labels_of(self.findings.class_ids)
            inputs = as_inputs(detections, self.findings.thresholds, labels)
            found = self.scorer(inputs).applied_to(inputs) if self.scorer else inputs
            found = found.replace(image=np.full(len(found), image))
        thresholds, found = self.thresholds_under(evidence), found[found.label != NO_CLASS]
        ids = evidence.class_ids
        rows = found_rows(found, thresholds.accepts(found), ids)
        peoples = Boxes.concatenate([here.standing, here.deleted] if ids else [])
        offered = {row['id']: row for row in rows}
        closed = np.flatnonzero(here.complete_classes[image])
        complete = evidence.declared(image)[None]
        return dict(
            name=photo.file_name,
            digest=photo.digest,
            size=photo.size,
            complete=complete,
            complete_classes=[] if complete else [evidence.class_ids[label] for label in closed],
            searched=detections is not None or photo.file_name not in self.findings.unsearched,
            boxes=[
                *peoples_rows(peoples, evidence.verdicts(image), offered, ids),
                *(row for row, shown in zip(rows, _open(found, here), strict=True) if shown),
            ],
        )

    @cached_property
    def _rows(self) -> dict[int, np.ndarray]:
        return self.inputs.rows_by_image()

    def _settling(self, evidence: Evidence, images: np.ndarray) -> Assessment:
        """Under ``evidence``, which differs from its own only on these images."""
        rows = np.flatnonzero(np.isin(self.inputs.image, images) & (self.inputs.label != NO_CLASS))
        found, here = self.inputs.bare[rows], evidence.within(images)
        unsettled, lessons, truth = self.unsettled.copy(), self.lessons.copy(), self.truth.copy()
        unsettled[rows] = _open(found, here)
        # An audit can judge only a scorer that has not seen its reports.
        if tests := [report for report in evidence.reports if not report.teaches]:
            here = evidence.without(tests).within(images)
        given = evidence.given.boxes[np.isin(evidence.given.boxes.image, images)]
        lessons[rows], truth[rows] = _lessons(found, here, given)
        successor = Assessment(self.findings, evidence, self.inputs, unsettled, lessons, truth)
        vars(successor)['_rows'] = self._rows
        return successor

    def _chosen_under(self, evidence: Evidence) -> dict[int, tuple[Threshold, float]]:
        latest = {
            evidence.classes.label(event.class_id): event for event in evidence.all(Threshold)
        }
        chosen = {}
        for label, event in latest.items():
            score = self.findings.placed.get(event.id, event.score)
            if (
                score is not None
                and event.adds is not None
                and event.id not in self.findings.placed
            ):
                found = self.detections.score[self.unsettled & (self.detections.label == label)]
                score = _adding(event.adds, found, score)
            if score is not None and label != NO_CLASS:
                chosen[label] = event, score
        return chosen

    def thresholds_under(self, evidence: Evidence) -> Thresholds:
        findings, num_classes = self.findings, len(evidence.class_ids)
        own, chosen = findings.thresholds, self._chosen_under(evidence)
        if findings.fixed is not None:
            usual = Thresholds.fixed(
                findings.fixed, num_classes, own.calibrated or bool(self.scorer)
            )
        elif self.scorer:
            cautious = own.cautious and self.answers < ENOUGH_ANSWERS
            values = (self.cut,) * num_classes
            usual = Thresholds(
                values, 'answered', own.held_out, own.recovered, cautious=cautious, calibrated=True
            )
        else:
            usual = own.for_classes(evidence.classes.labels_of(findings.class_ids), num_classes)
        return usual.overruled([chosen[i][1] if i in chosen else None for i in range(num_classes)])


def best_matches(objects: Boxes, found: Boxes) -> np.ndarray:
    """For each single object, the row of the detection that fits it best, or else -1."""
    rows, others = same_object(objects, found)
    order = np.argsort(-iou(objects.xyxy[rows], found.xyxy[others]), kind='stable')
    rows, best = np.unique(rows[order], return_index=True)
    matches = np.full(len(objects), -1)
    matches[rows] = others[order[best]]
    return np.where(objects.crowd, -1, matches)


def _open(found: Boxes, evidence: Evidence) -> np.ndarray:
    return evidence.may_add(found) & ~np.isin(found.id, evidence.judged_ids)


def _lessons(found: Boxes, evidence: Evidence, given: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """People also declare an image complete only to have it left alone, so that teaches nothing."""
    objects = Boxes.concatenate([evidence.corrected, evidence.standing])
    closed, truth = evidence.rules_out(found), np.full(len(found), NO_OBJECT)
    lessons = np.where(closed & is_new(found, objects), Lesson.ASKED, Lesson.NONE)

    rows, first = np.unique(best_matches(objects, found), return_index=True)
    rows, objects = rows[rows >= 0], objects[first[rows >= 0]]
    offered = closed[rows] | (iou(found.xyxy[rows], objects.xyxy) > _AS_OFFERED_IOU)
    offered |= found.id[rows] == objects.id  # an outline may have tightened what was shown
    had_box = ~is_new(found[rows], given)
    lessons[rows] = np.select([had_box, offered], [Lesson.GIVEN, Lesson.ASKED], Lesson.DRAWN)
    truth[rows] = objects.label
    return lessons, truth


def _adding(count: int, scores: np.ndarray, score: float) -> float:
    """A review's decisions change the scores, so its threshold keeps the number of boxes."""
    if np.sum(scores >= score) == count:
        return score
    falling = np.r_[1, -np.sort(-scores), 0]
    return float(falling[min(count, len(scores)) :][:2].mean())
