"""What a person decided, by file name, class name and coordinates, so that it outlives a run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...annotations import Annotations, Boxes
from ...annotations.geometry import to_xyxy

ACCEPTED, REJECTED = 'accepted', 'rejected'
# Withdraws an earlier verdict.
UNDECIDED = 'undecided'
VERDICTS = (ACCEPTED, REJECTED, UNDECIDED)

DECIMALS = 2
# Other tools round coordinates too. A box whose edges moved by fewer pixels is the same box.
SAME_EDGE = 0.1


class NamedBox(NamedTuple):
    class_name: str
    xywh: tuple[float, ...]
    crowd: bool = False

    @classmethod
    def all_of(cls, boxes: Boxes, class_names: tuple[str, ...]) -> list[NamedBox]:
        columns = boxes.label.tolist(), boxes.xywh.round(DECIMALS).tolist(), boxes.crowd.tolist()
        return [
            cls(class_names[label], tuple(xywh), crowd)
            for label, xywh, crowd in zip(*columns, strict=True)
        ]


@dataclass(frozen=True)
class ImageDecisions:
    """The decisions on one image.

    Attributes:
        complete: Whether the image lacks no box. None leaves that to the labels.
        complete_classes: Likewise for single classes, by name.
    """

    verdicts: Mapping[NamedBox, str] = field(default_factory=dict)
    complete: bool | None = None
    complete_classes: Mapping[str, bool] = field(default_factory=dict)

    def then(self, later: ImageDecisions) -> ImageDecisions:
        """These decisions, except where ``later`` overrules or withdraws them."""
        verdicts = {**self.verdicts, **later.verdicts}
        classes = {**self.complete_classes, **later.complete_classes}
        return ImageDecisions(
            {box: verdict for box, verdict in verdicts.items() if verdict != UNDECIDED},
            self.complete if later.complete is None else later.complete,
            {name: True for name, complete in classes.items() if complete},
        )

    def __bool__(self) -> bool:
        return bool(self.verdicts or self.complete_classes) or self.complete is not None


# By the image's file name.
Decisions = Mapping[str, ImageDecisions]
# The boxes that went out to a labelling tool, by file name. Each that was not drawn has its score.
Offer = Mapping[str, Mapping[NamedBox, float | None]]


def merged(*in_order: Iterable[tuple[str, ImageDecisions]]) -> Decisions:
    result: dict[str, ImageDecisions] = {}
    for decisions in in_order:
        for name, later in decisions:
            result[name] = result.get(name, ImageDecisions()).then(later)
    return {name: decided for name, decided in result.items() if decided}


def positions_by_name(labels: Annotations) -> dict[str, int]:
    return {image.file_name: i for i, image in enumerate(labels.images)}


def as_boxes(labels: Annotations, named: Iterable[tuple[str, NamedBox]]) -> Boxes:
    """Those of the boxes, each with its file name, whose image and class ``labels`` has."""
    images = positions_by_name(labels)
    classes = {name: label for label, name in enumerate(labels.class_names)}
    rows = [
        (box.xywh, images[name], classes[box.class_name], box.crowd)
        for name, box in named
        if name in images and box.class_name in classes
    ]
    xywh, image, label, crowd = ([row[column] for row in rows] for column in range(4))
    return Boxes.of(xywh, image=image, label=label, crowd=crowd)


def same_place(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each pair of boxes of two xywh tables, whether they differ only by rounding."""
    return (np.abs(to_xyxy(a)[:, None] - to_xyxy(b)) <= SAME_EDGE).all(axis=-1)
