"""Scoring a run's folder against the full labels."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes
from mmcompletr.annotations.geometry import iou
from mmcompletr.evaluation import score
from mmcompletr.labeling.merging import same_object


class Quality(NamedTuple):
    """AP and ``best_f1`` are of the candidates, and the rest of completed.json, if there is one.

    ``best_f1`` is at the one threshold that the truth would choose, which no run can know.
    """

    ap50: float
    ap75: float
    best_f1: float
    f1: float = np.nan
    precision: float = np.nan
    recall: float = np.nan

    @classmethod
    def of(cls, run: Path, truth_file: Path) -> 'Quality':
        """A peer may offer several files of candidates. The one with the highest AP50 counts."""
        truth = formats.read(truth_file)
        offers = [formats.read(path) for path in run.glob('candidates*.json')]
        ranked, candidates = max(((score(c, truth), c) for c in offers), key=lambda o: o[0].ap50)
        quality = cls(100 * ranked.ap50, 100 * ranked.ap75, best_f1(candidates, truth))
        if not (run / 'completed.json').exists():
            return quality
        kept = score(formats.read(run / 'completed.json'), truth)
        return quality._replace(f1=kept.f1, precision=kept.precision, recall=kept.recall)

    @property
    def cells(self) -> list[str]:
        """Under ``HEADINGS``."""
        rest = ['-' if np.isnan(value) else f'{value:.3f}' for value in self[2:]]
        return [f'{self.ap50:.1f}', f'{self.ap75:.1f}', *rest]

    def __str__(self) -> str:
        return '  '.join(map(' '.join, zip(HEADINGS, self.cells, strict=True)))


HEADINGS = ('AP50', 'AP75', 'Best F1', 'F1', 'Precision', 'Recall')


def best_f1(candidates: Annotations, truth: Annotations) -> float:
    """Both list the same images and classes, in the same order."""
    assert candidates.class_names == truth.class_names
    assert [i.file_name for i in candidates.images] == [i.file_name for i in truth.images]
    ranked = candidates.boxes[np.argsort(-candidates.boxes.score, kind='stable')]
    listed = np.arange(1, len(ranked) + 1)
    return float(np.max(2 * are_right(ranked, truth.boxes).cumsum() / (listed + len(truth.boxes))))


def are_right(ranked: Boxes, truth: Boxes) -> np.ndarray:
    """Each box in turn takes the free true box of its class that it overlaps most, from IoU 0.5."""
    rows, true = same_object(ranked, truth)
    overlaps = iou(ranked.xyxy[rows], truth.xyxy[true]) * (ranked.label[rows] == truth.label[true])
    right, taken = np.zeros(len(ranked), bool), np.zeros(len(truth), bool)
    for pair in np.lexsort((-overlaps, rows)):
        if overlaps[pair] >= 0.5 and not (right[rows[pair]] or taken[true[pair]]):
            right[rows[pair]] = taken[true[pair]] = True
    return right


def print_heading(*headings: str) -> None:
    print_row(*headings)
    print('|---' * len(headings) + '|')


def print_row(*cells: object) -> None:
    print('|', ' | '.join(map(str, cells)), '|', flush=True)
