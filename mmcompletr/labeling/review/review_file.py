"""The JSON file of decisions, as the report saves it and as a run folder keeps it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ...annotations import InputError
from ...annotations.checks import MAX_COORDINATE
from ...formats.values import expect, flag, number, text, whole
from .decisions import DECIMALS, VERDICTS, Decisions, ImageDecisions, NamedBox, Offer

VERSION_KEY, VERSION = 'mmcompletr_review', 1

Json = dict[str, Any]


def to_json(decisions: Decisions, offers: Sequence[Offer] = ()) -> Json:
    images = [image_json(name, decided) for name, decided in decisions.items()]
    exported = [
        {
            name: [box_json(box, score=score) for box, score in boxes.items()]
            for name, boxes in offer.items()
        }
        for offer in offers
    ]
    return {VERSION_KEY: VERSION, 'images': images, **({'exported': exported} if offers else {})}


def image_json(file_name: str, decided: ImageDecisions) -> Json:
    return {
        'file_name': file_name,
        'complete': decided.complete,
        'complete_classes': decided.complete_classes,
        'boxes': [box_json(box, verdict=verdict) for box, verdict in decided.verdicts.items()],
    }


def from_json(data: Any, path: Path) -> tuple[list[tuple[str, ImageDecisions]], list[Offer]]:
    """The file's decisions, in order and with its withdrawals, and the offers that it keeps."""
    with at(str(path)):
        version = whole(expect(data, dict, 'the review').get(VERSION_KEY), VERSION_KEY)
        if version > VERSION:
            raise InputError(f'review format {version} needs a later release of mmcompletr')
        entries = expect(data.get('images'), list, 'images')
        offers = list(map(_offer, expect(data.get('exported', []), list, 'exported')))
    return [read_image(entry, f'{path}, images[{i}]') for i, entry in enumerate(entries)], offers


def read_image(entry: Any, place: str) -> tuple[str, ImageDecisions]:
    with at(place):
        _check_keys(entry, 'file_name', 'complete', 'complete_classes', 'boxes')
        name, complete = text(entry.get('file_name'), 'file_name'), entry.get('complete')
        complete = None if complete is None else flag(complete, 'complete')
        classes = expect(entry.get('complete_classes', {}), dict, 'complete_classes')
        classes = {name: flag(mark, 'each of complete_classes') for name, mark in classes.items()}
        boxes = expect(entry.get('boxes', []), list, 'boxes')
    verdicts = {}
    for i, box in enumerate(boxes):
        with at(f'{place}.boxes[{i}], {name}'):
            _check_keys(box, 'class', 'bbox', 'iscrowd', 'verdict')
            verdict = text(box.get('verdict'), 'verdict').strip().lower()
            if verdict not in VERDICTS:
                raise InputError(
                    f'verdict must be one of {", ".join(VERDICTS)} (found {verdict!r})'
                )
            verdicts[read_box(box)] = verdict
    return name, ImageDecisions(verdicts, complete, classes)


def _offer(entry: Any) -> Offer:
    def scored(box: Any) -> tuple[NamedBox, float | None]:
        score = expect(box, dict, 'each exported box').get('score')
        return read_box(box), None if score is None else number(score, 'score')

    return {
        name: dict(map(scored, expect(boxes, list, 'each exported image')))
        for name, boxes in expect(entry, dict, 'each of exported').items()
    }


def read_box(entry: Json) -> NamedBox:
    xywh = read_bbox(entry.get('bbox'))
    return NamedBox(text(entry.get('class'), 'class'), xywh, flag(entry.get('iscrowd'), 'iscrowd'))


def read_bbox(values: Any) -> tuple[float, ...]:
    xywh = np.array([number(value, 'bbox') for value in expect(values, list, 'bbox')])
    if len(xywh) != 4 or not (np.abs(xywh) < MAX_COORDINATE).all() or (xywh[2:] < 0).any():
        raise InputError(f'bbox must be x, y, width and height (found {xywh[:8].tolist()})')
    return tuple(xywh.round(DECIMALS).tolist())


def box_json(box: NamedBox, **more: Any) -> Json:
    crowd = {'iscrowd': 1} if box.crowd else {}
    return {'class': box.class_name, 'bbox': box.xywh, **crowd, **more}


def _check_keys(entry: Any, *known: str) -> None:
    """A misspelt key would lose a decision without a word."""
    if unknown := expect(entry, dict, 'the entry').keys() - set(known):
        raise InputError(f'unknown key {min(unknown)!r} (expected {", ".join(known)})')


@contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f'{place}: {error}') from error
