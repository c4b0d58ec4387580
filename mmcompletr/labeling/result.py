"""Drawn and found boxes, put together."""

from dataclasses import dataclass
from pathlib import Path

from ..annotations import Annotations, Boxes
from ..annotations.sizes import PixelSize, Sizes
from ..formats.notebook import ShowsLabels
from . import advice
from .held_out_scores import HeldOutScores
from .quality import Quality
from .thresholds import Thresholds


@dataclass(frozen=True, eq=False)
class Completion(ShowsLabels):
    """The outcome of completing a dataset.

    Attributes:
        given: The input, or its annotators' consensus.
        found: Every candidate that repeats none of ``given``.
        yardstick: Scores on complete images that were hidden from training, if there are any.
        cache: The folder of cached features, if one was used.
        trained: Whether the model learned from ``given``, or comes from an earlier run.
        quality: Present after an audit of these images.
        answers: From how many boxes that people settled the others were rescored.
        next_step: What would help most, once anyone has answered or audited.
    """

    given: Annotations
    found: Boxes
    thresholds: Thresholds
    yardstick: HeldOutScores | None = None
    cache: Path | None = None
    trained: bool = True
    quality: Quality | None = None
    answers: int = 0
    next_step: str | None = None
    pixel_size: PixelSize | None = None

    @property
    def accepted(self) -> Boxes:
        return self.found[self.thresholds.accepts(self.found)]

    @property
    def completed(self) -> Annotations:
        """The given boxes and the accepted ones."""
        return self.given.replace(boxes=Boxes.concatenate([self.given.boxes, self.accepted]))

    @property
    def sizes(self) -> Sizes:
        """Of the boxes of :attr:`completed`."""
        return Sizes.of(self.completed.boxes, self.pixel_size)

    @property
    def _shown(self) -> Annotations:
        return self.completed

    @property
    def candidates(self) -> Annotations:
        """The given boxes and every candidate."""
        return self.given.replace(boxes=Boxes.concatenate([self.given.boxes, self.found]))

    @property
    def warning(self) -> str | None:
        """Present if the run cannot tell that its boxes are good."""
        return advice.warning(self.thresholds, self.given if self.trained else None)

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know before trusting the result, the ``warning`` first."""
        notes = [self.warning, *self.given.notes]
        if self.trained:
            notes += advice.on_drawn_boxes(self.given)
        notes += advice.on_additions(self.accepted, self.found)
        return tuple(dict.fromkeys(filter(None, notes)))
