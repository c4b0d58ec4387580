"""The steps that people take: which a guest may, and which anyone has taken."""

from collections.abc import Iterable
from typing import Any

from ...annotations import InputError
from ...labeling import events as kinds
from ...labeling.events import BoxEvent, Event, Report, Undo, Withdraw, to_json
from ...labeling.evidence import Evidence
from ...labeling.log import EventLog
from ...labeling.verdicts import box_events

_FOR_GUESTS = BoxEvent, Report, Undo, kinds.Complete, kinds.AddClass
_NO_STEPS = Undo, kinds.Plan, kinds.Weigh


def check_guest(name: str, events: Iterable[Event], log: EventLog, evidence: Evidence) -> None:
    """A guest has a vote like anyone, and cannot silence another's."""
    for event in events:
        if (
            not isinstance(event, _FOR_GUESTS)
            or (isinstance(event, BoxEvent) and event.overrule)
            or (isinstance(event, Report) and (event.gone or event.teaches))
        ):
            raise InputError('Only the owner of the studio can do that.')
        taken_back: Iterable[Event] = log.named(event.target) if isinstance(event, Undo) else ()
        if isinstance(event, Withdraw):
            image = evidence.photos.find(event.photo, event.digest)
            on_photo = () if image is None else evidence.events_on(image)
            taken_back = (e for said in on_photo for e in box_events(said) if e.box == event.box)
        if any(each.by != name for each in taken_back):
            raise InputError('Only the owner can take back what someone else has said.')


def as_vote(event: Event) -> Event:
    """A guest's report is weighed against what others have said of its boxes."""
    return event.model_copy(update=dict(overrule=False)) if isinstance(event, Report) else event


def latest_steps(log: EventLog, count: int, by: str | None) -> list[list[dict[str, Any]]]:
    """The latest first, of one author or of all. Each event lists the undos that hold."""
    steps: dict[str, list[dict[str, Any]]] = {}
    for event in reversed(log.events):
        if isinstance(event, _NO_STEPS) or by not in (None, event.by):
            continue
        if (step := event.gesture or event.id) not in steps and len(steps) == count:
            break
        undone = [undo.id for undo in log.undos_of(event)]
        told = to_json(event) | dict(id=event.id, by=event.by, undone=undone)
        steps.setdefault(step, []).insert(0, told)
    return list(steps.values())
