"""A model's findings in the light of what people have said."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..annotations import Annotations, Boxes
from ..annotations.geometry import iou
from ..evaluation.scores import average_precision
from .clues import Chances, Clues
from .findings import Findings
from .learner import Learner
from .lessons import NO_OBJECT, Lessons, Source
from .merging import is_new, same_object
from .rescoring import Rescoring, best_cut
from .result import Completion
from .review import Reviewed, apply_decisions
from .thresholds import Thresholds

# With this many boxes settled, the thresholds rest on people and need no further caution.
ENOUGH_ANSWERS = 20
# Lessons of which there can be any number are cut to these many, to keep answers quick.
_MOST_GIVEN, _MOST_BACKGROUND = 1000, 3000
# A box that overlaps a sighting by more than this was accepted as it was offered.
_AS_OFFERED_IOU = 0.98


class Assessor:
    """Keeps what no answer changes, so that an answer costs work only on the decided images."""

    def __init__(self, findings: Findings) -> None:
        self.findings, self.seen = findings, findings.seen

    @cached_property
    def learner(self) -> Learner:
        return Learner(Clues.of(self.seen, self.findings.thresholds))

    @cached_property
    def sightings_of_given(self) -> np.ndarray:
        return sightings_of(self.findings.given.boxes, self.seen.bare)

    def assess(self, evidence: Reviewed, *, rescore: bool = True) -> Assessment:
        lessons = self._lessons(evidence) if rescore else Lessons.none()
        num_classes = len(evidence.labels.categories)
        rescoring = self.learner.fit(lessons, num_classes) if lessons.answers else None
        return Assessment(self, evidence, self.unsettled(evidence), lessons, rescoring)

    def unsettled(self, evidence: Reviewed) -> np.ndarray:
        """Which sightings may be objects that lack a box."""
        unsettled, rows = self._unsettled_at_first.copy(), self._decided_rows(evidence)
        unsettled[rows] = evidence.may_add(self.seen.bare[rows])
        return unsettled

    @cached_property
    def _unsettled_at_first(self) -> np.ndarray:
        return apply_decisions(self.findings.given, {}).may_add(self.seen.bare)

    def _decided_rows(self, evidence: Reviewed) -> np.ndarray:
        return np.flatnonzero(decided_images(evidence)[self.seen.image])

    def _lessons(self, evidence: Reviewed) -> Lessons:
        rows = self._decided_rows(evidence)
        if not len(rows):
            return Lessons.none()
        seen, standing = self.seen.bare[rows], evidence.labels.boxes
        objects = Boxes.concatenate([evidence.corrected, standing])
        # People also declare an image complete only to have it left alone, so that teaches nothing.
        judged = replace(evidence, complete_classes=np.zeros_like(evidence.complete_classes))
        closed, had_box = ~judged.allows(seen), ~is_new(seen, self.findings.given.boxes)

        found, first = np.unique(sightings_of(objects, seen), return_index=True)
        found, objects_found = found[found >= 0], objects[first[found >= 0]]
        offered = closed[found] | (iou(seen.xyxy[found], objects_found.xyxy) > _AS_OFFERED_IOU)
        source = np.select([had_box[found], offered], [Source.GIVEN, Source.ASKED], Source.DRAWN)

        background = np.flatnonzero(closed & is_new(seen, objects))
        background = background[np.argsort(-seen.score[background])[:_MOST_BACKGROUND]]

        given, given_rows = self.findings.given.boxes, self.sightings_of_given
        others = np.flatnonzero((given_rows >= 0) & ~decided_images(evidence)[given.image])
        return Lessons.concatenate(
            Lessons.of(rows[found], objects_found.label, source),
            Lessons.of(rows[background], NO_OBJECT, Source.ASKED),
            Lessons.of(given_rows[others], given.label[others], Source.GIVEN),
        ).with_at_most(_MOST_GIVEN, Source.GIVEN)


@dataclass(frozen=True, eq=False)
class Assessment:
    """Each array has a row for each sighting.

    Attributes:
        unsettled: Whether it may be an object that lacks a box.
        rescoring: None until someone has settled a sighting. The model's own scores then stand.
    """

    assessor: Assessor
    evidence: Reviewed
    unsettled: np.ndarray
    lessons: Lessons
    rescoring: Rescoring | None

    @cached_property
    def chances(self) -> Chances:
        clues = self.assessor.learner.clues
        return self.rescoring(clues) if self.rescoring else clues.chances

    @cached_property
    def boxes(self) -> Boxes:
        """With the classes and scores that they now have."""
        boxes = self.assessor.seen.bare
        return self.chances.applied_to(boxes) if self.rescoring else boxes

    @cached_property
    def cut(self) -> float:
        """The chance from which a box is worth adding."""
        right, real = self.chances.right[self.unsettled], self.chances.real[self.unsettled]
        return best_cut(right, real.sum(), len(self.evidence.labels.boxes))

    @cached_property
    def thresholds(self) -> Thresholds:
        chosen, names = self.assessor.findings.chosen, self.evidence.labels.class_names
        return self._usual_thresholds.overruled([chosen.get(name) for name in names])

    @property
    def _usual_thresholds(self) -> Thresholds:
        findings, num_classes = self.assessor.findings, len(self.evidence.labels.categories)
        own = findings.thresholds
        if findings.fixed is not None:
            return Thresholds.fixed(findings.fixed, num_classes)
        if self.rescoring:
            cautious = own.cautious and self.lessons.answers < ENOUGH_ANSWERS
            values = (self.cut,) * num_classes
            return Thresholds(values, 'answered', own.held_out, own.recovered, cautious=cautious)
        unknown = (1.0,) * (num_classes - len(own.values))
        unlabelled = own.unlabelled and own.unlabelled + unknown
        return replace(own, values=own.values + unknown, unlabelled=unlabelled)

    @cached_property
    def accepted(self) -> np.ndarray:
        return self.unsettled & self.thresholds.accepts(self.boxes)

    @property
    def labels(self) -> Annotations:
        """The boxes that stand, and the accepted ones."""
        labels = self.evidence.labels
        return labels.replace(boxes=Boxes.concatenate([labels.boxes, self.boxes[self.accepted]]))

    @property
    def agreement(self) -> float:
        """The model's AP50 against the boxes that stand, wherever people have settled the truth."""
        labels = self.evidence.labels
        return average_precision(labels.replace(boxes=self.boxes[~self.unsettled]), labels, 0.5)

    @property
    def completion(self) -> Completion:
        findings = self.assessor.findings
        # Held-out scores were measured at the model's own thresholds, and say nothing of others.
        as_measured = findings.fixed is None and not (self.rescoring or findings.chosen)
        return Completion(
            self.evidence.labels,
            self.thresholds.candidates(self.boxes[self.unsettled]),
            self.thresholds,
            findings.held_out_scores if as_measured else None,
            findings.cache,
            answers=self.lessons.answers,
        )


def decided_images(evidence: Reviewed) -> np.ndarray:
    decided = np.array([image.file_name in evidence.decisions for image in evidence.labels.images])
    decided[evidence.complete_regions.image] = True
    return decided


def sightings_of(objects: Boxes, seen: Boxes) -> np.ndarray:
    """For each single object, the row of the sighting that fits it best, or else -1."""
    rows, sighted = same_object(objects, seen)
    order = np.argsort(-iou(objects.xyxy[rows], seen.xyxy[sighted]), kind='stable')
    rows, best = np.unique(rows[order], return_index=True)
    found = np.full(len(objects), -1)
    found[rows] = sighted[order[best]]
    return np.where(objects.crowd, -1, found)
