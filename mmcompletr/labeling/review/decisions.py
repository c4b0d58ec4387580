"""Verdicts by file name, class name and coordinates: a review file of version 1, or an export."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from ...annotations import Boxes
from ...annotations.geometry import to_xyxy
from ..events import (
    DECIMALS,
    Accept,
    BBox,
    BoxEvent,
    Complete,
    Draw,
    Event,
    Name,
    Record,
    Reject,
    Withdraw,
)
from ..evidence import Evidence
from ..identity import NO_CLASS, id_at
from ..verdicts import REDRAWN_IOU, SAME_EDGE, Verdict, overlap, same_place

ACCEPTED, REJECTED = 'accepted', 'rejected'
# Withdraws an earlier verdict.
UNDECIDED = 'undecided'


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
        complete: Whether the image lacks no box. None leaves that as it is.
        complete_classes: Likewise for single classes, by name.
    """

    verdicts: Mapping[NamedBox, str] = field(default_factory=dict)
    complete: bool | None = None
    complete_classes: Mapping[str, bool] = field(default_factory=dict)


# By the image's file name.
Decisions = Mapping[str, ImageDecisions]
# The boxes that went out to a labelling tool, by file name. Each that was not drawn has its score.
Offer = Mapping[str, Mapping[NamedBox, float | None]]


class BoxEntry(Record):
    class_name: Name = Field(alias='class')
    bbox: BBox
    iscrowd: bool = False

    @property
    def named(self) -> NamedBox:
        return NamedBox(self.class_name, self.bbox, self.iscrowd)


class _JudgedBox(BoxEntry):
    verdict: Annotated[
        Literal['accepted', 'rejected', 'undecided'],
        BeforeValidator(lambda text: str(text).strip().lower()),
    ]


class _OfferedBox(BoxEntry):
    score: float | None = None


class _KeptThreshold(Record):
    class_name: Name = Field(alias='class')
    score: Annotated[float, Field(ge=0, le=1)]
    adds: Annotated[int, Field(ge=0)] | None = None


class ImageEntry(Record):
    file_name: str
    complete: bool | None = None
    complete_classes: dict[Name, bool] = Field(default_factory=dict)
    boxes: tuple[_JudgedBox, ...] = ()

    @property
    def decided(self) -> tuple[str, ImageDecisions]:
        verdicts = {box.named: box.verdict for box in self.boxes}
        return self.file_name, ImageDecisions(verdicts, self.complete, self.complete_classes)


class DecisionsFile(BaseModel):
    """A review of version 1. As a run's ``decisions.json``, it had the last three fields too."""

    mmcompletr_review: int
    images: list[ImageEntry]
    thresholds: list[_KeptThreshold] = []
    exported: list[dict[str, list[_OfferedBox]]] = []
    answers: int = 0
    joined: list[str] = []

    @property
    def offers(self) -> list[Offer]:
        return [
            {name: {box.named: box.score for box in boxes} for name, boxes in offer.items()}
            for offer in self.exported
        ]


def offers_json(offers: Iterable[Offer]) -> dict[str, Any]:
    def entry(box: NamedBox, score: float | None) -> dict[str, Any]:
        return {'class': box.class_name, 'bbox': box.xywh, 'iscrowd': box.crowd, 'score': score}

    exported = [
        {name: [entry(*each) for each in boxes.items()] for name, boxes in offer.items()}
        for offer in offers
    ]
    return dict(mmcompletr_review=1, images=[], exported=exported)


def decisions_in(evidence: Evidence) -> Decisions:
    """The boxes that people have a vote on, as they now stand."""
    names, result = evidence.labels.class_names, {}
    for image in sorted({image for image, _, _ in evidence.votes()}):
        verdicts = {}
        for box in evidence.verdicts(image):
            label = box.first_label if box.label is None else box.label
            if box.votes and label != NO_CLASS:
                xywh = tuple(round(side, DECIMALS) for side in box.bbox)
                verdict = REJECTED if box.label is None else ACCEPTED
                verdicts[NamedBox(names[label], xywh, box.crowd)] = verdict
        result[evidence.given.images[image].file_name] = ImageDecisions(verdicts)
    return result


def as_events(
    name: str, decided: ImageDecisions, evidence: Evidence, detections: Boxes, **about: Any
) -> Iterator[Event]:
    """Those that make one image's decisions hold, and none for what holds already.

    Args:
        detections: Tell a model's box that was accepted from one that was drawn.
        about: Further fields of each event.
    """
    image, classes = evidence.photos.find(name), evidence.classes
    boxes = [] if image is None else evidence.verdicts(image)
    for named, verdict in sorted(decided.verdicts.items(), key=lambda pair: pair[1] == ACCEPTED):
        class_id = classes.id_for(named.class_name)
        kind, box = _needed(named, classes.label(class_id), verdict, boxes)
        if kind is None:
            continue
        id = box.id if box else id_at(name, named.xywh)
        if not box and (kind is Reject or id not in detections.id):
            # Two classes in one place are two boxes here.
            kind, id = (Draw if kind is Accept else kind), id_at(f'{name} {class_id}', named.xywh)
        seen: dict[str, Any] = dict(box=id, class_id=class_id, bbox=named.xywh, crowd=named.crowd)
        if kind is Reject and box and box.drawer is not None:  # it is meant as more than a slip
            yield Withdraw(photo=name, **seen, **about)
        yield (event := kind(photo=name, overrule=True, **seen, **about))
        if box:
            box.take(event)
            box.count(classes, {})

    declared = {} if image is None else evidence.declared(image)
    wanted = {classes.id_for(each): value for each, value in decided.complete_classes.items()}
    for scope, value in [(None, decided.complete), *wanted.items()]:
        if value is not None and (image is None or value != declared.get(scope, False)):
            yield Complete(photo=name, class_id=scope, value=value, **about)


def _needed(
    named: NamedBox, label: int, verdict: str, boxes: list[Verdict]
) -> tuple[type[BoxEvent] | None, Verdict | None]:
    """The kind of event that a verdict calls for, and its box if that is known."""
    boxes = [box for box in boxes if box.crowd == named.crowd]
    standing = [box for box in boxes if box.label == label]
    now = next((box for box in standing if same_place(box.bbox, named.xywh)), None)
    alike = (box for box in boxes if box.votes and box.first_label == label)
    then = next((box for box in alike if same_place(box.first, named.xywh)), None)
    if verdict == UNDECIDED:
        box = now if now and now.votes else then
        return Withdraw if box else None, box
    if verdict == REJECTED:
        return (None, None) if then and not now else (Reject, now)
    given = (box for box in standing if box.row >= 0)
    now = now or next((box for box in given if overlap(box.bbox, named.xywh) > REDRAWN_IOU), None)
    if now:
        return None if now.votes else Accept, now
    return Accept, then if then and then.label is None and not then.moved else None


def same_places(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each pair of boxes of two xywh tables, whether they differ only by rounding."""
    return (np.abs(to_xyxy(a)[:, None] - to_xyxy(b)) <= SAME_EDGE).all(axis=-1)
