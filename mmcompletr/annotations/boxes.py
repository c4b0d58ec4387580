"""A table of boxes, stored by column."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .geometry import to_xyxy

NO_ANNOTATOR = -1


class Origin(IntEnum):
    """How a box came to be."""

    DRAWN = 0
    FUSED = 1
    COMPLETED = 2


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
    """

    xywh: np.ndarray
    image: np.ndarray
    label: np.ndarray
    annotator: np.ndarray
    score: np.ndarray
    origin: np.ndarray
    crowd: np.ndarray
    extra: np.ndarray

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
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Boxes]) -> Boxes:
        tables = [cls.of(), *parts]
        return cls(*(np.concatenate([getattr(t, f.name) for t in tables]) for f in fields(cls)))

    @property
    def xyxy(self) -> np.ndarray:
        return to_xyxy(self.xywh)

    def rows_by_image(self) -> defaultdict[int, np.ndarray]:
        """The indices of each image's boxes, which for any other image are none."""
        order = np.argsort(self.image, kind='stable')
        images, starts = np.unique(self.image[order], return_index=True)
        rows = zip(images.tolist(), np.split(order, starts)[1:], strict=True)
        return defaultdict(partial(np.empty, 0, np.intp), rows)

    def replace(self, **columns: np.ndarray) -> Boxes:
        return replace(self, **columns)

    def __len__(self) -> int:
        return len(self.xywh)

    def __getitem__(self, rows: np.ndarray | slice) -> Boxes:
        return Boxes(*(getattr(self, f.name)[rows] for f in fields(self)))
