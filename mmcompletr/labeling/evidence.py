"""What people have said of a dataset, and what that leaves for a model to add."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from boltons.iterutils import bucketize

from ..annotations import Annotations, Boxes, Origin
from ..annotations.problems import counted
from .events import (
    ClassEvent,
    Complete,
    Event,
    MergeClass,
    PhotoEvent,
    Plan,
    RemovePhoto,
    Report,
    Weigh,
    classes_in,
)
from .identity import NO_CLASS, Classes, PhotoIndex, identified
from .merging import is_new, near
from .verdicts import Verdict, verdicts_on

# A report settles only the boxes whose centres lie this share of their side within its region.
REPORT_MARGIN = 0.05
WHERE_TO_SETTLE = 'The studio lists such disputes under Team, where your answer settles them.'
# The events that concern no photo are kept under this one, and those on unknown photos under that.
_NO_PHOTO, _OTHER_PHOTOS = -1, -2
_EVERY_CLASS = -1

E = TypeVar('E', bound=Event)


class _Mark(IntEnum):
    """What a row of the evidence's one table says."""

    STANDS = 0
    REJECTED = 1
    CORRECTED = 2  # the place from which a box was moved
    OF_REMOVED_CLASS = 3
    COMPLETE_REGION = 4
    COMPLETE_CLASS = 5
    SLIP = 6


class Evidence:
    """The ``given`` labels, as the events in force leave them. It never changes.

    :meth:`after` gives its successor, which works out again only the photos that differ.

    Attributes:
        weights: Of the authors' votes.
    """

    def __init__(self, given: Annotations, events: Iterable[Event] = ()) -> None:
        self.given = identified(given)
        self.photos, self._rows = PhotoIndex(given.images), given.boxes.rows_by_image()
        self.classes = Classes.of(given.categories, ())
        self.weights: Mapping[str, float] = {}
        self._given_ids = given.class_names
        self._by_photo: dict[int, tuple[Event, ...]] = {}
        self._used: Counter[str] = Counter()
        self._reports: tuple[Event, ...] = ()
        self._earlier: Evidence | None = None
        self._take(list(events), [])

    def after(self, added: Iterable[Event], removed: Iterable[Event] = ()) -> Evidence:
        successor = self._copy()
        successor._take(list(added), list(removed))
        return successor

    def without(self, events: Iterable[Event]) -> Evidence:
        return self.after((), removed) if (removed := list(events)) else self

    def without_reports(self) -> Evidence:
        """What a model may learn from, if the audit is to judge it."""
        return self.without(self.reports)

    def on(self, labels: Annotations) -> Evidence:
        """The same events on other boxes, whose classes are those that now stand."""
        other = Evidence(labels, self.events)
        other.classes = self.classes.in_order_of(labels.categories)
        other._given_ids = other.classes.ids
        return other

    def within(self, images: Iterable[int]) -> Evidence:
        """Only the boxes on these images, at the cost of those alone."""
        images = np.fromiter(images, np.intp)
        if len(images) == len(self.given.images):
            return self
        return self._with(_in_label_order(self._marks_on(images)))

    def showing(self, boxes: Boxes) -> Evidence:
        """With these in place of the boxes that stand."""
        others = self._marks[self._marks.optional['mark'] != _Mark.STANDS]
        return self._with(Boxes.concatenate([boxes, others]))

    def changed_since(self, earlier: Evidence) -> np.ndarray:
        """The images on which anything may differ."""
        if earlier.given is not self.given or not self.classes.extend(earlier.classes):
            return np.arange(len(self.given.images))
        now, then = self._by_photo, earlier._by_photo
        changed = {i for i in now.keys() | then.keys() if now.get(i) != then.get(i)}
        if self.weights != earlier.weights:
            changed |= {i for i, events in now.items() if len({e.by for e in events}) > 1}
        return np.array(sorted(changed - {_NO_PHOTO, _OTHER_PHOTOS}), np.intp)

    @property
    def events(self) -> list[Event]:
        return _in_order(chain.from_iterable(self._by_photo.values()))

    def events_on(self, image: int) -> Sequence[Any]:
        return self._by_photo.get(image, ())

    def all(self, kind: type[E]) -> list[E]:
        """The events of a kind that concerns no photo."""
        return [event for event in self.events_on(_NO_PHOTO) if isinstance(event, kind)]

    @property
    def plans(self) -> list[Plan]:
        return self.all(Plan)

    @property
    def reports(self) -> list[Report]:
        """Also those that a later one on the same region has replaced."""
        return [event for event in self._reports if isinstance(event, Report)]

    @property
    def class_ids(self) -> tuple[str, ...]:
        return self.classes.ids

    def verdicts(self, image: int) -> list[Verdict]:
        events = self.events_on(image)
        return verdicts_on(self.given_on(image), events, self.classes, self.weights)

    def given_on(self, image: int) -> Boxes:
        """Before any event on them, with the labels that their classes now have."""
        return self._given_rows(self._rows[image])

    def votes(self) -> list[tuple[int, int, dict[str, str | None]]]:
        """Each box's image and id, and by author the id of a class, or None for no object."""
        marks = self._in_sight
        columns = marks.image.tolist(), marks.id.tolist(), marks.optional['votes']
        return list(zip(*columns, strict=True))

    @cached_property
    def disputed(self) -> Boxes:
        """The boxes on which people disagree, so that someone is outvoted."""
        return self._in_sight.bare[self._in_sight.optional['disputed']]

    @cached_property
    def judged_ids(self) -> np.ndarray:
        """Of the boxes that anyone has a vote on."""
        return self._judged.id

    @cached_property
    def unreviewed(self) -> Annotations:
        """The given boxes before any event on them, in the classes that now stand."""
        boxes = self._given_rows(np.arange(len(self.given.boxes)))
        kept = boxes[boxes.label != NO_CLASS]
        return self.given.replace(categories=self.classes.categories, boxes=kept)

    @cached_property
    def standing(self) -> Boxes:
        """The boxes that people gave, drew or accepted. The given ones keep their order."""
        return self._marked(_Mark.STANDS)

    @cached_property
    def labels(self) -> Annotations:
        """The images, the classes and the boxes that stand."""
        images, closed = list(self.given.images), self._marked(_Mark.COMPLETE_CLASS)
        complete = set(closed.image[closed.label == _EVERY_CLASS].tolist())
        for i in complete ^ {i for i, image in enumerate(images) if image.complete}:
            images[i] = replace(images[i], complete=i in complete)
        labels = self.given.replace(images=tuple(images), categories=self.classes.categories)
        return labels.replace(boxes=self.standing).noting(*self._notes())

    @cached_property
    def deleted(self) -> Boxes:
        """All that people have rejected."""
        return self._marked(_Mark.REJECTED, _Mark.SLIP)

    @cached_property
    def rejected(self) -> Boxes:
        """Places where there is no object. A box that was deleted as a duplicate is none."""
        boxes = self._marked(_Mark.REJECTED) if self.class_ids else Boxes.of()
        objects = self.standing[~self.standing.crowd], self.corrected
        return boxes[~boxes.crowd & is_new(boxes, Boxes.concatenate(objects))]

    @cached_property
    def corrected(self) -> Boxes:
        """Boxes that lay on an object, which someone then gave other edges."""
        return self._marked(_Mark.CORRECTED)

    @cached_property
    def complete_regions(self) -> Boxes:
        """Parts of images in which every object has its box."""
        return self._marked(_Mark.COMPLETE_REGION)

    @cached_property
    def complete_classes(self) -> np.ndarray:
        """Images x classes; true where every object has its box."""
        closed = self._marked(_Mark.COMPLETE_CLASS)
        table = np.zeros((len(self.given.images), len(self.class_ids) + 1), bool)
        table[closed.image, closed.label] = True
        return table[:, :-1] | table[:, _EVERY_CLASS:]

    def declared(self, image: int) -> dict[str | None, bool]:
        """By a class's id, and under None for every class, whether the image is complete."""
        said = [event for event in self.events_on(image) if isinstance(event, Complete)]
        # Nobody has vouched for the objects that a merge brings into a class.
        for merge in self.all(MergeClass) if said else ():
            said = [e for e in said if e.class_id != merge.into or e.position > merge.position]
        return {None: self.given.images[image].complete} | {e.class_id: e.value for e in said}

    @property
    def image_sizes(self) -> np.ndarray:
        return np.array([image.size or (np.inf, np.inf) for image in self.given.images])

    def may_add(self, found: Boxes) -> np.ndarray:
        """Which found boxes may be objects that still lack a box."""
        return self.allows(found) & is_new(found, self.standing)

    def allows(self, found: Boxes) -> np.ndarray:
        """Likewise, but a box may repeat one that stands."""
        return ~self.complete_classes[found.image, found.label] & ~self.rules_out(found)

    def rules_out(self, found: Boxes) -> np.ndarray:
        """Which found boxes lie in a place that someone has looked at and settled."""
        settled = Boxes.concatenate([self.rejected, self.corrected])
        in_region = region_of(found, self.complete_regions, REPORT_MARGIN) >= 0
        return in_region | ~is_new(found, settled)

    def _copy(self) -> Evidence:
        """Without what has been worked out, which it is able to take over."""
        copy = object.__new__(Evidence)
        vars(copy).update({k: v for k, v in dict(vars(self)).items() if not hasattr(Evidence, k)})
        copy._earlier = self if '_marks' in vars(self) else copy._earlier
        return copy

    def _with(self, marks: Boxes) -> Evidence:
        copy = self._copy()
        vars(copy).update(_marks=marks, _earlier=None)
        return copy

    def _take(self, added: list[Event], removed: list[Event]) -> None:
        gone, self._by_photo = {event.id for event in removed}, dict(self._by_photo)

        def updated(events: Iterable[Event], more: Iterable[Event]) -> tuple[Event, ...]:
            return tuple(_in_order([*(event for event in events if event.id not in gone), *more]))

        new = bucketize(added, self._photo_of)
        for image in {*new, *map(self._photo_of, removed)}:
            self._by_photo[image] = updated(self.events_on(image), new.get(image, ()))
        self._reports = updated(self._reports, (e for e in added if isinstance(e, Report)))

        more, fewer = (Counter(chain(*map(classes_in, events))) for events in (added, removed))
        used, self._used = self._used, self._used + more - fewer
        general = any(not isinstance(event, PhotoEvent) for event in (*added, *removed))
        if general or used.keys() != self._used.keys():
            self.classes = Classes.of(self.given.categories, self.all(ClassEvent), self._used)
            self.weights = next((event.weights for event in reversed(self.all(Weigh))), {})

    def _photo_of(self, event: Event) -> int:
        if not isinstance(event, PhotoEvent):
            return _NO_PHOTO
        image = self.photos.find(event.photo, event.digest)
        return _OTHER_PHOTOS if image is None else image

    def _given_rows(self, rows: np.ndarray) -> Boxes:
        boxes = self.given.boxes[rows]
        return boxes.replace(label=self.classes.labels_of(self._given_ids)[boxes.label])

    @cached_property
    def _marks(self) -> Boxes:
        earlier, self._earlier = self._earlier, None
        if earlier is None:
            marks = self._marks_on(np.arange(len(self.given.images)))
        else:
            changed = self.changed_since(earlier)
            kept = earlier._marks[~np.isin(earlier._marks.image, changed)]
            marks = Boxes.concatenate([kept, self._marks_on(changed)])
        return _in_label_order(marks)

    @cached_property
    def _judged(self) -> Boxes:
        return self._marks[self._marks.optional['votes'].astype(bool)]

    @cached_property
    def _in_sight(self) -> Boxes:
        """The judged boxes that a page can show."""
        return self._judged[self._judged.optional['mark'] != _Mark.OF_REMOVED_CLASS]

    def _marked(self, *wanted: _Mark) -> Boxes:
        marks = self._marks[np.isin(self._marks.optional['mark'], wanted)]
        return marks.bare.replace(
            **{name: marks.optional[name] for name in (*self.given.boxes.optional, 'by')}
        )

    def _marks_on(self, images: np.ndarray) -> Boxes:
        """With the further columns ``mark``, ``order``, ``votes``, ``disputed`` and ``by``."""
        judged, others = [], []
        labels = {None: _EVERY_CLASS} | {id: label for label, id in enumerate(self.class_ids)}
        for image in images.tolist():
            if events := self.events_on(image):
                judged += [(image, verdict) for verdict in self.verdicts(image) if verdict.votes]
            regions = {event.region for event in events if isinstance(event, Report)}
            others += [(image, _Mark.COMPLETE_REGION, 0, region) for region in sorted(regions)]
            declared = (id for id, complete in self.declared(image).items() if complete)
            closed = (labels[id] for id in declared if id in labels)
            others += [(image, _Mark.COMPLETE_CLASS, label, (0, 0, 0, 0)) for label in closed]
        others += [
            (image, _Mark.CORRECTED, verdict.label, verdict.first)
            for image, verdict in judged
            if verdict.moved and verdict.label not in (None, NO_CLASS)
        ]
        image, mark, label, xywh = ([row[i] for row in others] for i in range(4))
        places = Boxes.of(xywh, image=image, label=label, mark=np.array(mark, np.uint8))

        verdicts = self._as_boxes(judged)
        rows = np.flatnonzero(np.isin(self.given.boxes.image, images))
        rows = rows[~np.isin(rows, verdicts.optional['order'])]
        untouched = self._given_rows(rows)
        hidden = np.where(untouched.label == NO_CLASS, _Mark.OF_REMOVED_CLASS, _Mark.STANDS)
        untouched = untouched.replace(mark=hidden.astype(np.uint8), order=rows)
        return Boxes.concatenate([verdicts, untouched, places])

    def _as_boxes(self, judged: list[tuple[int, Verdict]]) -> Boxes:
        judged = sorted(judged, key=lambda pair: pair[1].row < 0)
        rows = np.array([self._rows[i][v.row] for i, v in judged if v.row >= 0], np.intp)
        verdicts = [verdict for _, verdict in judged]
        new = Boxes.of(np.zeros((len(judged) - len(rows), 4)))
        boxes = Boxes.concatenate([self._given_rows(rows), new])
        since = [len(self.given.boxes) + verdict.since for verdict in verdicts[len(rows) :]]
        labels = [max(v.first_label, 0) if v.label is None else v.label for v in verdicts]
        origins = [_origin(verdict) for verdict in verdicts]
        return Boxes.of(
            [verdict.bbox for verdict in verdicts],
            image=[image for image, _ in judged],
            label=labels,
            annotator=boxes.annotator,
            origin=origins,
            crowd=[verdict.crowd for verdict in verdicts],
            extra=_objects(map(_extra, verdicts, boxes.extra)),
            id=[verdict.id for verdict in verdicts],
            **{name: column for name, column in boxes.optional.items() if name != 'by'},
            by=_objects(verdict.by or None for verdict in verdicts),
            votes=_objects(verdict.votes for verdict in verdicts),
            disputed=np.array([bool(verdict.outvoted) for verdict in verdicts], bool),
            mark=np.array([_mark(verdict) for verdict in verdicts], np.uint8),
            order=np.r_[rows, since].astype(np.intp),
        )

    def _notes(self) -> Iterator[str]:
        judged, given = self._judged, self.given.boxes
        rows, marks = judged.optional['order'], judged.optional['mark']
        stands, rejected = marks == _Mark.STANDS, marks == _Mark.REJECTED
        if len(judged):
            yield (
                f'People have drawn or accepted {counted(int(stands.sum()), "box")}, and rejected '
                f'{rejected.sum():,}.'
            )
        if len(disputed := self.disputed):
            yield (
                f'Someone is outvoted on {counted(len(disputed), "box")}, as on '
                f'{self.given.images[disputed.image[0]].file_name}. {WHERE_TO_SETTLE}'
            )
        was_given = rows < len(given)
        before, after = self._given_rows(rows[was_given]), judged[was_given]
        drawn = before.origin == Origin.DRAWN
        if deleted := np.count_nonzero(drawn & rejected[was_given]):
            yield f'Left out {counted(deleted, "drawn box")} that people deleted.'
        differs = (before.label != after.label) | (before.xywh != after.xywh).any(axis=1)
        if changed := np.count_nonzero(drawn & stands[was_given] & differs):
            yield f'People moved or relabelled {counted(changed, "drawn box")}.'
        if hidden := len(self._marked(_Mark.OF_REMOVED_CLASS)):
            yield f'Left out {counted(hidden, "box")} of classes that were removed.'
        elsewhere = self.events_on(_OTHER_PHOTOS)
        removed = {event.photo for event in elsewhere if isinstance(event, RemovePhoto)}
        if absent := sorted({event.photo for event in elsewhere} - removed):
            yield (
                f'What people said of {counted(len(absent), "photo")}, such as {absent[0]}, is '
                'kept but has no effect: the labels list no photo with that content.'
            )


def region_of(boxes: Boxes, regions: Boxes, margin: float = 0) -> np.ndarray:
    """The region that each box's centre lies in, by ``margin`` times its side, or else -1."""
    found = np.full(len(boxes), -1)
    if len(regions):
        region, row = near(regions, boxes, reach=0.501)
        start, sides, corners = boxes.xywh[row, :2], boxes.xywh[row, 2:], regions.xyxy[region]
        low, high = start + (0.5 - margin) * sides, start + (0.5 + margin) * sides
        inside = ((low >= corners[:, :2]) & (high < corners[:, 2:])).all(axis=1)
        found[row[inside]] = region[inside]
    return found


def _in_label_order(marks: Boxes) -> Boxes:
    """The given boxes as they were listed, and then the others as they were first spoken of."""
    return marks[np.lexsort((marks.image, marks.optional['order']))]


def _mark(verdict: Verdict) -> _Mark:
    if verdict.label is None:
        return _Mark.SLIP if verdict.is_slip else _Mark.REJECTED
    return _Mark.OF_REMOVED_CLASS if verdict.label == NO_CLASS else _Mark.STANDS


def _origin(verdict: Verdict) -> Origin:
    return Origin.DRAWN if verdict.origin == Origin.DRAWN else Origin.ACCEPTED


def _extra(verdict: Verdict, given: dict | None) -> dict | None:
    """A drawn box that was only confirmed is written as it was read."""
    untouched = not verdict.moved and verdict.label == verdict.first_label
    if verdict.row >= 0 and verdict.origin == Origin.DRAWN and untouched:
        verdict = replace(verdict, by='')
    extra = dict(given or {})
    if verdict.segmentation or (verdict.moved and extra.get('outlined_by')):
        extra = {k: v for k, v in extra.items() if k not in ('segmentation', 'outlined_by', 'area')}
    if verdict.segmentation:
        extra['segmentation'] = verdict.segmentation
    elif verdict.moved and not extra.get('segmentation'):
        extra.pop('area', None)
    if verdict.by:
        extra['attributes'] = {**extra.get('attributes', {}), 'by': verdict.by}
    return extra or None


def _objects(values: Iterable[object]) -> np.ndarray:
    return np.fromiter(values, object)


def _in_order(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=attrgetter('position'))
