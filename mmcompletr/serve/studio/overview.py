"""What the page says of the whole run: its counts, its quality, and what to do next."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ...annotations import Boxes, InputError
from ...annotations.problems import counted
from ...formats.images import measure_image
from ...labeling.advice import FEW_BOXES, Step
from ...labeling.assessment import Assessment
from ...labeling.events import Event, PhotoEvent
from ...labeling.identity import NO_CLASS
from ...labeling.quality import Quality

# Training starts by itself from so many boxes, on so many photos or else on all.
BOXES_TO_TRAIN, PHOTOS_TO_TRAIN = 60, 5
# An edit is worth a word if it changes so many boxes elsewhere, and this share of the added ones.
_MANY_BOXES, _MANY_SHARE = 10, 0.02


@dataclass(frozen=True, eq=False)
class Overview:
    """As of the last fit, which a page never waits for. Only a trained run has ``advice``."""

    now: Assessment
    quality: Quality | None
    advice: Step | None

    @cached_property
    def counts(self) -> dict[str, dict[str, int]]:
        """By class id."""
        ids = self.now.evidence.class_ids
        people, added = (
            np.bincount(boxes.label, minlength=len(ids)).tolist()
            for boxes in (self.now.evidence.standing, self._added)
        )
        return {id: dict(people=people[i], added=added[i]) for i, id in enumerate(ids)}

    @property
    def unsearched(self) -> int:
        """How many photos a trained model can still search."""
        return sum(problem is None for problem in self._problems_of_unsearched)

    @property
    def notes(self) -> list[str]:
        notes = list(self.now.findings.given.notes)
        if unread := [*filter(None, self._problems_of_unsearched)]:
            notes.append(f'Left out {counted(len(unread), "unreadable photo")}: {unread[0]}.')
        return notes

    @cached_property
    def lacking(self) -> list[str]:
        """Until training starts by itself."""
        boxes, images = self.now.evidence.standing, self.now.evidence.given.images
        photos = min(PHOTOS_TO_TRAIN, len(images)) - len(np.unique(boxes.image))
        wanted = (BOXES_TO_TRAIN - len(boxes), 'box'), (photos, 'photo')
        return [counted(number, f'more {noun}') for number, noun in wanted if number > 0]

    def next_step(self, training: bool, can_train: bool) -> Step:
        if not self.advice:
            return self._before_training(training)
        if can_train and not training and self._unlearned:
            return Step(f'The model has not learned {", ".join(self._unlearned)} yet.', 'train')
        if self.now.thresholds.cautious and not self.quality:
            why = 'The model cannot tell that its boxes are good, so it added only the surest.'
            return Step(f'{why} Answer questions, and draw what it missed.', 'questions')
        return self.advice

    def shift_since(self, earlier: Overview, said: list[Event]) -> str | None:
        """What the events ``said`` since have done to the photos that they are not on."""
        evidence = self.now.evidence
        if earlier.now.findings is not self.now.findings:
            return None
        edited = [evidence.photos.find(e.photo) for e in said if isinstance(e, PhotoEvent)]
        elsewhere = ~np.isin(self.now.detections.image, [i for i in edited if i is not None])
        # Boxes that leave or return with their class are nothing that the model has learned.
        elsewhere &= (self.now.inputs.label != NO_CLASS) & (earlier.now.inputs.label != NO_CLASS)
        before, after = (each.now.accepted[elsewhere] for each in (earlier, self))
        came, went = np.count_nonzero(after & ~before), np.count_nonzero(before & ~after)
        if not self.now.findings.trained or came + went < max(
            _MANY_BOXES, _MANY_SHARE * after.sum()
        ):
            return None
        return (
            f'The model has learned from that: on other photos, it added {counted(came, "box")} '
            f'and took away {went:,}. Undo reverses this too.'
        )

    @cached_property
    def _problems_of_unsearched(self) -> list[str | None]:
        findings = self.now.findings
        images = findings.given.images if findings.trained else ()
        return [_problem_of(i.path, i.digest) for i in images if i.file_name in findings.unsearched]

    @cached_property
    def _added(self) -> Boxes:
        return self.now.detections[self.now.accepted & self.now.findings.trained]

    @cached_property
    def _unlearned(self) -> list[str]:
        """The classes that have enough boxes to learn from, and that the model does not know."""
        classes = self.now.evidence.classes
        known = set(classes.labels_of(self.now.findings.class_ids).tolist())
        return [
            classes.categories[label].name
            for label, id in enumerate(classes.ids)
            if label not in known and self.counts[id]['people'] >= FEW_BOXES
        ]

    def _before_training(self, training: bool) -> Step:
        labels = self.now.evidence.labels
        if not len(labels.boxes):
            return Step(
                'Drag a box around an object, and name its class. Similar ones are suggested.'
            )
        if all(image.complete for image in labels.images):
            return Step('Every photo is marked as complete.', 'export')
        if training:
            return Step(
                'Go on while the model trains. It will then search every photo.', 'questions'
            )
        if not self.lacking:
            return Step('Train a model on your boxes, to search every photo.', 'train')
        return Step(
            'Accept the right suggestions, delete wrong ones, and draw what is missed. '
            f'Training starts after {" and ".join(self.lacking)}.'
        )


@cache
def _problem_of(path: Path, digest: str | None) -> str | None:
    try:
        measure_image(path)
    except InputError as error:
        return str(error).rstrip('.')
    return None
