"""The boxes that a report shows, whether they come from completion or from fusion."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from ..annotations import Annotations, Boxes, Origin
from ..fusion import Consensus
from ..labeling.events import DECIMALS

if TYPE_CHECKING:  # fusing should not wait for completion's imports
    from ..labeling.result import Completion

# What a box is to the page. A vote is one annotator's box behind a fused one.
KINDS = ('drawn', 'given', 'crowd', 'kept', 'left', 'vote')
# The slider's steps, from 0 to 1.
STEPS = 100
# How fast the odds that a box is real grow with its score, both in logits.
_SLOPE = 4
_SCORE_DECIMALS = 4


@dataclass(frozen=True, eq=False)
class Scene:
    """A result, in the terms of the page.

    Attributes:
        given: The images, the classes and the boxes that no threshold applies to.
        scored: The other boxes, and ``kept``, which of them are in the output.
        chance: That each of ``scored`` is real, roughly. It only orders the images.
        votes: The annotators' own boxes, if they were fused.
    """

    given: Annotations
    scored: Boxes
    kept: np.ndarray
    chance: np.ndarray
    votes: Boxes

    @classmethod
    def of_completion(cls, completion: Completion, consensus: Consensus | None) -> Scene:
        found, thresholds = completion.found, completion.thresholds
        logits = logit(
            np.clip([found.score, np.take(thresholds.values, found.label)], 1e-6, 1 - 1e-6)
        )
        chance = expit(_SLOPE * (logits[0] - logits[1]))
        return cls(completion.given, found, thresholds.accepts(found), chance, _votes(consensus))

    @classmethod
    def of_consensus(cls, consensus: Consensus) -> Scene:
        candidates = consensus.candidates
        regions = candidates.boxes.crowd
        scored = candidates.boxes[~regions]
        given = candidates.replace(boxes=candidates.boxes[regions])
        return cls(given, scored, consensus.accepted[~regions], scored.score, _votes(consensus))

    @property
    def everything(self) -> Annotations:
        return self.given.replace(
            boxes=Boxes.concatenate([self.given.boxes, self.scored, self.votes])
        )

    @property
    def output(self) -> Annotations:
        return self.given.replace(
            boxes=Boxes.concatenate([self.given.boxes, self.scored[self.kept]])
        )

    @property
    def doubts(self) -> np.ndarray:
        """For each image, about how many boxes are on the wrong side of their threshold."""
        wrong = np.where(self.kept, 1 - self.chance, self.chance)
        return np.bincount(self.scored.image, wrong, len(self.given.images))

    def counts(self, boxes: Boxes) -> list[int]:
        return np.bincount(boxes.label, minlength=len(self.given.categories)).tolist()

    def histograms(self) -> list[list[int]]:
        """For each class, how many scores reach each of the slider's steps but not the next."""
        steps = np.arange(1, STEPS + 1) / STEPS
        bins = np.searchsorted(steps, self.scored.score.round(_SCORE_DECIMALS), 'right')
        table = np.zeros((len(self.given.categories), STEPS + 1), int)
        np.add.at(table, (self.scored.label, bins), 1)
        return table.tolist()

    def table(self) -> np.ndarray:
        """A row for each of ``everything``: x, y, width, height, score, label, kind, annotator."""
        given, boxes, kind = self.given.boxes, self.everything.boxes, KINDS.index
        plain = np.where(given.origin == Origin.DRAWN, kind('drawn'), kind('given'))
        kinds = np.r_[
            np.where(given.crowd, kind('crowd'), plain),
            np.where(self.kept, kind('kept'), kind('left')),
            np.full(len(self.votes), kind('vote')),
        ]
        scores = boxes.score.round(_SCORE_DECIMALS)
        return np.c_[boxes.xywh.round(DECIMALS), scores, boxes.label, kinds, boxes.annotator]


def _votes(consensus: Consensus | None) -> Boxes:
    return consensus.labels.boxes[~consensus.labels.boxes.crowd] if consensus else Boxes.of()
