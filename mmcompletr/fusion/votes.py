"""The drawn boxes as the models see them: by column, with a viewer behind each."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..annotations import NO_ANNOTATOR, Annotations

UNNAMED = '(unnamed)'
# Sides are divided by and their logarithm is taken, so none may be zero.
_SMALLEST_SIDE = 1e-3


@dataclass(frozen=True, eq=False)
class Votes:
    """The drawn boxes, less crowd regions and less exact repeats of someone's own box.

    Attributes:
        rows: Where each vote is in ``Annotations.boxes``.
        annotators: Their names. Boxes that nobody signed are one more annotator's.
        saw: Images x annotators; 1 where that person looked, whether or not they drew.
    """

    rows: np.ndarray
    xyxy: np.ndarray
    image: np.ndarray
    label: np.ndarray
    annotator: np.ndarray
    annotators: tuple[str, ...]
    classes: int
    saw: sparse.csr_array

    @classmethod
    def of(cls, labels: Annotations, *, sort: bool = False) -> Votes:
        """With ``sort``, the votes come in an order that owes nothing to the order of the rows."""
        boxes, names = labels.boxes, labels.annotators
        unsigned = boxes.annotator == NO_ANNOTATOR
        annotator = np.where(unsigned, len(names), boxes.annotator)
        rows = np.flatnonzero(~boxes.crowd)
        if unsigned[rows].any():
            names += (UNNAMED,)
        by_name = np.argsort(np.argsort(names))[annotator[rows]]
        keys = np.c_[boxes.label[rows], boxes.xywh[rows], by_name, boxes.image[rows]]
        order = np.lexsort(keys.T)
        rows = rows[order[np.diff(keys[order], axis=0, prepend=np.nan).any(axis=1)]]
        if not sort:
            rows.sort()

        listed = np.array(list(labels.views), np.intp).reshape(-1, 2)
        signed = np.c_[boxes.image, annotator][~(boxes.crowd & unsigned)]
        seen, viewer = np.r_[listed, signed].T
        saw = tally(seen, viewer, (len(labels.images), len(names))).sign()
        corner, sides = np.hsplit(boxes.xywh[rows], 2)
        xyxy = np.c_[corner, corner + sides.clip(_SMALLEST_SIDE)]
        image, label = boxes.image[rows], boxes.label[rows]
        return cls(rows, xyxy, image, label, annotator[rows], names, len(labels.categories), saw)

    @property
    def viewers(self) -> np.ndarray:
        """How many people looked at each image."""
        return self.saw.sum(axis=1)

    def by_image(self) -> list[np.ndarray]:
        """The positions of the votes, for each image that has some."""
        order = np.argsort(self.image, kind='stable')
        return np.split(order, np.flatnonzero(np.diff(self.image[order])) + 1)

    def __len__(self) -> int:
        return len(self.rows)


def tally(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """How often each (row, column) pair occurs."""
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)


def sum_by(group: np.ndarray, values: np.ndarray, groups: int = 0) -> np.ndarray:
    """The rows of a matrix, added up by group."""
    return np.stack([np.bincount(group, column, groups) for column in values.T], axis=1)


def mean_by(group: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rows of a matrix, averaged by group. No group may be empty."""
    return sum_by(group, values) / np.bincount(group)[:, None]


def first_of(group: np.ndarray) -> np.ndarray:
    """The position of the first member of each group."""
    return np.unique(group, return_index=True)[1]
