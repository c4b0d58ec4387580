"""Choosing the boxes that are most worth a person's look."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import PIL.Image
from scipy.optimize import minimize
from scipy.special import expit, softmax

from ..annotations import Boxes, Image, Origin
from ..annotations.geometry import iou
from ..annotations.problems import counted
from ..formats.notebook import gallery
from ..formats.pictures import crop_of
from .assessment import Assessment, best_matches
from .events import DECIMALS
from .merging import same_object

if TYPE_CHECKING:
    import pandas

# A notebook stores every picture that it shows.
_SHOWN = 50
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
# Two boxes that overlap by more than this are as likely one object as two.
_DUPLICATE_IOU = 0.75
# A model that trained on a box and still scores it so many logits under its threshold sees nothing
# there. More often than not it is a hard object, so the doubt stays small.
_UNSEEN_MARGIN, _UNSEEN_DOUBT = -1.5, 0.03
_RIDGE = 1.0
# What is expected of the share of wrong classes, and how many boxes that belief is worth.
_USUAL_SWAPS, _PRIOR_BOXES = 0.01, 50
# Fewer boxes than this say too little of what their class looks like.
_LEAST_OF_A_CLASS = 5


class Reason(str, Enum):
    """Why a box is asked about."""

    FOUND = 'found'
    WRONG_CLASS = 'wrong class'
    NO_OBJECT = 'no object'
    DUPLICATE = 'duplicate'
    DISPUTED = 'disputed'


@dataclass(frozen=True)
class Question:
    """Is there an object in this box, and of which class?

    Attributes:
        bbox: Left, top, width and height, in pixels as displayed.
        class_name: The class that the box has now.
        reason: 'found' for a candidate. For a given box, what looks wrong with it: 'wrong class',
            'no object', 'duplicate' or 'disputed'.
        box: The box's id, and ``class_id`` that of its class.
    """

    file_name: str
    bbox: tuple[float, ...]
    class_name: str
    reason: str = Reason.FOUND.value
    box: int | None = field(default=None, compare=False, repr=False)
    class_id: str | None = field(default=None, compare=False, repr=False)
    _photo: Image | None = field(default=None, compare=False, repr=False)

    def picture(self, side: int = 300) -> PIL.Image.Image:
        """The box, with some of what is around it."""
        return crop_of(self._photo or Image(0, self.file_name), self.bbox, side)

    def _repr_html_(self) -> str:
        return gallery(self.file_name, [(self.picture(), self._caption)], 300)

    @property
    def _caption(self) -> str:
        return self.class_name + ('?' if self.reason == Reason.FOUND else f': {self.reason}?')


class Questions(list[Question]):
    """A list that a notebook shows as numbered crops."""

    @property
    def counts(self) -> dict[str, int]:
        """How many there are of each class."""
        return dict(Counter(question.class_name for question in self))

    def to_pandas(self) -> pandas.DataFrame:
        import pandas

        rows = [(each.file_name, each.class_name, *each.bbox, each.reason) for each in self]
        columns = ['image', 'class', 'x', 'y', 'width', 'height', 'reason']
        return pandas.DataFrame(rows, columns=columns)

    def _repr_html_(self) -> str:
        shown = enumerate(self[:_SHOWN])
        crops = ((each.picture(200), f'[{i}] {each._caption}') for i, each in shown)
        more = f', of which these are the first {_SHOWN}' * (len(self) > _SHOWN)
        return gallery(f'{counted(len(self), "question")}{more}.', crops, 140)


# No answer changes the doubts on the given boxes, so they last as long as the scorer's inputs.
_doubts: WeakKeyDictionary[Boxes, dict[Reason, np.ndarray]] = WeakKeyDictionary()


def choose(assessment: Assessment, count: int) -> Questions:
    """The best question comes first."""
    evidence, gains = assessment.evidence, _expected_gains(assessment)
    rows = _largest(gains, _POOL * count)
    rows = rows[assessment.unsettled[rows]]
    found = assessment.detections[rows]
    picks, worth = _varied(found, assessment.inputs.features[rows], gains[rows], count)

    # Answers on given boxes teach little, so those count in full however alike they are.
    if (doubts := _doubts.get(assessment.inputs)) is None:
        doubts = _doubts[assessment.inputs] = _doubts_on_given(assessment)
    given, table = evidence.unreviewed.boxes, np.array([*doubts.values()])
    doubted = (table.max(axis=0) >= _LEAST_DOUBT) & ~np.isin(given.id, evidence.judged_ids)
    reasons = [Reason.FOUND] * len(picks) + [[*doubts][i] for i in table[:, doubted].argmax(axis=0)]

    boxes = Boxes.concatenate([found[picks], given[doubted].bare])
    best = np.argsort(-np.r_[worth, table[:, doubted].max(axis=0)], kind='stable')[:count]
    return Questions(
        Question(
            evidence.given.images[boxes.image[row]].file_name,
            tuple(boxes.xywh[row].round(DECIMALS).tolist()),
            evidence.classes.categories[boxes.label[row]].name,
            reasons[row].value,
            int(boxes.id[row]),
            evidence.class_ids[boxes.label[row]],
            evidence.given.images[boxes.image[row]],
        )
        for row in best
    )


def doubt_ahead(assessment: Assessment, count: int = 25) -> float:
    """The share of about the next ``count`` answers that is expected to change a label."""
    rows = _largest(_expected_gains(assessment), _POOL * count)[:: _POOL // 4][:count]
    chances, accepted = assessment.probabilities, assessment.accepted[rows]
    changes = np.where(accepted, 1 - chances.right[rows], chances.real[rows])
    return float(changes @ assessment.unsettled[rows] / count)


def _expected_gains(assessment: Assessment) -> np.ndarray:
    """By how much an answer is expected to raise the F1, in units of about one mended box.

    A right box is worth 1 - cut, and a wrong one costs the cut.
    """
    chances, cut = assessment.probabilities, assessment.cut
    gain = chances.real * (1 - cut) - assessment.accepted * (chances.right - cut)
    return np.where(assessment.unsettled, 2 * gain, -1)


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Their rows, from the largest down."""
    if not len(values):
        return np.empty(0, np.intp)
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


def _doubts_on_given(assessment: Assessment) -> dict[Reason, np.ndarray]:
    """For each fault, the probability that each given box has it, roughly."""
    given, inputs = assessment.evidence.unreviewed.boxes, assessment.inputs
    rows = best_matches(given, inputs)
    sighted, wrong_class = rows >= 0, np.zeros(len(given))
    features = inputs.features[rows[sighted]]
    wrong_class[sighted] = _swap_chances(features.astype(float), given.label[sighted])
    unseen = np.r_[inputs.optional['margin'], -np.inf][rows] < _UNSEEN_MARGIN
    doubts = {
        Reason.WRONG_CLASS: wrong_class,
        Reason.NO_OBJECT: _UNSEEN_DOUBT * unseen * assessment.findings.trained,
        Reason.DUPLICATE: 0.5 * _repeats(given),
        Reason.DISPUTED: (1 - given.score) * (given.origin == Origin.FUSED),
    }
    askable = ~given.crowd & (given.xywh[:, 2:] > 0).all(axis=1)
    return {reason: chances * askable for reason, chances in doubts.items()}


def _swap_chances(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The chance that each box has the wrong class, going by all the others.

    The detector cannot tell, as it learned from these very labels. Ridge regression can leave each
    box out in closed form.
    """
    _, labels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    judged = counts[labels] >= _LEAST_OF_A_CLASS
    if len(counts) < 2 or not features.size or not judged.any():
        return np.zeros(len(labels))
    inputs, targets = np.c_[features, np.ones(len(labels))], np.eye(len(counts))[labels]
    solved = np.linalg.solve(inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1]), inputs.T)
    leverage = (inputs * solved.T).sum(axis=1, keepdims=True)
    left_out = (inputs @ (solved @ targets) - leverage * targets) / (1 - leverage)

    def explanations(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The chance of each label as a right one, and as a swapped one."""
        sharpness, share = np.exp(parameters[0]), expit(parameters[1])
        own = (softmax(sharpness * left_out, axis=1) * targets).sum(axis=1)
        return (1 - share) * own, share * (1 - own) / (len(counts) - 1)

    def cost(parameters: np.ndarray) -> float:
        share = expit(parameters[1])
        belief = _USUAL_SWAPS * np.log(share) + (1 - _USUAL_SWAPS) * np.log1p(-share)
        return -np.log(np.add(*explanations(parameters))[judged]).sum() - _PRIOR_BOXES * belief

    right, wrong = explanations(minimize(cost, (2, -4), bounds=[(0, 4), (-8, -1)]).x)
    return judged * wrong / (right + wrong)


def _repeats(boxes: Boxes) -> np.ndarray:
    """The later of two boxes on one object. An answer could not tell exact copies apart."""
    rows, others = same_object(boxes, boxes)
    a, b = boxes[rows], boxes[others]
    copies = (a.label == b.label) & (np.abs(a.xyxy - b.xyxy) <= 0.2).all(axis=1)
    repeats = (rows > others) & ~b.crowd & ~copies & (iou(a.xyxy, b.xyxy) > _DUPLICATE_IOU)
    return np.isin(np.arange(len(boxes)), rows[repeats])
