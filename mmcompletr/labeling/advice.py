"""What a user should know before trusting a completion, and what to draw next."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..annotations import Annotations, Boxes, Origin
from ..annotations.problems import counted
from .quality import Quality
from .thresholds import Thresholds

# Below this many boxes, a class's result depends much on which ones were drawn.
FEW_BOXES = 10
# With fewer in all, too few can be held out to judge the model by.
ENOUGH_BOXES = 20
# Questions are worth asking while this share of the answers is expected to change a label.
WORTHWHILE_DOUBT = 0.25
# An audit is long enough when precision and recall are known to within this much each way.
USEFUL_MARGIN = 0.08
# A class needs drawing if more than this share of its objects certainly has no box.
TOLERABLE_MISSES = 0.1


class Step(NamedTuple):
    """What to do next. The studio has a button for each ``action``."""

    text: str
    action: str | None = None


def warning(thresholds: Thresholds, given: Annotations | None) -> str | None:
    """Why the boxes may be poor, and what to do. A prediction has no ``given`` boxes."""
    if not thresholds.cautious:
        return None
    run = 'This run' if given else 'The run behind this model'
    why, remedy = 'too few boxes could be held out to test it on', 'Draw more boxes of each class'
    if thresholds.held_out:
        held_out = counted(thresholds.held_out, 'drawn box')
        why = f'of {held_out} held out to test it, it found {thresholds.recovered:,} again'
        remedy = 'See in the report which kinds of object have no box, draw some of each'
    if given and len(_drawn(given)) < ENOUGH_BOXES:
        remedy = f'Draw {ENOUGH_BOXES} or more boxes'
    return (
        f'{run} cannot tell that its boxes are good: {why}. So only the surest boxes were '
        f'accepted, and many objects may be missing. {remedy}, and run `complete` again.'
    )


def on_drawn_boxes(given: Annotations) -> Iterator[str]:
    names = given.class_names
    counts = np.bincount(_drawn(given).label, minlength=len(names)).tolist()
    by_name = dict(zip(names, counts, strict=True))
    if unseen := [name for name, count in by_name.items() if not count]:
        yield f'No box was drawn of {", ".join(unseen)}, so none could be found: draw a few.'
    if rare := [f'{name} ({count})' for name, count in by_name.items() if 0 < count < FEW_BOXES]:
        yield (
            f'Few boxes were drawn of {", ".join(rare)}, so check what was found. Draw at least '
            f'{FEW_BOXES} of each class, on different images and of different sizes.'
        )


def on_additions(accepted: Boxes, found: Boxes) -> Iterator[str]:
    if not len(accepted):
        yield (
            f'Nothing was added: none of {counted(len(found), "candidate")} reached its '
            'threshold. If objects are still without a box, draw some of those and run `complete`.'
        )


def next_step(labels: Annotations, quality: Quality | None, doubt: float) -> Step:
    """``doubt`` is the share of the next answers that is expected to change a label."""
    if doubt >= WORTHWHILE_DOUBT:
        return Step(
            'Answer more questions: many of the next boxes could go either way.', 'questions'
        )
    if quality is None:
        return Step('Audit about 20 regions, to learn how good the labels are.', 'audit')
    boxed = np.bincount(labels.boxes.label, minlength=len(labels.categories))
    lacking = [
        name
        for name, boxes in zip(labels.class_names, boxed, strict=True)
        if boxes < (1 - TOLERABLE_MISSES) * quality.counts[name].low
    ]
    if lacking:
        why = 'objects are missing that no question will find'
        return Step(f'Draw more of {", ".join(lacking)}: {why}.', 'photos')
    if regions := quality.regions_needed(USEFUL_MARGIN):
        why = f'to know precision and recall to within {USEFUL_MARGIN}'
        return Step(f'Audit about {counted(regions, "more region")}, {why}.', 'audit')
    return Step('Stop, if this quality will do: further answers would change few labels.', 'export')


def _drawn(given: Annotations) -> Boxes:
    return given.boxes[(given.boxes.origin != Origin.COMPLETED) & ~given.boxes.crowd]
