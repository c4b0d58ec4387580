"""How far each person's answers can be trusted, from the boxes that several have answered on."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, betaincinv

from ..fusion.class_model import fit_classes
from ..fusion.votes import Votes

# What each person said of one box: its class's id, or None for no object.
Verdicts = Mapping[str, int | None]

# Before any comparison, a person counts as having given so many right and wrong answers.
_PRIOR = np.array([4.5, 0.5])
# Someone is named as careless if it is this likely that they are right less often than this.
_SURE, _CAREFUL = 0.9, 0.9


class Reliability(NamedTuple):
    """The Beta posterior of a person's share of right answers, after ``compared`` ones."""

    compared: int = 0
    right: float = _PRIOR[0]
    wrong: float = _PRIOR[1]

    @property
    def accuracy(self) -> float:
        return self.right / (self.right + self.wrong)

    @property
    def interval(self) -> list[float]:
        """At 90%."""
        return betaincinv(self.right, self.wrong, [0.05, 0.95]).tolist()

    @property
    def log_odds(self) -> float:
        return float(np.log(self.right / self.wrong))

    @property
    def doubt(self) -> float:
        """The probability that they are not careful."""
        return float(betainc(self.right, self.wrong, _CAREFUL))

    @property
    def is_careless(self) -> bool:
        return self.doubt >= _SURE


def rate_people(boxes: Sequence[Verdicts]) -> dict[str, Reliability]:
    """By BDC's class model. Only those who share a box with somebody else are rated.

    A few dozen comparisons cannot fill a confusion matrix over all classes. So the model's classes
    are each box's own rival answers, numbered in turns so that no number is favoured.
    """
    if not (boxes := [verdicts for verdicts in boxes if len(verdicts) > 1]):
        return {}
    names = sorted({name for verdicts in boxes for name in verdicts})
    rivals = [list(dict.fromkeys(verdicts.values())) for verdicts in boxes]
    classes = max(2, *map(len, rivals))
    box, person, label = np.transpose(
        [
            (i, names.index(name), (rivals[i].index(said) + i) % classes)
            for i, verdicts in enumerate(boxes)
            for name, said in verdicts.items()
        ]
    )
    unused = np.empty(0)
    votes = Votes(unused, unused, unused, label, person, tuple(names), classes, unused)
    no_evidence = np.zeros((len(boxes), classes))
    truth, _ = fit_classes(votes, box, np.ones(len(boxes)), no_evidence, _PRIOR.sum() / classes)
    compared, right = np.bincount(person), np.bincount(person, truth[box, label])
    posteriors = (_PRIOR + np.c_[right, compared - right]).tolist()
    return {name: Reliability(int(compared[i]), *posteriors[i]) for i, name in enumerate(names)}
