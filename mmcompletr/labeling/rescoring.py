"""What answers say of the boxes that nobody has looked at.

Two linear models correct the detector: one says whether a box is an object, the other which class
it has.
"""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
from scipy.special import expit, softmax

from .clues import CHANCE_AT_THRESHOLD, Chances, Clues

# Features are kept in half precision, and widened so many rows at a time.
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class Rescoring:
    """What was learned.

    Attributes:
        objects: Corrects the logit of being an object, by the clues and then the features.
        classes: Corrects the logit of each class, by the features and a constant.
    """

    objects: np.ndarray
    classes: np.ndarray

    @classmethod
    def stored(cls, tables: dict) -> Rescoring:
        return cls(*(np.array(tables[field.name], np.float32) for field in fields(cls)))

    def to_json(self) -> dict:
        return {name: table.tolist() for name, table in vars(self).items()}

    def __call__(self, clues: Clues) -> Chances:
        count, num_classes = len(clues.seen), self.classes.shape[1]
        real, label, named = np.empty(count), np.empty(count, np.intp), np.empty(count)
        for start in range(0, count, _ROWS_AT_ONCE):
            rows = np.s_[start : start + _ROWS_AT_ONCE]
            part = clues[rows]
            others, looks = part.besides_looks(num_classes), part.seen.features.astype(np.float32)
            by_others, by_looks = np.split(self.objects, [others.shape[1]])
            real[rows] = expit(part.object_prior + others @ by_others + looks @ by_looks)
            logits = part.class_prior(num_classes) + looks @ self.classes[:-1] + self.classes[-1]
            classes = softmax(logits, axis=1)
            label[rows], named[rows] = classes.argmax(axis=1), classes.max(axis=1)
        return Chances(real, label, named)


def best_cut(chances: np.ndarray, missing: float, num_known: int) -> float:
    """The chance from which boxes raise the expected F1, which is half of that F1.

    Args:
        missing: How many objects without a box there are expected to be.
    """
    cut = CHANCE_AT_THRESHOLD
    for _ in range(3):
        accepted = chances[chances >= cut]
        cut = (num_known + accepted.sum() + 1) / (2 * num_known + len(accepted) + missing + 2)
    return float(cut)
