"""Working out a person's answers from the boxes that they submitted for an image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..annotations.geometry import iou, to_xywh, to_xyxy
from ..fusion.matching import one_to_one
from ..labeling.merging import SAME_OBJECT_IOU
from ..labeling.review.decisions import NamedBox, same_places


class Correction(NamedTuple):
    """A drawn box has no ``before``, a deleted one no ``after``, and a kept one the same twice."""

    before: NamedBox | None
    after: NamedBox | None


def corrections(
    shown: Sequence[NamedBox],
    standing: Sequence[NamedBox],
    submitted: Sequence[NamedBox],
    size: tuple[int, int],
) -> list[Correction]:
    """What the submitted boxes say that is new.

    Args:
        shown: The boxes that the person started from. Only these can have been deleted.
        standing: The boxes that people have given or accepted so far.
        size: Of the image, to which the boxes were cut for showing.
    """
    before = list(dict.fromkeys([*shown, *standing]))
    old, new = within(_table(before), size), _table(submitted)
    overlap, unmoved = iou(to_xyxy(old)[:, None], to_xyxy(new)), same_places(old, new)
    rows, columns = np.nonzero((overlap > SAME_OBJECT_IOU) | unmoved)
    renamed = [
        before[i].class_name != submitted[j].class_name for i, j in zip(rows, columns, strict=True)
    ]
    was_shown = rows < len(set(shown))
    # Where boxes lie on top of each other, the one that needs the least change is meant.
    taken = one_to_one(
        rows, columns, 2 * was_shown + overlap[rows, columns] - 0.1 * np.array(renamed)
    )
    source = dict(zip(columns[taken].tolist(), rows[taken].tolist(), strict=True))

    kept = {before[row] for row in source.values()}
    said = [Correction(box, None) for box in dict.fromkeys(shown) if box not in kept]
    for column, box in enumerate(submitted):
        if (row := source.get(column)) is None:
            said.append(Correction(None, box))
            continue
        after = box._replace(xywh=before[row].xywh) if unmoved[row, column] else box
        if after != before[row] or after not in standing:
            said.append(Correction(before[row], after))
    return said


def within(xywh: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return to_xywh(to_xyxy(xywh).clip(0, size * 2))


def _table(boxes: Sequence[NamedBox]) -> np.ndarray:
    return np.reshape([box.xywh for box in boxes], (-1, 4))
