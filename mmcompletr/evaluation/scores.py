"""COCO's average precision, and plain precision and recall."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..annotations import Annotations, Boxes, InputError
from ..annotations.joining import match_images
from ..annotations.names import as_path
from ..annotations.problems import counted
from .matching import match_boxes

_IOUS = np.linspace(0.5, 0.95, 10)
_AT_50, _AT_75 = 0, 5
_RECALLS = np.linspace(0, 1, 101)
_UNKNOWN = -1


@dataclass(frozen=True)
class Scores:
    """Each figure runs from 0 to 1.

    Attributes:
        ap: Averaged over the truth's classes and the IoU thresholds 0.5 to 0.95.
        precision: Over all boxes whatever their score, at IoU 0.5; likewise ``recall`` and ``f1``.
        max_boxes: The most found boxes on one image. All were scored.
    """

    ap: float
    ap50: float
    ap75: float
    precision: float
    recall: float
    f1: float
    ap50_by_class: dict[str, float]
    max_boxes: int
    notes: tuple[str, ...] = ()


class _Outcome(NamedTuple):
    """``right`` and ``wrong`` are IoU thresholds x ``boxes``; one on a crowd region is neither."""

    boxes: Boxes
    right: np.ndarray
    wrong: np.ndarray
    notes: tuple[str, ...]


def score(found: Annotations, truth: Annotations) -> Scores:
    """Images and classes are joined by name, never by id."""
    outcome = _judge(found, truth, _IOUS)
    by_class = _precisions_by_class(outcome, truth)
    by_iou = np.mean(list(by_class.values()), axis=0)
    right = np.count_nonzero(outcome.right[_AT_50])
    listed = right + np.count_nonzero(outcome.wrong[_AT_50])
    objects = np.count_nonzero(~truth.boxes.crowd)
    return Scores(
        ap=float(by_iou.mean()),
        ap50=float(by_iou[_AT_50]),
        ap75=float(by_iou[_AT_75]),
        precision=float(right / max(listed, 1)),
        recall=float(right / objects),
        f1=float(2 * right / (listed + objects)),
        ap50_by_class={name: float(ap[_AT_50]) for name, ap in by_class.items()},
        max_boxes=int(np.bincount(outcome.boxes.image, minlength=1).max()),
        notes=outcome.notes,
    )


def average_precision(found: Annotations, truth: Annotations, iou: float) -> float:
    """As :attr:`Scores.ap50`, but at another IoU threshold, such as VinDr-CXR's 0.4."""
    by_class = _precisions_by_class(_judge(found, truth, np.array([iou])), truth)
    return float(np.mean(list(by_class.values())))


def _judge(found: Annotations, truth: Annotations, ious: np.ndarray) -> _Outcome:
    """With the found boxes on the truth's images and classes, from the highest score down."""
    if truth.boxes.crowd.all():
        raise InputError('The truth has no box to score against.')
    images = _image_indices(found, truth)
    names = list(dict.fromkeys(truth.class_names + found.class_names))
    labels = np.array([names.index(name) for name in found.class_names], int)
    boxes = found.boxes.replace(image=images[found.boxes.image], label=labels[found.boxes.label])
    boxes = boxes[(boxes.image != _UNKNOWN) & ~boxes.crowd]
    boxes = boxes[np.lexsort([boxes.image, -boxes.score])]
    right, on_crowd = match_boxes(boxes, truth.boxes, ious)
    notes = _notes(int((images == _UNKNOWN).sum()), names[len(truth.categories) :])
    return _Outcome(boxes, right, ~right & ~on_crowd, notes)


def _precisions_by_class(outcome: _Outcome, truth: Annotations) -> dict[str, np.ndarray]:
    """For each class that the truth has objects of, its average precision at each threshold."""
    objects = np.bincount(truth.boxes.label[~truth.boxes.crowd])
    by_class = {}
    for label in np.flatnonzero(objects):
        rows = np.flatnonzero(outcome.boxes.label == label)
        curves = zip(outcome.right[:, rows], outcome.wrong[:, rows], strict=True)
        by_class[truth.class_names[label]] = np.array(
            [_area_under(right[right | wrong], objects[label]) for right, wrong in curves]
        )
    return by_class


def _area_under(right: np.ndarray, objects: int) -> float:
    """The mean, over 101 levels of recall, of the best precision at that recall or above."""
    hits = right.cumsum()
    precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
    best = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best[np.searchsorted(hits / objects, _RECALLS)].mean())


def _image_indices(found: Annotations, truth: Annotations) -> np.ndarray:
    """By the whole name, by its last part where that is unique on both sides, or as files join."""
    exact = {image.file_name: index for index, image in enumerate(truth.images)}
    ours, theirs = ([as_path(i.file_name).name for i in s.images] for s in (found, truth))
    uses = Counter(ours) | Counter(theirs)
    short = {name: index for index, name in enumerate(theirs) if uses[name] == 1}
    indices = np.array(
        [
            exact.get(image.file_name, short.get(name, _UNKNOWN))
            for image, name in zip(found.images, ours, strict=True)
        ],
        int,
    )
    rest, free = np.flatnonzero(indices == _UNKNOWN), np.setdiff1d(range(len(theirs)), indices)
    matches = match_images([found.images[i] for i in rest], [truth.images[j] for j in free])
    indices[rest[list(matches)]] = free[list(matches.values())]
    if (indices == _UNKNOWN).all():
        raise InputError('The found boxes and the truth have no image name in common.')
    return indices


def _notes(unknown_images: int, unknown_classes: Sequence[str]) -> tuple[str, ...]:
    notes = []
    if unknown_images:
        notes.append(f'Left out {counted(unknown_images, "image")} that the truth does not list.')
    if unknown_classes:
        notes.append(f'The truth has no class {", ".join(unknown_classes)}: those boxes are false.')
    return tuple(notes)
