"""Scoring one label file against another."""

from ..evaluation import Scores, score
from ..formats.loading import StrPath, load_labels


def evaluate(found: StrPath, truth: StrPath, *, images: StrPath | None = None) -> Scores:
    """Either file may be in any format. YOLO needs ``images``, for their sizes."""
    return score(load_labels(found, images), load_labels(truth, images))
