"""Putting what a person says as events, and checking events before they are stored."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..annotations import Boxes, Image, InputError
from ..annotations.geometry import iou
from ..fusion.matching import one_to_one
from .audit import CENTRE_ERROR
from .events import (
    AddClass,
    Draw,
    Event,
    Move,
    PhotoEvent,
    Report,
    ReportedObject,
    classes_in,
    from_json,
    new_box_id,
    new_token,
)
from .evidence import REPORT_MARGIN, Evidence, region_of
from .identity import id_at, name_in
from .merging import same_object
from .questions import Question

MAX_CLASSES = 1000


def answering(
    evidence: Evidence, question: Question, class_name: Any, bbox: Any, by: str
) -> list[Event]:
    """One gesture, which replaces the author's earlier answer."""
    photo = question.file_name
    if class_name is None and bbox is not None:
        raise InputError(f'{photo}: a corrected box needs a class.')
    shown = question.class_id or class_called(evidence, question.class_name)
    box = question.box or id_at(photo, question.bbox)
    seen = dict(photo=photo, box=box, class_id=shown, bbox=question.bbox, asked=True)
    said: list[dict] = [dict(type='reject')]
    if class_name is not None:
        named = shown if class_name == question.class_name else class_called(evidence, class_name)
        said = [dict(type='accept') if named == shown else dict(type='relabel', to=named)]
        image = evidence.photos.find(photo)
        earlier = evidence.events_on(image) if image is not None else ()
        movers = [event.by for event in earlier if isinstance(event, Move) and event.box == box]
        if bbox is not None or movers[-1:] == [by]:
            said.append(dict(type='move', to=question.bbox if bbox is None else bbox))
    return [from_json(seen | each | dict(by=by), photo) for each in said]


def class_called(evidence: Evidence, name: Any) -> str:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f'A class is given by its name, not as {name!r}.')
    return evidence.classes.id_for(name)


def admitted(
    events: Iterable[Event], evidence: Evidence, photo_of: Callable[[PhotoEvent], Image | None]
) -> list[Event]:
    """The events as a log is to store them. Whatever cannot be meant raises ``InputError``.

    Args:
        photo_of: Gives an event's photo with its size, or None to take the event as it is.
    """
    result: list[Event] = []
    classes, now = set(evidence.classes.labels), round(time.time(), 3)
    for event in events:
        stamps: dict[str, Any] = dict(time=event.time or now)
        if isinstance(event, PhotoEvent) and (photo := photo_of(event)):
            for bbox in _new_edges(event):
                _check_edges(bbox, photo)
            stamps |= dict(photo=photo.file_name, digest=photo.digest or event.digest)
        event = event.model_copy(update=stamps)
        if isinstance(event, Report):
            event = _with_its_boxes(event, evidence, [e.box for e in result if isinstance(e, Move)])
        # An event of its own gives a new class its place in the order.
        for id in (id for id in dict.fromkeys(classes_in(event)) if id not in classes):
            about: dict[str, Any] = dict(gesture=event.gesture or event.id, by=event.by, time=now)
            result.append(AddClass(class_id=id, name=name_in(id), **about))
        classes.update(classes_in(event), [event.class_id] if isinstance(event, AddClass) else [])
        result.append(event)
    if len(classes) > max(MAX_CLASSES, len(evidence.classes.labels)):
        raise InputError(f'There can be {MAX_CLASSES:,} classes at most.')
    return result


def as_gesture(events: Iterable[Event]) -> list[Event]:
    gesture = dict(gesture=new_token())
    return [event.model_copy(update=gesture) for event in events]


def _new_edges(event: Event) -> Iterator[tuple[float, ...]]:
    if isinstance(event, Report):
        yield from (each.bbox for each in event.objects)
    elif isinstance(event, Move | Draw):
        yield event.to if isinstance(event, Move) else event.bbox


def _check_edges(bbox: tuple[float, ...], photo: Image) -> None:
    (left, top, width, height), (right, bottom) = bbox, photo.size or (np.inf, np.inf)
    if not width or not height:
        raise InputError(f'{photo.file_name}: the box {bbox} is empty.')
    if left >= right or top >= bottom or left + width <= 0 or top + height <= 0:
        raise InputError(
            f'{photo.file_name}: the box {bbox} lies outside the image, which is '
            f'{photo.width} x {photo.height}.'
        )


def _with_its_boxes(report: Report, evidence: Evidence, moved: list[int]) -> Report:
    """Each object takes over the person's box that lies on it, and the other boxes there go.

    Args:
        moved: The ids of boxes that no longer lie where the ``evidence`` has them.
    """
    image = evidence.photos.find(report.photo, report.digest)
    if image is None or report.teaches or report.gone:  # it has been through a log before
        return report
    listed = list(dict.fromkeys(report.objects))
    objects = Boxes.of([each.bbox for each in listed], image=image)
    region = Boxes.of(report.region, image=image)
    if (outside := region_of(objects, region, -CENTRE_ERROR) < 0).any():
        raise InputError(
            f'{report.photo}: the centre of {listed[outside.argmax()].bbox} is not in the region '
            f"{report.region}. Give boxes in the image's pixels."
        )
    ids, boxes = [each.box for each in listed], evidence.within([image]).standing
    boxes = boxes[~boxes.crowd & ~np.isin(boxes.id, [*filter(None, ids), *moved])]
    unknown = np.flatnonzero([id is None for id in ids])
    rows, others = same_object(objects[unknown], boxes)
    taken = one_to_one(rows, others, iou(objects.xyxy[unknown[rows]], boxes.xyxy[others]))
    for row, other in zip(unknown[rows[taken]], others[taken], strict=True):
        ids[row] = int(boxes.id[other])
    left = boxes[~np.isin(np.arange(len(boxes)), others[taken])]
    left = left[region_of(left, region, REPORT_MARGIN) >= 0]
    gone = [
        ReportedObject(class_id=evidence.class_ids[label], bbox=bbox, box=id)
        for label, bbox, id in zip(left.label, left.xywh, left.id.tolist(), strict=True)
    ]
    named = (
        each.model_copy(update=dict(box=id or new_box_id()))
        for each, id in zip(listed, ids, strict=True)
    )
    return report.model_copy(update=dict(objects=tuple(named), gone=tuple(gone)))
