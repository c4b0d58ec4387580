"""COCO's average precision, and plain precision and recall, by pycocotools."""

import contextlib
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from ..annotations import Annotations, Boxes, InputError
from ..annotations.problems import counted

_AT_50, _AT_75 = 0, 5  # among COCO's ten IoU thresholds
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


def score(found: Annotations, truth: Annotations) -> Scores:
    """Images and classes are joined by name, never by id."""
    evaluator, names, notes = _evaluate(found, truth)
    by_class = evaluator.eval['precision'][..., 0, 0].mean(axis=1)  # IoU threshold x class
    in_truth = np.flatnonzero(by_class[_AT_50] >= 0)
    per_image = list(filter(None, evaluator.evalImgs))
    counts = [~each['dtIgnore'][_AT_50].astype(bool) for each in per_image]
    right = sum(
        np.count_nonzero(e['dtMatches'][_AT_50][c]) for e, c in zip(per_image, counts, strict=True)
    )
    listed, objects = sum(map(np.count_nonzero, counts)), np.count_nonzero(~truth.boxes.crowd)
    return Scores(
        ap=float(by_class[:, in_truth].mean()),
        ap50=float(by_class[_AT_50, in_truth].mean()),
        ap75=float(by_class[_AT_75, in_truth].mean()),
        precision=float(right / max(listed, 1)),
        recall=float(right / objects),
        f1=float(2 * right / (listed + objects)),
        ap50_by_class={names[label]: float(by_class[_AT_50, label]) for label in in_truth},
        max_boxes=evaluator.params.maxDets[0],
        notes=notes,
    )


def average_precision(found: Annotations, truth: Annotations, iou: float) -> float:
    """As :attr:`Scores.ap50`, but at another IoU threshold, such as VinDr-CXR's 0.4."""
    evaluator, _, _ = _evaluate(found, truth, iou)
    precision = evaluator.eval['precision']
    return float(precision[precision >= 0].mean())


def _evaluate(
    found: Annotations, truth: Annotations, iou: float | None = None
) -> tuple[COCOeval, list[str], tuple[str, ...]]:
    """The finished evaluator, the names of its classes, and notes for the user."""
    if truth.boxes.crowd.all():
        raise InputError('The truth has no box to score against.')
    images = _image_indices(found, truth)
    names = list(dict.fromkeys(truth.class_names + found.class_names))
    labels = np.array([names.index(name) for name in found.class_names], int)
    boxes = found.boxes.replace(image=images[found.boxes.image], label=labels[found.boxes.label])
    boxes = boxes[(boxes.image != _UNKNOWN) & ~boxes.crowd]

    with contextlib.redirect_stdout(io.StringIO()):
        size = len(truth.images), len(names)
        evaluator = COCOeval(_coco(truth.boxes, *size), _coco(boxes, *size), 'bbox')
        evaluator.params.maxDets = [int(np.bincount(boxes.image, minlength=1).max())]
        evaluator.params.areaRng = [[-np.inf, np.inf]]
        if iou is not None:
            evaluator.params.iouThrs = np.array([iou])
        evaluator.evaluate()
        evaluator.accumulate()
    notes = _notes(int((images == _UNKNOWN).sum()), names[len(truth.categories) :])
    return evaluator, names, notes


def _image_indices(found: Annotations, truth: Annotations) -> np.ndarray:
    """By the whole name, or else by its last part where that is unique on both sides."""
    exact = {image.file_name: index for index, image in enumerate(truth.images)}
    ours, theirs = ([PureWindowsPath(i.file_name).name for i in s.images] for s in (found, truth))
    uses = Counter(ours) | Counter(theirs)
    short = {name: index for index, name in enumerate(theirs) if uses[name] == 1}
    indices = [
        exact.get(image.file_name, short.get(name, _UNKNOWN))
        for image, name in zip(found.images, ours, strict=True)
    ]
    if all(index == _UNKNOWN for index in indices):
        raise InputError('The found boxes and the truth have no image name in common.')
    return np.array(indices)


def _coco(boxes: Boxes, num_images: int, num_classes: int) -> COCO:
    columns = boxes.xywh, boxes.image, boxes.label, boxes.score, boxes.crowd
    rows = zip(*(column.tolist() for column in columns), strict=True)
    coco = COCO()
    coco.dataset = dict(
        images=[dict(id=index) for index in range(num_images)],
        categories=[dict(id=index) for index in range(num_classes)],
        annotations=[
            # From 1, because pycocotools takes a match with box 0 for no match.
            dict(
                id=id,
                bbox=xywh,
                area=1,
                image_id=image,
                category_id=label,
                score=score,
                iscrowd=crowd,
            )
            for id, (xywh, image, label, score, crowd) in enumerate(rows, start=1)
        ],
    )
    coco.createIndex()
    return coco


def _notes(unknown_images: int, unknown_classes: Sequence[str]) -> tuple[str, ...]:
    notes = []
    if unknown_images:
        notes.append(f'Left out {counted(unknown_images, "image")} that the truth does not list.')
    if unknown_classes:
        notes.append(f'The truth has no class {", ".join(unknown_classes)}: those boxes are false.')
    return tuple(notes)
