"""Thresholds that someone set with the report's slider."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...annotations import Boxes, InputError
from ...formats.values import expect, number, text, whole
from .review_file import Json, at


class KeptThreshold(NamedTuple):
    """At this ``score``, the report showed so many boxes of the class as added."""

    class_name: str
    score: float
    adds: int | None

    def among(self, scores: np.ndarray) -> float:
        """A review's decisions change the scores, so the number of boxes is what is kept."""
        if self.adds is None or np.sum(scores >= self.score) == self.adds:
            return self.score
        falling = np.r_[1, -np.sort(-scores), 0]
        return float(falling[min(self.adds, len(scores)) :][:2].mean())


def read_thresholds(review: Json, path: Path) -> list[KeptThreshold]:
    with at(f'{path}, thresholds'):
        entries = expect(review.get('thresholds', []), list, 'thresholds')
        return [_threshold(expect(entry, dict, 'each threshold')) for entry in entries]


def placed(kept: Sequence[KeptThreshold], found: Boxes, names: Sequence[str]) -> dict[str, float]:
    """By the name of the class, for the boxes that may be added."""
    return {
        each.class_name: each.among(found.score[found.label == names.index(each.class_name)])
        for each in kept
        if each.class_name in names
    }


def _threshold(entry: Json) -> KeptThreshold:
    score, adds = number(entry.get('score'), 'score'), entry.get('adds')
    adds = None if adds is None else whole(adds, 'adds')
    if not 0 <= score <= 1 or (adds or 0) < 0:
        raise InputError(f'score must be from 0 to 1, and adds from 0 up (found {score}, {adds})')
    return KeptThreshold(text(entry.get('class'), 'class'), score, adds)
