"""What a user should know before trusting a completion, and what to draw next."""

import math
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
# With fewer regions, an audit says too little to act on.
FIRST_REGIONS = 20
# An audit is long enough when precision and recall are known to within this much each way.
USEFUL_MARGIN = 0.08
# The advice says what it takes to know a total to within this share of it each way.
USEFUL_COUNT_SHARE = 0.1
# Labels need mending while precision or recall is under this, and a class has so many errors.
GOOD_ENOUGH, FEW_ERRORS = 0.9, 3


class Step(NamedTuple):
    """What to do next. The studio has a button for each ``action``.

    Attributes:
        photos: The file names of those to work on.
        progress: How many regions have been audited, and how many are wanted.
    """

    text: str
    action: str | None = None
    photos: tuple[str, ...] = ()
    progress: tuple[int, int] | None = None


def warning(thresholds: Thresholds, given: Annotations | None) -> str | None:
    """Why the boxes may be poor, and what to do. A prediction has no ``given`` boxes."""
    if not thresholds.cautious:
        return None
    run = 'This run' if given else 'The run behind this model'
    why, remedy = 'too few boxes could be held out to test it on', 'Draw more boxes of each class'
    outcome = 'only the surest boxes were accepted, and many objects may be missing'
    if thresholds.calibrated and not thresholds.held_out:
        why = 'it hardly recognises a drawn box from the others'
        outcome = 'many boxes may be wrong, and many objects missing'
    if thresholds.held_out:
        held_out = counted(thresholds.held_out, 'drawn box')
        why = f'of {held_out} held out to test it, it found {thresholds.recovered:,} again'
        remedy = 'See in the report which kinds of object have no box, draw some of each'
    if given and len(_drawn(given)) < ENOUGH_BOXES:
        remedy = f'Draw {ENOUGH_BOXES} or more boxes'
    return (
        f'{run} cannot tell that its boxes are good: {why}. So {outcome}. '
        f'{remedy}, and run `complete` again.'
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


def next_step(quality: Quality | None, doubt: float, last: Step | None = None) -> Step:
    """Answer, audit, mend what the audit found, audit until the figures are sure, and stop.

    Args:
        doubt: The share of the next answers that is expected to change a label.
        last: The advice so far. It stands until it is done, however the figures stray meanwhile.
    """
    action, progress = (last.action, last.progress) if last else (None, None)
    if quality is None:
        if doubt >= WORTHWHILE_DOUBT and action != 'audit':
            why = 'many of the next boxes could go either way'
            return Step(f'Answer more questions: {why}. An audit comes next.', 'questions')
        why = 'to learn how good the labels are, and to get counts with intervals'
        return Step(f'Audit {FIRST_REGIONS} regions, {why}.', 'audit', (), (0, FIRST_REGIONS))
    if quality.regions < (first := min(FIRST_REGIONS, quality.all_regions)):
        return _audit(quality, first, 'as fewer say too little')
    if quality.new_photos:
        why = f'as the audit has not met the {counted(quality.new_photos, "new photo")} yet'
        return Step(f'Audit some more regions, {why}.', 'audit')

    needed = quality.regions_needed(USEFUL_MARGIN)
    why = f'to know precision and recall to within {USEFUL_MARGIN * 100:.0f} points'
    if needed and progress and quality.regions < progress[1]:
        return _audit(quality, progress[1], why)
    if mendings := _mendings(quality):
        return next((step for step in mendings if step.action == action), mendings[0])
    if needed and action != 'export':
        return _audit(
            quality, min(10 * math.ceil((quality.regions + needed) / 10), quality.all_regions), why
        )
    return Step(f'Stop, if this will do. {in_plain_words(quality)}', 'export')


def in_plain_words(quality: Quality) -> str:
    return (
        f'Of 100 boxes, about {100 * quality.precision.value:.0f} are right (precision). Of 100 '
        f'objects, about {100 * quality.recall.value:.0f} have a right box (recall). '
        f'{on_counts(quality)}'
    )


def on_counts(quality: Quality) -> str:
    """How sure the total of the commonest class is, and what would make it surer."""
    name, count = max(quality.counts.items(), key=lambda pair: pair[1].value)
    share = count.margin / max(count.value, 1)
    if not share:
        return f'The total of {name} is exact.'
    wanted = USEFUL_COUNT_SHARE if share > 1.2 * USEFUL_COUNT_SHARE else share / 2
    regions = counted(quality.regions_for_counts(wanted, name), 'more region')
    return (
        f'The total of {name} is known to within {100 * share:.2g}%, and about {regions} would '
        f'bring that to {100 * wanted:.2g}%.'
    )


def _audit(quality: Quality, wanted: int, why: str) -> Step:
    done = quality.regions
    text = f'Audit {counted(wanted - done, "more region")}, {why}. {done:,} of {wanted:,} are done.'
    return Step(text, 'audit', progress=(done, wanted))


def _mendings(quality: Quality) -> list[Step]:
    """For each kind of error that is worth mending, in its worst class. The commonest is first."""
    precision, recall, steps = quality.precision.value, quality.recall.value, []
    for by_class, figure, action, what in (
        (quality.lacking, recall, 'photos', 'Draw more of {}: about {} objects have no box'),
        (quality.surplus, precision, 'classes', 'Check the boxes of {}: about {} are wrong'),
        (quality.loose, precision, 'photos', 'Tighten the boxes of {}: about {} fit badly'),
    ):
        name, number, photos = max(by_class, key=lambda errors: errors.number)
        if figure < GOOD_ENOUGH and number >= FEW_ERRORS:
            text = f'{what.format(name, f"{number:,.0f}")}. Begin with {", ".join(photos)}.'
            steps.append((number, Step(f'{text} {in_plain_words(quality)}', action, photos)))
    return [step for _, step in sorted(steps, key=lambda pair: -pair[0])]


def _drawn(given: Annotations) -> Boxes:
    return given.boxes[(given.boxes.origin != Origin.COMPLETED) & ~given.boxes.crowd]
