"""Boxes as the pages take them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..annotations import Boxes, Origin
from ..annotations.outlines import Outline
from .events import DECIMALS
from .identity import NO_CLASS
from .verdicts import Verdict

SCORE_DECIMALS = 4

Json = dict[str, Any]


def found_rows(boxes: Boxes, added: np.ndarray, class_ids: tuple[str, ...]) -> list[Json]:
    return _rows(boxes, np.where(added, 'added', 'candidate').tolist(), class_ids)


def peoples_rows(
    boxes: Boxes, verdicts: Iterable[Verdict], offered: Mapping[int, Json], ids: tuple[str, ...]
) -> list[Json]:
    """Of those on a photo that stand or were deleted. ``before`` is what a withdrawal brings back.

    Args:
        offered: By id, the rows that the boxes would have if nobody had settled them.
    """
    rows = _rows(boxes, ['given'] * len(boxes), ids)
    judged = {verdict.id: verdict for verdict in verdicts if verdict.votes}
    for row in rows:
        if not (verdict := judged.get(row['id'])):
            continue
        drawn = verdict.row < 0 and verdict.origin == Origin.DRAWN
        row['state'] = 'rejected' if verdict.label is None else 'drawn' if drawn else 'accepted'
        row['outvoted'] = verdict.outvoted
        if verdict.id in offered:
            row['before'] = {k: offered[verdict.id][k] for k in ('class', 'bbox', 'score', 'state')}
        elif verdict.row >= 0 and verdict.first_label != NO_CLASS:
            bbox = [round(side, DECIMALS) for side in verdict.first]
            row['before'] = {'class': ids[verdict.first_label], 'bbox': bbox, 'state': 'given'}
    return rows


def _rows(boxes: Boxes, states: Iterable[str], class_ids: tuple[str, ...]) -> list[Json]:
    columns = {
        'id': boxes.id.tolist(),
        'class': [class_ids[label] for label in boxes.label.tolist()],
        'bbox': boxes.xywh.round(DECIMALS).tolist(),
        'score': boxes.score.round(SCORE_DECIMALS).tolist(),
        'crowd': boxes.crowd.tolist(),
        'by': boxes.by,
        'state': states,
    }
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for row, extra in zip(rows, boxes.extra, strict=True):
        if outline := Outline.of(extra):
            row['outline'] = outline.segmentation
    return rows
