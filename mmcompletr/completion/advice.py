"""What a user should know before trusting a completion, and what to draw next."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..annotations import Origin
from ..annotations.problems import counted
from .calibration import PRIOR_SHARE

if TYPE_CHECKING:
    from .result import Completion

# Below this many boxes, a class's result depends much on which ones were drawn.
FEW_BOXES = 10
# A model that accepts less than this share of the held-out boxes has not learned the objects.
POOR_RECOVERY = 0.5


def advice(completion: Completion) -> Iterator[str]:
    if completion.trained:
        yield from _on_evidence(completion)
    if not len(completion.accepted):
        yield (
            f'Nothing was added: none of {counted(len(completion.found), "candidate")} reached its '
            'threshold. If objects are still without a box, draw some of those and run `complete`.'
        )


def _on_evidence(completion: Completion) -> Iterator[str]:
    thresholds, boxes = completion.thresholds, completion.given.boxes
    if thresholds.method == 'fallback':
        yield (
            'Too few drawn boxes were held out and found again to estimate a threshold. The '
            f'fallback accepts boxes from about {PRIOR_SHARE:.0%} of the median score of the '
            'drawn ones, or from a clear gap below that. Draw 20 or more boxes for an estimate, '
            'or give --threshold.'
        )
    if thresholds.recovered < POOR_RECOVERY * thresholds.held_out:
        yield (
            f'Only {thresholds.recovered} of {thresholds.held_out} held-out boxes were found, so '
            'many objects are still missing. In the report, see which kinds of object have no '
            'box, draw some of each, and run again.'
        )

    names = completion.given.class_names
    drawn = boxes.label[(boxes.origin != Origin.COMPLETED) & ~boxes.crowd]
    counts = dict(zip(names, np.bincount(drawn, minlength=len(names)).tolist(), strict=True))
    if unseen := [name for name, count in counts.items() if not count]:
        yield f'No box was drawn of {", ".join(unseen)}, so none could be found: draw a few.'
    if rare := [f'{name} ({count})' for name, count in counts.items() if 0 < count < FEW_BOXES]:
        yield (
            f'Few boxes were drawn of {", ".join(rare)}, so check what was found. Draw at least '
            f'{FEW_BOXES} of each class, on different images and of different sizes.'
        )
