"""Whose answer holds, where several people have answered on one box."""

from collections.abc import Iterable, Iterator

import numpy as np

from ...annotations import Annotations, Boxes, Category, Image
from ...fusion.class_model import fit_classes
from ...fusion.votes import Votes
from .journal import Answer

# Between people whom nothing else tells apart, the later one has these odds.
_LATER_ODDS = 2


def prevailing(by_box: Iterable[list[Answer]]) -> list[Answer]:
    """Each person's last word counts. Between people, BDC's model of confusions decides."""
    last_words = [
        [answer for answer in answers if answer is {a.by: a for a in answers}[answer.by]]
        for answers in by_box
    ]
    if any(len(set(map(_class_name, answers))) > 1 for answers in last_words):
        last_words = list(_likeliest(last_words))
    return [answers[-1] for answers in last_words]


def _likeliest(groups: list[list[Answer]]) -> Iterator[list[Answer]]:
    """Of each box's answers, those that name its likeliest class. No object is a class too."""
    answers = [answer for group in groups for answer in group]
    names, labels = np.unique([_class_name(answer) for answer in answers], return_inverse=True)
    people, annotators = np.unique([answer.by for answer in answers], return_inverse=True)
    members = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    # Each box stands for an image of its own, which only those who answered have seen.
    ballots = Annotations(
        tuple(Image(i, str(i)) for i in range(len(groups))),
        tuple(map(Category, range(len(names)), names)),
        Boxes.of(np.ones((len(answers), 4)), image=members, label=labels, annotator=annotators),
        tuple(people),
    )
    hint = np.full((len(groups), len(names)), -np.inf)
    hint[members, labels] = 0
    last = np.flatnonzero(np.diff(members, append=-1))
    hint[members[last], labels[last]] = np.log(_LATER_ODDS)
    chances, _ = fit_classes(Votes.of(ballots), members, np.ones(len(groups)), hint)
    for group, name in zip(groups, names[chances.argmax(axis=1)], strict=True):
        yield [answer for answer in group if _class_name(answer) == name]


def _class_name(answer: Answer) -> str:
    return answer.said.class_name if answer.said else ''
