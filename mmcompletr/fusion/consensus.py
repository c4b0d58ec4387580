"""What goes into an aggregator and what comes out."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..annotations import Annotations, Boxes, Origin
from ..annotations.geometry import iou, to_xywh
from ..annotations.problems import counted
from ..formats.notebook import ShowsLabels
from .votes import Votes, first_of

Coverage = Literal['partial', 'full']
_DECIMALS = 4
_DETAILS = 'segmentation', 'attributes'


@dataclass(frozen=True, eq=False)
class Predictions:
    """A detector's boxes on the labelled images, a row each.

    Attributes:
        image: Index into ``Annotations.images``.
        xyxy: Corners, in pixels of the image as labelled.
        probabilities: Boxes x classes; each row adds up to 1, with no share for background.
        score: How sure the detector is that there is an object at all.
    """

    image: np.ndarray
    xyxy: np.ndarray
    probabilities: np.ndarray
    score: np.ndarray


@dataclass(frozen=True, eq=False)
class Posteriors:
    """What is believed of each annotator; the first axis follows ``Annotations.annotators``.

    A box's error has four parts: the shift of its centre in x and y, as a share of the object's
    size, and the relative change of its width and height. Each part is Gaussian, and its mean and
    precision are Gaussian-Gamma(``bias``, ``strength``, ``shape``, ``rate``).

    Attributes:
        confusion: Dirichlet parameters, by annotator, true class and drawn class.
        misses: Beta parameters of the share of objects left undrawn; NaN where not modelled.
        false_boxes: Likewise, of the share of their boxes that are on no object.
    """

    bias: np.ndarray
    strength: np.ndarray
    shape: np.ndarray
    rate: np.ndarray
    confusion: np.ndarray
    misses: np.ndarray
    false_boxes: np.ndarray

    def to_dict(self) -> dict[str, np.ndarray]:
        return dict(vars(self))

    @classmethod
    def from_dict(cls, arrays: Mapping[str, ArrayLike]) -> Posteriors:
        return cls(**{name: np.asarray(array, np.float64) for name, array in arrays.items()})


@dataclass(frozen=True, eq=False)
class Consensus(ShowsLabels):
    """The objects that the annotators' boxes may stand for, a row each.

    Attributes:
        labels: What was fused.
        boxes: Every candidate with its likeliest class, scored by how likely it is to be real.
            The input's crowd regions come last, unchanged.
        soft_labels: Candidates x classes.
        weights: For each candidate's terms in a detector's loss.
        accepted: Which candidates the method keeps.
        members: For each of ``labels.boxes``, the candidate that it went into, or -1 for none.
        posteriors: None if the method has no model of annotators.
        coverage: The one given or inferred; None if the method takes no account of it.
        notes: What the user should be told.
    """

    labels: Annotations = field(repr=False)
    boxes: Boxes
    soft_labels: np.ndarray
    weights: np.ndarray
    accepted: np.ndarray
    members: np.ndarray
    posteriors: Posteriors | None = None
    coverage: Coverage | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of_drawn(cls, labels: Annotations) -> Consensus:
        """Every box as an object of its own."""
        boxes = labels.boxes
        return cls(
            labels=labels,
            boxes=boxes,
            soft_labels=one_hot(boxes.label, len(labels.categories)),
            weights=np.ones(len(boxes)),
            accepted=np.ones(len(boxes), bool),
            members=np.arange(len(boxes)),
        )

    def noting(self, *notes: str) -> Consensus:
        return replace(self, notes=self.notes + notes)

    @property
    def candidates(self) -> Annotations:
        """The input's images and classes, with every candidate.

        As with a detector, the score here is for the object and its class together.
        """
        signed = (self.boxes.annotator >= 0).any()
        labels = self.labels if signed else self.labels.replace(annotators=(), views=frozenset())
        score = self.boxes.score * self.soft_labels.max(axis=1, initial=0)
        return labels.replace(boxes=self.boxes.replace(score=score)).noting(*self.notes)

    @property
    def fused(self) -> Annotations:
        """The input's images and classes, with the accepted candidates."""
        candidates = self.candidates
        return candidates.replace(boxes=candidates.boxes[self.accepted])

    @property
    def _shown(self) -> Annotations:
        return self.fused


class Aggregator(ABC):
    """Turns several annotators' boxes into one set."""

    # Whether the result hangs on the order of the rows, as the published methods' does.
    follows_row_order: ClassVar[bool] = True

    def fuse(
        self,
        labels: Annotations,
        predictions: Predictions | None = None,
        previous: Posteriors | None = None,
    ) -> Consensus:
        """The same arguments always give the same consensus: an aggregator keeps no state.

        Args:
            predictions: Of a detector that was trained on an earlier consensus.
            previous: The posteriors of that consensus.
        """
        votes = Votes.of(labels, sort=not self.follows_row_order)
        if not len(votes):
            return Consensus.of_drawn(labels)
        return self._fuse(labels, votes, predictions, previous)

    @abstractmethod
    def _fuse(
        self,
        labels: Annotations,
        votes: Votes,
        predictions: Predictions | None,
        previous: Posteriors | None,
    ) -> Consensus:
        """As :meth:`fuse`, given at least one vote."""


def assemble(
    labels: Annotations,
    votes: Votes,
    members: np.ndarray,
    *,
    xyxy: np.ndarray,
    soft_labels: np.ndarray,
    score: np.ndarray,
    weights: np.ndarray,
    accepted: np.ndarray,
) -> Consensus:
    """A consensus from columns that describe objects, and the object of each vote (or -1)."""
    used = members >= 0
    first = np.flatnonzero(used)[first_of(members[used])]
    drawn = labels.boxes[votes.rows[first]]
    # A lone box that did not move keeps its exact numbers, and its mask and attributes.
    as_drawn = (np.bincount(members[used]) == 1) & np.isclose(xyxy, votes.xyxy[first], 0).all(1)
    voters = labels.boxes[votes.rows[used]]
    by_people = np.bincount(members[used], voters.origin != Origin.COMPLETED) > 0
    objects = Boxes.of(
        np.where(as_drawn[:, None], drawn.xywh, to_xywh(xyxy).round(_DECIMALS)),
        image=drawn.image,
        label=soft_labels.argmax(axis=1),
        score=score,
        origin=np.where(by_people, Origin.FUSED, Origin.COMPLETED),
        extra=np.where(as_drawn, drawn.extra, _details(voters, members[used], xyxy)),
    )

    regions = labels.boxes[labels.boxes.crowd]
    member_of_row = np.full(len(labels.boxes), -1)
    member_of_row[votes.rows] = members
    member_of_row[labels.boxes.crowd] = len(objects) + np.arange(len(regions))
    repeats = len(labels.boxes) - len(regions) - len(votes)
    note = f'Left out {counted(repeats, "exact repeat")} of a box by the same annotator.'
    return Consensus(
        labels=labels,
        boxes=Boxes.concatenate([objects, regions]),
        soft_labels=np.r_[soft_labels, one_hot(regions.label, votes.classes)],
        weights=np.r_[weights, np.ones(len(regions))],
        accepted=np.r_[accepted, np.ones(len(regions), bool)],
        members=member_of_row,
        notes=(note,) if repeats else (),
    )


def _details(drawn: Boxes, members: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """Each object gets the outline and attributes of its nearest member, of those that have any."""
    details = np.full(len(xyxy), None)
    rows = np.flatnonzero(drawn.extra.astype(bool))
    for row in rows[np.argsort(iou(drawn.xyxy[rows], xyxy[members[rows]]), kind='stable')]:
        if own := {key: value for key in _DETAILS if (value := drawn.extra[row].get(key))}:
            details[members[row]] = (details[members[row]] or {}) | own
    return details


def one_hot(label: np.ndarray, classes: int) -> np.ndarray:
    return (label[:, None] == np.arange(classes)).astype(np.float64)
