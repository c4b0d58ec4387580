"""What people can say, as pages send it and as a run stores it.

An event on a box repeats what its author saw. It therefore holds whatever model found the box, and
whatever has been trained since.
"""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    TypeAdapter,
    ValidationError,
)

from ..annotations import InputError
from ..annotations.boxes import MAX_ID
from ..annotations.checks import MAX_COORDINATE

DECIMALS = 2
T = TypeVar('T')


def _as_bbox(values: tuple[float, ...]) -> tuple[float, ...]:
    if len(values) != 4 or not all(abs(v) < MAX_COORDINATE for v in values) or min(values[2:]) < 0:
        raise ValueError(f'must be x, y, width and height (found {list(values[:8])})')
    return tuple(round(value, DECIMALS) for value in values)


def _as_name(name: str) -> str:
    if not name.strip():
        raise ValueError('must not be blank')
    return name


# Left, top, width and height, in pixels as displayed.
BBox = Annotated[
    tuple[float, ...],
    BeforeValidator(lambda value: value.tolist() if isinstance(value, np.ndarray) else value),
    AfterValidator(_as_bbox),
]
BoxId = Annotated[int, Field(gt=0, le=MAX_ID)]
Name = Annotated[str, Field(max_length=4096), AfterValidator(_as_name)]
# A class's id is the name under which it first appeared.
ClassId = Annotated[Name, Field(alias='class')]
Token = Annotated[str, Field(min_length=1, max_length=128)]


def new_token() -> str:
    return secrets.token_hex(8)


def new_box_id() -> int:
    return secrets.randbelow(MAX_ID - 1) + 1


class Record(BaseModel):
    """A misspelt key is refused, as it would lose a decision without a word."""

    model_config = ConfigDict(
        frozen=True, extra='forbid', populate_by_name=True, allow_inf_nan=False
    )


class Event(Record):
    """Anything that someone said.

    Attributes:
        id: Made by whoever sends the event, so that sending it again is harmless.
        gesture: Shared by the events of one action, which can be undone together.
        time: In seconds since 1970.
        position: Its place in the log, which sets it.
    """

    type: str
    id: Token = Field(default_factory=new_token)
    gesture: Token | None = None
    by: Annotated[str, Field(max_length=4096)] = ''
    time: float | None = None
    position: int = Field(default=0, exclude=True, repr=False)


class PhotoEvent(Event):
    """``photo`` is the file's name at the time, and ``digest`` tells it from a namesake."""

    photo: str
    digest: Token | None = None


class BoxEvent(PhotoEvent):
    """``class_id`` and ``bbox`` are those that the author was shown.

    Attributes:
        asked: The box was dealt out as a question, and not picked by the author.
        overrule: The earlier votes on the box count no more.
        segmentation: An outline for the box, as COCO's polygons.
    """

    box: BoxId
    class_id: ClassId
    bbox: BBox
    crowd: bool = False
    asked: bool = False
    overrule: bool = False
    segmentation: list[list[float]] | None = None


class Draw(BoxEvent):
    type: Literal['draw'] = 'draw'


class Accept(BoxEvent):
    type: Literal['accept'] = 'accept'


class Move(BoxEvent):
    type: Literal['move'] = 'move'
    to: BBox


class Relabel(BoxEvent):
    type: Literal['relabel'] = 'relabel'
    to: Name


class Reject(BoxEvent):
    type: Literal['reject'] = 'reject'


class Withdraw(BoxEvent):
    """Forgets all that anyone has said of the box."""

    type: Literal['withdraw'] = 'withdraw'


class Complete(PhotoEvent):
    """Whether the photo lacks no box, of one class or of any."""

    type: Literal['complete'] = 'complete'
    class_id: Annotated[Name | None, Field(alias='class')] = None
    value: bool = True


class RemovePhoto(PhotoEvent):
    type: Literal['remove_photo'] = 'remove_photo'


class ReportedObject(Record):
    """``box`` is the one that it became or confirmed."""

    class_id: ClassId
    bbox: BBox
    box: BoxId | None = None


class Report(PhotoEvent):
    """Every object whose centre lies in a ``region`` of an audit.

    Attributes:
        gone: People's boxes in the region that were not among the objects.
        overrule: The earlier votes on its boxes count no more.
        teaches: The scorer learns from it, as it did in the release that stored it.
    """

    type: Literal['report'] = 'report'
    region: BBox
    objects: tuple[ReportedObject, ...]
    gone: tuple[ReportedObject, ...] = ()
    overrule: bool = True
    teaches: bool = False


class Plan(Event):
    """An audit's regions, each with its photo, and the ``digests`` of those photos."""

    type: Literal['plan'] = 'plan'
    regions: tuple[tuple[str, BBox], ...]
    digests: dict[str, Token] = Field(default_factory=dict)
    design: dict[str, JsonValue] = Field(default_factory=dict)


class ClassEvent(Event):
    class_id: ClassId


class AddClass(ClassEvent):
    type: Literal['add_class'] = 'add_class'
    name: Name


class RenameClass(ClassEvent):
    type: Literal['rename_class'] = 'rename_class'
    name: Name


class MergeClass(ClassEvent):
    type: Literal['merge_class'] = 'merge_class'
    into: Name


class RemoveClass(ClassEvent):
    type: Literal['remove_class'] = 'remove_class'


class Threshold(Event):
    """No ``score`` restores the model's own. At this one, its author saw so many boxes added."""

    type: Literal['threshold'] = 'threshold'
    class_id: ClassId
    score: Annotated[float, Field(ge=0, le=1)] | None
    adds: Annotated[int, Field(ge=0)] | None = None


class Weigh(Event):
    """How much each author's vote counts. Anyone else's counts 1."""

    type: Literal['weigh'] = 'weigh'
    weights: dict[str, Annotated[float, Field(ge=0)]]


class Undo(Event):
    """``target`` is an event's id or a gesture. To redo is to undo the undo."""

    type: Literal['undo'] = 'undo'
    target: Token


AnyEvent = Annotated[
    Draw
    | Accept
    | Move
    | Relabel
    | Reject
    | Withdraw
    | Complete
    | RemovePhoto
    | Report
    | Plan
    | AddClass
    | RenameClass
    | MergeClass
    | RemoveClass
    | Threshold
    | Weigh
    | Undo,
    Field(discriminator='type'),
]
_EVENT: TypeAdapter[Event] = TypeAdapter(AnyEvent)


def from_json(data: Event | Mapping[str, Any] | bytes, place: str = 'the event') -> Event:
    return data if isinstance(data, Event) else validated(_EVENT, data, place)


def to_json(event: Event) -> dict[str, Any]:
    fields = event.model_dump(mode='json', by_alias=True, exclude_defaults=True)
    return {'type': event.type, **fields}


def classes_in(event: Event) -> list[str]:
    """Those that it gives to a box."""
    if isinstance(event, Report):
        return [each.class_id for each in event.objects]
    if isinstance(event, Relabel):
        return [event.to]
    return [event.class_id] if isinstance(event, Draw | Accept | Move) else []


def validated(schema: TypeAdapter[T], data: Any, place: str) -> T:
    """Bytes are taken for JSON. The first fault is raised as an ``InputError``."""
    try:
        return (schema.validate_json if isinstance(data, bytes) else schema.validate_python)(data)
    except ValidationError as error:
        fault = error.errors()[0]
        path = ''.join(f'[{key}]' if isinstance(key, int) else f'.{key}' for key in fault['loc'])
        cause = _CAUSES.get(fault['type'], fault['msg'].removeprefix('Value error, '))
        raise InputError(f'{", ".join(filter(None, [place, path.lstrip(".")]))}: {cause}') from None


_CAUSES = {'missing': 'it is missing', 'extra_forbidden': 'this key is unknown'}
