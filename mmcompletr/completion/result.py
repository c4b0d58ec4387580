"""Drawn and found boxes, put together."""

from dataclasses import dataclass

import numpy as np

from ..annotations import Annotations, Boxes, Origin
from ..annotations.problems import counted
from .calibration import FALLBACK_SHARE
from .thresholds import Thresholds


@dataclass(frozen=True, eq=False)
class Completion:
    """The outcome of completing a dataset.

    Attributes:
        given: The input, or its annotators' consensus.
        found: Every scored box that repeats none of ``given``.
    """

    given: Annotations
    found: Boxes
    thresholds: Thresholds

    @property
    def accepted(self) -> Boxes:
        return self.found[self.thresholds.accepts(self.found)]

    @property
    def completed(self) -> Annotations:
        """The given boxes and the accepted ones."""
        return self.given.replace(boxes=Boxes.concatenate([self.given.boxes, self.accepted]))

    @property
    def candidates(self) -> Annotations:
        """The given boxes and every scored one."""
        return self.given.replace(boxes=Boxes.concatenate([self.given.boxes, self.found]))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know before trusting the result."""
        notes = list(self.given.notes)
        if self.thresholds.method == 'fallback':
            notes.append(
                'Too few drawn boxes were held out and found again to estimate a threshold. The '
                f'fallback accepts boxes from about {FALLBACK_SHARE:.0%} of the median score of the '
                'drawn ones. Draw 20 or more boxes for an estimate, or give --threshold.'
            )
        boxes = self.given.boxes
        drawn = boxes.label[(boxes.origin != Origin.COMPLETED) & ~boxes.crowd]
        if unseen := np.setdiff1d(np.arange(len(self.given.categories)), drawn).tolist():
            names = ', '.join(self.given.class_names[label] for label in unseen)
            notes.append(f'No box was drawn of {names}, so none could be found: draw a few.')
        if not len(self.accepted):
            notes.append(
                f'Nothing was added: none of {counted(len(self.found), "candidate")} reached its '
                'threshold. Either the labels were complete, or the drawn boxes are too few.'
            )
        return tuple(notes)
