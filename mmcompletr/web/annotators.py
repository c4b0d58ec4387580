"""Each annotator's errors, for the report of a crowd."""

from typing import Any

import numpy as np

from ..fusion import Consensus, rate_annotators
from ..fusion.votes import Votes

# In a confusion matrix: the class of a box that is on no object, or of an object with no box.
NOTHING = -1


def annotator_rows(consensus: Consensus) -> list[dict[str, Any]]:
    """The rows of ``annotators.csv``, best first, with None for unknown and with ``confusion``."""
    columns = rate_annotators(consensus)
    rows = [
        {name: None if value != value else value for name, value in zip(columns, row, strict=True)}
        for row in zip(*(column.tolist() for column in columns.values()), strict=True)
    ]
    for row, cells in zip(rows, confusions(consensus), strict=True):
        row['confusion'] = cells
    return [rows[i] for i in np.argsort(-columns['agreement'], kind='stable')]


def confusions(consensus: Consensus) -> list[list[list[int]]]:
    """For each annotator, the cells that are not 0: class of the object, class drawn, count."""
    votes, objects = Votes.of(consensus.labels), consensus.boxes
    members, people = consensus.members[votes.rows], len(votes.annotators)
    real = consensus.accepted & ~objects.crowd
    hit = (members >= 0) & real[members]
    truth = np.where(hit, objects.label[members], NOTHING)
    drawn, counts = np.unique(
        np.c_[votes.annotator, truth, votes.label], axis=0, return_counts=True
    )

    present = np.zeros((len(consensus.labels.images), votes.classes))
    np.add.at(present, (objects.image[real], objects.label[real]), 1)
    missed = (votes.saw.T @ present).astype(int)
    found = np.unique(np.c_[votes.annotator, members][hit], axis=0)
    np.subtract.at(missed, (found[:, 0], objects.label[found[:, 1]]), 1)

    cells: list[list[list[int]]] = [[] for _ in range(people)]
    for who, *cell in np.c_[drawn, counts].tolist():
        cells[who].append(cell)
    for who, label in np.argwhere(missed > 0).tolist():
        cells[who].append([label, NOTHING, int(missed[who, label])])
    return cells
