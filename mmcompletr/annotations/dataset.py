"""Images, classes, boxes, who drew each box and who saw which image."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from .boxes import Boxes
from .split_names import Split


@dataclass(frozen=True)
class Image:
    """One listed image.

    Attributes:
        id: As in the input, or counted from 1 where the format has none.
        file_name: As in the input.
        width: In pixels as displayed; None where unknown. Likewise ``height``.
        complete: Someone vouches that it lacks no box, so nothing is to be added.
        path: Where the file is, once it has been looked for.
        extra: Fields that we carry along without using.
        size_is_extent: The size is unknown, and the extent of the boxes stands in for it.
        split: The part of the dataset that it belongs to. An image of none is trained on.
        found_as: The file's path below the folder of images, which ``file_name`` may only hint at.
        digest: Of the file's content, once a run has taken it in.
    """

    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None
    complete: bool = False
    path: Path | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    size_is_extent: bool = False
    split: Split | None = None
    digest: str | None = None
    found_as: str | None = field(default=None, compare=False)

    @property
    def size(self) -> tuple[int, int] | None:
        """Width and height, where they are really known."""
        if self.width and self.height and not self.size_is_extent:
            return self.width, self.height
        return None


@dataclass(frozen=True)
class Category:
    id: int
    name: str
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Annotations:
    """A labelled dataset.

    Attributes:
        annotators: Their names; empty where the input does not say who drew what.
        views: (image, annotator) index pairs for who looked at what. It matters for those who
            then drew nothing: a box implies its own pair, listed here or not.
        extra: Fields of the whole file that we carry along without using.
        notes: What the user should be told about how this was read or changed.
        sources: The label files that this was read from.
    """

    images: tuple[Image, ...]
    categories: tuple[Category, ...]
    boxes: Boxes
    annotators: tuple[str, ...] = ()
    views: frozenset[tuple[int, int]] = frozenset()
    extra: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(category.name for category in self.categories)

    @property
    def input_files(self) -> list[Path]:
        """The label and image files behind this dataset, which no output may replace."""
        return [*self.sources, *(image.path for image in self.images if image.path)]

    @property
    def held_out(self) -> np.ndarray:
        """A mask of the validation and test images."""
        return np.array([image.split in ('val', 'test') for image in self.images], bool)

    def replace(self, **changes: Any) -> Annotations:
        return replace(self, **changes)

    def noting(self, *notes: str) -> Annotations:
        return replace(self, notes=self.notes + notes)

    def viewers_by_image(self) -> list[list[str]]:
        """For each image, the names that ``views`` lists for it."""
        viewers: list[list[str]] = [[] for _ in self.images]
        for image, annotator in sorted(self.views):
            viewers[image].append(self.annotators[annotator])
        return viewers

    def select_images(self, keep: np.ndarray) -> Annotations:
        """The images where the mask ``keep`` is true, with their boxes."""
        new_index = keep.cumsum() - 1
        boxes = self.boxes[keep[self.boxes.image]]
        return replace(
            self,
            images=tuple(image for image, kept in zip(self.images, keep, strict=True) if kept),
            boxes=boxes.replace(image=new_index[boxes.image]),
            views=frozenset((int(new_index[i]), who) for i, who in self.views if keep[i]),
        )
