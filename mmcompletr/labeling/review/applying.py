"""Bringing decisions to bear on labels, and on what a model finds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...annotations import Annotations, Boxes, Category, Origin
from ...annotations.geometry import iou
from ...annotations.problems import counted
from ..evidence import Evidence
from ..merging import is_new, near
from .decisions import ACCEPTED, REJECTED, SAME_EDGE, Decisions, Offer, as_boxes, positions_by_name

# A given box that overlaps a judged one by more than this is that box, drawn or fused again. It is
# far above SAME_OBJECT_IOU, lest a verdict fall on a neighbour that the person saw and let stand.
REDRAWN_IOU = 0.75

# From two tables of one length, an answer for each row.
Likeness = Callable[[Boxes, Boxes], np.ndarray]


@dataclass(frozen=True, eq=False)
class Reviewed(Evidence):
    """The evidence after a review, in which accepted boxes count as drawn ones.

    Attributes:
        decisions: All that are in force, also on images that the labels no longer list.
        offers: What later exports are to be compared with.
        answers: How many entries of the run's journal the decisions take in.
        joined: The photos that reviews have ever brought in.
    """

    decisions: Decisions = field(repr=False)
    offers: Sequence[Offer] = field(default=(), repr=False)
    answers: int = 0
    joined: tuple[str, ...] = ()


def apply_decisions(labels: Annotations, decisions: Decisions) -> Reviewed:
    """Correct ``labels``. Images and classes keep their positions, and new classes follow."""
    positions = positions_by_name(labels)
    listed = {name: decided for name, decided in decisions.items() if name in positions}
    labels = _with_new_classes(labels, listed)
    accepted, rejected = (boxes_with(verdict, labels, listed) for verdict in (ACCEPTED, REJECTED))

    # A drawn box goes only if it is the very one. Fused and found ones move from run to run.
    boxes = labels.boxes
    drawn = boxes.origin == Origin.DRAWN
    deleted = np.where(drawn, _any(boxes, rejected, _same_box), _any(boxes, rejected, _redrawn))
    replaced = ~drawn & _any(boxes, accepted, _redrawn)
    kept = boxes[~deleted & ~replaced]
    given = Boxes.concatenate([kept, accepted[~_any(accepted, kept, _redrawn)]])
    # A box that was only moved, resized or renamed lay on an object, and must not teach otherwise.
    negatives = rejected[~rejected.crowd & is_new(rejected, given[~given.crowd])]

    images, complete = list(labels.images), np.zeros((len(positions), len(labels.categories)), bool)
    for name, decided in listed.items():
        i = positions[name]
        complete[i] = [decided.complete_classes.get(each, False) for each in labels.class_names]
        if decided.complete is not None:
            images[i] = replace(images[i], complete=decided.complete)
    complete[[image.complete for image in images]] = True

    notes = []
    if listed:
        declared = sum(bool(decided.complete) for decided in listed.values())
        notes.append(
            f'The review accepts {counted(len(accepted), "box")}, rejects {len(rejected):,} and '
            f'declares {counted(declared, "image")} complete.'
        )
    if removed := np.count_nonzero(deleted & drawn):
        notes.append(
            f'Left out {counted(removed, "drawn box")} that the review deleted or changed.'
        )
    if absent := [name for name in decisions if name not in positions]:
        notes.append(
            f'The decisions on {counted(len(absent), "image")} that the labels do not list, such '
            f'as {absent[0]}, have no effect.'
        )
    corrected = labels.replace(images=tuple(images), boxes=given).noting(*notes)
    return Reviewed(corrected, negatives, complete, decisions)


def _with_new_classes(labels: Annotations, decisions: Decisions) -> Annotations:
    accepted, named = set(), set()
    for decided in decisions.values():
        accepted |= {box.class_name for box, said in decided.verdicts.items() if said == ACCEPTED}
        named |= {*(box.class_name for box in decided.verdicts), *decided.complete_classes}
    if new := sorted(accepted.difference(labels.class_names)):
        first_id = max((category.id for category in labels.categories), default=0) + 1
        added = tuple(Category(id, name) for id, name in enumerate(new, first_id))
        labels = labels.replace(categories=labels.categories + added)
        labels = labels.noting(f'The review adds classes: {", ".join(map(repr, new))}.')
    if unknown := sorted(named.difference(labels.class_names)):
        names = ', '.join(map(repr, unknown))
        return labels.noting(
            f'The decisions on classes that the labels lack have no effect: {names}.'
        )
    return labels


def boxes_with(verdict: str, labels: Annotations, decisions: Decisions) -> Boxes:
    return as_boxes(
        labels,
        (
            (name, box)
            for name, decided in decisions.items()
            for box, said in decided.verdicts.items()
            if said == verdict
        ),
    )


def _any(boxes: Boxes, others: Boxes, alike: Likeness) -> np.ndarray:
    """Which boxes are like one of ``others`` that has their image, class and crowd flag."""
    # Grown a little, so that a box with no area reaches its own rounded copy.
    their_rows, rows = near(others.replace(xywh=others.xywh + np.array([0, 0, 1, 1])), boxes, 1)
    here, there = boxes[rows], others[their_rows]
    same_kind = (here.label == there.label) & (here.crowd == there.crowd)
    return np.isin(np.arange(len(boxes)), rows[alike(here, there) & same_kind])


def _same_box(a: Boxes, b: Boxes) -> np.ndarray:
    return (np.abs(a.xyxy - b.xyxy) <= SAME_EDGE).all(axis=1)


def _redrawn(a: Boxes, b: Boxes) -> np.ndarray:
    return _same_box(a, b) | (iou(a.xyxy, b.xyxy) > REDRAWN_IOU)
