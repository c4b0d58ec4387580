"""A table of boxes, stored by column."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .geometry import to_xyxy

NO_ANNOTATOR = -1
NO_ID = 0
# Ids stay below this, so that JavaScript and spreadsheets hold them exactly.
MAX_ID = 2**48
_REQUIRED = 'xywh', 'image', 'label', 'annotator', 'score', 'origin', 'crowd', 'extra', 'id'


class Origin(IntEnum):
    """How a box came to be."""

    DRAWN = 0
    FUSED = 1
    COMPLETED = 2
    # A model found it, and a person agreed.
    ACCEPTED = 3


@dataclass(frozen=True, eq=False)
class Boxes:
    """Boxes in pixels of the image as displayed. Build them with :meth:`of`.

    Attributes:
        xywh: Left, top, width and height. Corners are derived, so that a box read from COCO is
            written back bit for bit.
        image: Index into ``Annotations.images``.
        label: Index into ``Annotations.categories``.
        annotator: Index into ``Annotations.annotators``, or ``NO_ANNOTATOR``.
        score: Confidence; 1 for a drawn box.
        origin: An :class:`Origin`.
        crowd: Whether the box covers a group of objects rather than one.
        extra: A dict of the fields that we carry along without using, under COCO's keys
            (``id``, ``segmentation``, ``attributes``), or None.
        id: What events call the box, among those of its image, or ``NO_ID``.
        optional: Further columns by name, such as ``features``. They are built, replaced, sliced
            and joined like the others.
    """

    xywh: np.ndarray
    image: np.ndarray
    label: np.ndarray
    annotator: np.ndarray
    score: np.ndarray
    origin: np.ndarray
    crowd: np.ndarray
    extra: np.ndarray
    id: np.ndarray
    optional: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        xywh: ArrayLike = (),
        *,
        image: ArrayLike = 0,
        label: ArrayLike = 0,
        annotator: ArrayLike = NO_ANNOTATOR,
        score: ArrayLike = 1.0,
        origin: ArrayLike = Origin.DRAWN,
        crowd: ArrayLike = False,
        extra: Any = None,
        id: ArrayLike = NO_ID,
        **optional: np.ndarray,
    ) -> Boxes:
        """Build a table from columns; a single value fills its whole column."""
        coordinates = np.array(xywh, np.float64).reshape(-1, 4)

        def column(values: Any, dtype: DTypeLike) -> np.ndarray:
            return np.broadcast_to(np.asarray(values, dtype), len(coordinates)).copy()

        return cls(
            xywh=coordinates,
            image=column(image, np.intp),
            label=column(label, np.intp),
            annotator=column(annotator, np.intp),
            score=column(score, np.float64),
            origin=column(origin, np.uint8),
            crowd=column(crowd, bool),
            extra=column(extra, object),
            id=column(id, np.int64),
        ).replace(**optional)

    @classmethod
    def concatenate(cls, parts: Sequence[Boxes]) -> Boxes:
        """An optional column that some parts lack is zero there, or None if it holds objects."""
        tables = [part for part in parts if len(part)] or [*parts[:1]] or [cls.of()]
        columns = [item for part in parts for item in part.optional.items()]
        models = dict(sorted(columns, key=lambda item: item[1].shape[1:]))  # the widest of each
        return cls(
            **{name: np.concatenate([getattr(t, name) for t in tables]) for name in _REQUIRED},
            optional={
                name: np.concatenate([table._padded(name, model) for table in tables])
                for name, model in models.items()
            },
        )

    @property
    def xyxy(self) -> np.ndarray:
        return to_xyxy(self.xywh)

    @property
    def features(self) -> np.ndarray:
        """What each box looks like to a model. The table has no columns if that is unknown."""
        return self.table('features')

    @property
    def class_probs(self) -> np.ndarray:
        """The probability of each class, if the box is an object. Likewise it may be empty."""
        return self.table('class_probs')

    @property
    def objectness(self) -> np.ndarray:
        """The score as an object of any class."""
        return self.optional.get('objectness', self.score)

    @property
    def by(self) -> np.ndarray:
        """The name of whoever drew, moved or accepted the box in a run, or None."""
        return self._padded('by', np.empty(0, object))

    @property
    def bare(self) -> Boxes:
        """Without the optional columns."""
        return replace(self, optional={})

    def table(self, name: str) -> np.ndarray:
        """An optional column of vectors, which are empty if it is missing."""
        return self._padded(name, np.empty((0, 0), np.float32))

    def arrays(self) -> dict[str, Any]:
        """The columns that hold numbers, as arguments of :meth:`of`."""
        columns = {name: getattr(self, name) for name in _REQUIRED} | dict(self.optional)
        return {name: column for name, column in columns.items() if column.dtype != object}

    def rows_by_image(self) -> defaultdict[int, np.ndarray]:
        """The indices of each image's boxes, which for any other image are none."""
        order = np.argsort(self.image, kind='stable')
        images, starts = np.unique(self.image[order], return_index=True)
        rows = zip(images.tolist(), np.split(order, starts)[1:], strict=True)
        return defaultdict(partial(np.empty, 0, np.intp), rows)

    def replace(self, **columns: np.ndarray) -> Boxes:
        required = {name: columns.pop(name) for name in _REQUIRED if name in columns}
        if wrong := [name for name, column in columns.items() if len(column) != len(self)]:
            raise ValueError(f'{wrong[0]} does not have a row for each of {len(self)} boxes.')
        return replace(self, **required, optional={**self.optional, **columns})

    def __len__(self) -> int:
        return len(self.xywh)

    def __getitem__(self, rows: np.ndarray | slice) -> Boxes:
        return Boxes(
            **{name: getattr(self, name)[rows] for name in _REQUIRED},
            optional={name: column[rows] for name, column in self.optional.items()},
        )

    def _padded(self, name: str, model: np.ndarray) -> np.ndarray:
        """An optional column, as wide as ``model`` at least: classes may have been added."""
        column = self.optional.get(name)
        if column is None:
            blank = None if model.dtype == object else 0
            return np.full((len(self), *model.shape[1:]), blank, model.dtype)
        if column.ndim == 2 and column.shape[1] < model.shape[1]:
            return np.pad(column, ((0, 0), (0, model.shape[1] - column.shape[1])))
        return column
