"""Drawn and found boxes, put together."""

from dataclasses import dataclass
from pathlib import Path

from ..annotations import Annotations, Boxes
from .advice import advice
from .thresholds import Thresholds
from .yardstick import Yardstick


@dataclass(frozen=True, eq=False)
class Completion:
    """The outcome of completing a dataset.

    Attributes:
        given: The input, or its annotators' consensus.
        found: Every candidate that repeats none of ``given``.
        yardstick: Present if some images are declared complete.
        cache: The folder of cached features, if one was used.
        trained: Whether the model learned from ``given``, or comes from an earlier run.
    """

    given: Annotations
    found: Boxes
    thresholds: Thresholds
    yardstick: Yardstick | None = None
    cache: Path | None = None
    trained: bool = True

    @property
    def accepted(self) -> Boxes:
        return self.found[self.thresholds.accepts(self.found)]

    @property
    def completed(self) -> Annotations:
        """The given boxes and the accepted ones."""
        return self.given.replace(boxes=Boxes.concatenate([self.given.boxes, self.accepted]))

    @property
    def candidates(self) -> Annotations:
        """The given boxes and every candidate."""
        return self.given.replace(boxes=Boxes.concatenate([self.given.boxes, self.found]))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know before trusting the result."""
        return tuple(dict.fromkeys([*self.given.notes, *advice(self)]))
