"""What the events on one photo say of its boxes, under the one rule for conflicts.

On each box, every author's last event is their vote: for a class, or for no object. The choice with
the most weight wins, and on a tie the one that was voted for last. The last move sets the edges.
"""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from typing import Any

from ..annotations import Boxes, Origin
from .events import (
    Accept,
    BoxEvent,
    Draw,
    Move,
    PhotoEvent,
    Reject,
    Relabel,
    Report,
    Withdraw,
)
from .identity import Classes

# Other tools round coordinates too. A box whose edges moved by fewer pixels has not moved.
SAME_EDGE = 0.1
# A box that overlaps another by more than this is that box, found or fused again. It is far above
# SAME_OBJECT_IOU, lest a verdict fall on a neighbour that the person saw and let stand.
REDRAWN_IOU = 0.75

XYWH = tuple[float, ...]


@dataclass(eq=False)
class Verdict:
    """A box, with all that people have said of it.

    Attributes:
        row: Its place among the photo's given boxes, or -1.
        first: Its edges and ``first_label`` its class, before anyone changed them.
        since: The position in the log of the first event on it.
        votes: By author, the latest last: a class's id, or None for no object.
        label: What the votes come to. None for no object, and ``NO_CLASS`` for a removed class.
        by: The last author who voted for that.
        outvoted: The authors who voted otherwise.
        drawer: Who drew it, if it was drawn in this run.
    """

    id: int
    row: int
    origin: int
    first: XYWH
    first_label: int
    crowd: bool
    bbox: XYWH
    since: int = 0
    votes: dict[str, str | None] = field(default_factory=dict)
    segmentation: list | None = None
    label: int | None = None
    by: str = ''
    outvoted: tuple[str, ...] = ()
    drawer: str | None = None

    @property
    def moved(self) -> bool:
        return self.bbox != self.first

    @property
    def is_slip(self) -> bool:
        """Whoever deletes a box of their own may have drawn it badly, on a real object."""
        return self.label is None and [*self.votes] == [self.drawer]

    def take(self, event: BoxEvent) -> None:
        if not self.votes:
            self.since = event.position
            self.drawer = event.by if isinstance(event, Draw) and self.row < 0 else None
            if self.origin != Origin.DRAWN and not same_place(self.first, event.bbox):
                self.bbox = self.first = event.bbox  # it was fused again since it was seen
        if isinstance(event, Withdraw):
            self.votes, self.bbox, self.segmentation = {}, self.first, None
            return
        # A move votes for the class that was seen, unless its author has just given another.
        spoke_last = [*self.votes][-1:] == [event.by]
        own = self.votes.pop(event.by, None)
        if event.overrule:
            self.votes.clear()
        vote: str | None = event.class_id
        if isinstance(event, Move):
            if not same_place(self.bbox, event.to):
                self.segmentation = None
            self.bbox = self.first if same_place(self.first, event.to) else event.to
            vote = own if own and spoke_last else vote
        elif isinstance(event, Relabel | Reject):
            vote = event.to if isinstance(event, Relabel) else None
        self.votes[event.by] = vote
        self.segmentation = event.segmentation or self.segmentation

    def count(self, classes: Classes, weights: Mapping[str, float]) -> None:
        tally: dict[int | None, tuple[float, int, str]] = {}
        choices = {by: None if id is None else classes.label(id) for by, id in self.votes.items()}
        for turn, (author, choice) in enumerate(choices.items()):
            weight = tally.get(choice, (0,))[0] + weights.get(author, 1)
            tally[choice] = round(weight, 9), turn, author
        as_given = self.first_label, (0, 0, '')
        self.label, (_, _, self.by) = max(tally.items(), key=itemgetter(1), default=as_given)
        self.outvoted = tuple(by for by, choice in choices.items() if choice != self.label)


def verdicts_on(
    given: Boxes, events: Iterable[PhotoEvent], classes: Classes, weights: Mapping[str, float]
) -> list[Verdict]:
    """For each of a photo's ``given`` boxes, and for each other that anyone has a vote on."""
    columns = given.id, given.origin, given.xywh, given.label, given.crowd
    boxes = [
        Verdict(id, row, origin, tuple(xywh), label, crowd, tuple(xywh))
        for row, (id, origin, xywh, label, crowd) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        )
    ]
    by_id, from_the_left = {box.id: box for box in boxes}, sorted(boxes, key=_left)
    for event in chain.from_iterable(map(box_events, events)):
        if event.box not in by_id:
            label = classes.label(event.class_id)
            box = _known_by_place(event, label, from_the_left)
            if box is None:
                origin = Origin.DRAWN if isinstance(event, Draw) else Origin.COMPLETED
                box = Verdict(event.box, -1, origin, event.bbox, label, event.crowd, event.bbox)
                boxes.append(box)
                insort(from_the_left, box, key=_left)
            elif not box.votes:
                box.id = event.box
            by_id[event.box] = box
        by_id[event.box].take(event)
    for box in boxes:
        box.count(classes, weights)
    return [box for box in boxes if box.votes or box.row >= 0]


def box_events(event: PhotoEvent) -> Iterator[BoxEvent]:
    """A report says of each box what a person could have said one by one."""
    if isinstance(event, BoxEvent):
        yield event
    elif isinstance(event, Report):
        shared: dict[str, Any] = dict(
            photo=event.photo, by=event.by, position=event.position, overrule=event.overrule
        )
        for each in event.gone:
            yield Reject.model_construct(**shared, **dict(each))
        for each in event.objects:
            if each.box:
                yield Draw.model_construct(**shared, **dict(each))
                yield Move.model_construct(**shared, **dict(each), to=each.bbox)


def same_place(a: XYWH, b: XYWH) -> bool:
    left, top = a[0] - b[0], a[1] - b[1]
    return max(map(abs, (left, top, left + a[2] - b[2], top + a[3] - b[3]))) <= SAME_EDGE


def overlap(a: XYWH, b: XYWH) -> float:
    """The IoU of one pair, for which NumPy would take ten times as long."""
    width, height = (min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]) for i in (0, 1))
    shared = max(width, 0) * max(height, 0)
    return shared and shared / (a[2] * a[3] + b[2] * b[3] - shared)


def _known_by_place(event: BoxEvent, label: int, from_the_left: list[Verdict]) -> Verdict | None:
    """The box that an unknown id means: labels were exported, fused or searched again since."""
    reach = event.bbox[2] / 2 + SAME_EDGE
    start, end = (bisect_left(from_the_left, event.bbox[0] + d, key=_left) for d in (-reach, reach))

    def fits(box: Verdict) -> bool:
        if box.crowd != event.crowd or (box.row >= 0 and box.first_label != label):
            return False
        if isinstance(event, Draw) and (box.votes or box.row < 0):
            return False
        if box.origin == Origin.DRAWN and (box.votes or not isinstance(event, Accept)):
            return same_place(box.first, event.bbox)  # a drawn box goes only if it is the very one
        return same_place(box.first, event.bbox) or overlap(box.first, event.bbox) > REDRAWN_IOU

    near = filter(fits, from_the_left[start:end])
    return max(near, key=lambda box: overlap(box.first, event.bbox), default=None)


def _left(box: Verdict) -> float:
    return box.first[0]
