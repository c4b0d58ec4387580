"""Working out what a person decided from the export of a labelling tool.

An export holds the boxes that are left. What was deleted shows only against the offer, the boxes
that went into the tool. Each run rewrites its output, so an offer is kept once it has been used,
and an export is told from another run's by the scores of its found boxes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...annotations import Annotations, InputError, Origin
from ...annotations.joining import match_images
from ...annotations.problems import counted
from .decisions import (
    ACCEPTED,
    REJECTED,
    UNDECIDED,
    Decisions,
    ImageDecisions,
    NamedBox,
    Offer,
    same_places,
)

_SCORE_DECIMALS = 6

ScoredBoxes = Mapping[NamedBox, float | None]


class Comparison(NamedTuple):
    """The decisions in an export, the offers to keep, and what the user should be told."""

    decisions: Decisions
    offers: list[Offer]
    notes: list[str]


def as_offer(source: Annotations, labels: Annotations) -> Offer:
    """The boxes of ``source`` on the images of ``labels``, under the names that those have."""
    rows = source.boxes.rows_by_image()
    offer = {}
    for here, there in sorted(match_images(source.images, labels.images).items()):
        boxes = source.boxes[rows[here]]
        by_people = np.isin(boxes.origin, (Origin.DRAWN, Origin.ACCEPTED))
        scores = np.where(by_people, np.array(None), boxes.score.round(_SCORE_DECIMALS))
        named = NamedBox.all_of(boxes, source.class_names)
        offer[labels.images[there].file_name] = dict(zip(named, scores.tolist(), strict=True))
    return offer


def compare(
    export: Annotations,
    labels: Annotations,
    path: Path,
    *,
    kept: Sequence[Offer],
    latest: Offer | None,
    earlier: Decisions,
    all_seen: bool,
) -> Comparison:
    """The decisions that turn an offer into ``export``.

    Args:
        kept: The offers that earlier exports came from.
        latest: The run folder's present output.
        earlier: The decisions so far.
        all_seen: The person submitted each image of the export. If not, a change is the only
            sign that they looked at one.
    """
    returned, drawn = as_offer(export, labels), as_offer(labels, labels)
    if not returned:
        raise InputError(f'{path} has none of the images of the labels.')
    offers = [*kept, *([latest] if latest else [])]
    source = _source(returned, offers)
    offer = drawn if source is None else offers[source]

    decisions, both = {}, dict(offer)
    for name, boxes in returned.items():
        offered = offer.get(name, {})
        boxes = _spelt_as(boxes, offered)
        before = earlier.get(name, ImageDecisions()).verdicts
        changed = boxes.keys() != offered.keys() or REJECTED in map(before.get, boxes)
        if all_seen or changed or source is None:
            verdicts = dict.fromkeys(offered, REJECTED)
            # A drawn box needs no verdict, and one would outlast the box's removal from the labels.
            verdicts |= {
                box: UNDECIDED if box in drawn[name] and boxes[box] is None else ACCEPTED
                for box in boxes
            }
            decisions[name] = ImageDecisions(verdicts)
            # A box that this export adds, the next one may delete.
            both[name] = {**offered, **boxes}

    notes = []
    if strangers := len(export.images) - len(returned):
        notes.append(f'{path}: left out {counted(strangers, "image")} that the labels do not list.')
    if outlined := sum(bool(extra and extra.get('segmentation')) for extra in export.boxes.extra):
        notes.append(
            f'{path}: of {counted(outlined, "outline")}, only the box around each is taken. '
            'Correct outlines in the studio.'
        )
    if untouched := len(returned.keys() - decisions.keys() - earlier.keys()):
        notes.append(
            f'{path}: nothing was changed on {counted(untouched, "image")}, which may not have '
            'been looked at, so the found boxes there do not count as accepted.'
        )
    for here, there in match_images(export.images, labels.images).items():
        if export.images[here].complete and (name := labels.images[there].file_name) in decisions:
            decisions[name] = replace(decisions[name], complete=True)
    if source is not None:
        offers[source] = both
        return Comparison(decisions, offers[: max(len(kept), source + 1)], notes)

    closed = dict.fromkeys(labels.class_names + export.class_names, True)
    notes.append(
        f'{path}: the output folder does not hold the result that this export was made from, so '
        f'the deleted boxes are unknown. Lest they return, nothing is added to its '
        f'{counted(len(decisions), "image")}. Give the earlier folder as --out to have them '
        'completed further.'
    )
    decisions = {name: replace(each, complete_classes=closed) for name, each in decisions.items()}
    return Comparison(decisions, list(kept), notes)


def _source(returned: Offer, offers: Sequence[Offer]) -> int | None:
    """Which offer an export came from: the first of those that explain most of its boxes."""

    def scores(offer: Offer) -> set[tuple[str, float]]:
        pairs = {(name, score) for name in returned for score in offer.get(name, {}).values()}
        # A box whose score a tool has dropped is read with a score of 1.
        return {(name, score) for name, score in pairs if score and score != 1}

    def explained(position: int) -> int:
        pairs = ((boxes, offers[position].get(name, {})) for name, boxes in returned.items())
        return sum(len(_spelt_as(boxes, known).items() & known.items()) for boxes, known in pairs)

    found = scores(returned)
    related = [i for i, offer in enumerate(offers) if not found or found & scores(offer)]
    return max(related, key=explained, default=None)


def _spelt_as(boxes: ScoredBoxes, known: ScoredBoxes) -> ScoredBoxes:
    """``boxes``, with each that is one of ``known`` but for rounding replaced by that one."""
    new, others = [box for box in boxes if box not in known], [b for b in known if b not in boxes]
    tables = (np.reshape([box.xywh for box in table], (-1, 4)) for table in (new, others))
    spelling = {
        new[i]: others[j]
        for i, j in np.argwhere(same_places(*tables))
        if new[i].class_name == others[j].class_name
    }
    return {spelling.get(box, box): score for box, score in boxes.items()}
