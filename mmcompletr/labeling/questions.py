"""Choosing the boxes that are most worth a person's look."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..annotations import Boxes
from .assessment import Assessment
from .doubts import Reason
from .review.decisions import ImageDecisions, NamedBox

# Questions are chosen among this many times as many of the most valuable.
_POOL = 16
# A question loses this share of its value to an earlier one that looks the same, and these shares
# to one on the same image and to one of the same class.
_LOSS_TO_LOOKS, _LOSS_TO_IMAGE, _LOSS_TO_CLASS = 0.6, 0.01, 0.02
# The cosine of two looks is raised to this power, so that only near copies count as the same. An
# answer mostly mends its own box, and mere likeness would drive a batch to boxes of little value.
_LIKENESS_POWER = 8
# A given box with less doubt than this is not worth asking about, even if nothing else is left.
_LEAST_DOUBT = 0.02


@dataclass(frozen=True)
class Question:
    """Is there an object in this box, and of which class?

    Attributes:
        bbox: Left, top, width and height, in pixels as displayed.
        class_name: The class that the box has now.
        reason: 'found' for a candidate. For a given box, what looks wrong with it: 'wrong class',
            'no object', 'duplicate' or 'disputed'.
    """

    file_name: str
    bbox: tuple[float, ...]
    class_name: str
    reason: str = Reason.FOUND.value


def choose(
    assessment: Assessment, doubts: Mapping[Reason, np.ndarray], count: int
) -> list[Question]:
    """``doubts`` are those on the given boxes. The best question comes first."""
    seen, labels = assessment.assessor.seen, assessment.evidence.labels
    gains = _expected_gains(assessment)
    rows = _largest(gains, _POOL * count)
    rows = rows[assessment.unsettled[rows]]
    picks, worth = _varied(assessment.boxes[rows], seen.features[rows], gains[rows], count)
    options = [(assessment.boxes[rows[picks]], worth, [Reason.FOUND] * len(picks))]

    # Answers on given boxes teach little, so those count in full however alike they are.
    given, table = assessment.assessor.findings.given.boxes, np.array([*doubts.values()])
    doubted = np.flatnonzero(table.max(axis=0) >= _LEAST_DOUBT)
    reasons = [[*doubts][fault] for fault in table[:, doubted].argmax(axis=0)]
    options.append((given[doubted], table[:, doubted].max(axis=0), reasons))

    ranked = []
    for boxes, worth, reasons in options:
        named = NamedBox.all_of(boxes, labels.class_names)
        for box, image, value, reason in zip(named, boxes.image, worth, reasons, strict=True):
            name = labels.images[image].file_name
            if box not in assessment.evidence.decisions.get(name, ImageDecisions()).verdicts:
                ranked.append((value, Question(name, box.xywh, box.class_name, reason.value)))
    return [question for _, question in sorted(ranked, key=lambda pair: -pair[0])[:count]]


def doubt_ahead(assessment: Assessment, count: int = 25) -> float:
    """The share of about the next ``count`` answers that is expected to change a label."""
    rows = _largest(_expected_gains(assessment), _POOL * count)[:: _POOL // 4][:count]
    chances, accepted = assessment.chances, assessment.accepted[rows]
    changes = np.where(accepted, 1 - chances.right[rows], chances.real[rows])
    return float(changes @ assessment.unsettled[rows] / count)


def _expected_gains(assessment: Assessment) -> np.ndarray:
    """By how much an answer is expected to raise the F1, in units of about one mended box.

    A right box is worth 1 - cut, and a wrong one costs the cut.
    """
    chances, cut = assessment.chances, assessment.cut
    gain = chances.real * (1 - cut) - assessment.accepted * (chances.right - cut)
    return np.where(assessment.unsettled, 2 * gain, -1)


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Their rows, from the largest down."""
    rows = np.argpartition(-values, min(count, len(values) - 1))[:count]
    return rows[np.lexsort((rows, -values[rows]))]


def _varied(
    boxes: Boxes, features: np.ndarray, values: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are worth most beside those before them, and their worth."""
    looks = features.astype(np.float32)
    looks /= np.linalg.norm(looks, axis=1, keepdims=True).clip(1e-6)
    picks, worth = np.zeros((2, min(count, len(boxes))))
    left = values.clip(0)
    for turn in range(len(picks)):
        best = left.argmax()
        picks[turn], worth[turn] = best, left[best]
        left *= 1 - _LOSS_TO_LOOKS * (looks @ looks[best]).clip(0, 1) ** _LIKENESS_POWER
        left *= 1 - _LOSS_TO_IMAGE * (boxes.image == boxes.image[best])
        left *= 1 - _LOSS_TO_CLASS * (boxes.label == boxes.label[best])
        left[best] = -np.inf
    return picks.astype(np.intp), worth
