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
    are each box's own rival answers, under every turn and flip of their numbers, to favour none.
    """
    if not (boxes := [verdicts for verdicts in boxes if len(verdicts) > 1]):
        return {}
    names = sorted({name for verdicts in boxes for name in verdicts})
    box, person, rival = np.transpose(
        [
            (i, names.index(name), list(dict.fromkeys(verdicts.values())).index(said))
            for i, verdicts in enumerate(boxes)
            for name, said in verdicts.items()
        ]
    )
    classes = max(2, rival.max() + 1)
    turns = np.arange(classes)[:, None]
    label = np.r_[turns + rival, turns - rival].ravel() % classes
    copies, unused = 2 * classes, np.empty(0)
    votes = Votes(
        unused, unused, unused, label, np.tile(person, copies), (*names,), classes, unused
    )
    members = (box + len(boxes) * np.arange(copies)[:, None]).ravel()
    real = np.full(copies * len(boxes), 1 / copies)
    truth, _ = fit_classes(votes, members, real, np.zeros(classes), _PRIOR.sum() / classes)
    compared, right = np.bincount(person), np.bincount(person, truth[box, rival])
    posteriors = (_PRIOR + np.c_[right, compared - right]).tolist()
    return {name: Reliability(int(compared[i]), *posteriors[i]) for i, name in enumerate(names)}
