"""The published methods' way to group boxes: one at a time, in a fixed order."""

from collections.abc import Callable

import numpy as np

from ..annotations.geometry import iou
from .votes import Votes

# From each cluster's size, how many of its members overlap a box and their mean IoU with it, how
# much the box wants to join each. It joins none that is rated 0.
Rating = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def cluster(votes: Votes, images: list[np.ndarray], min_iou: float, rate: Rating) -> np.ndarray:
    """The cluster of each vote: the first of the best rated that lack its annotator, or a new one.

    Args:
        images: For each image, the positions of its votes in the order to take them.
    """
    members, clusters = np.empty(len(votes), np.intp), 0
    for rows in images:
        xyxy, annotator = votes.xyxy[rows], votes.annotator[rows]
        joined = np.zeros(len(rows), np.intp)
        for box in range(1, len(rows)):
            earlier, overlap = joined[:box], iou(xyxy[:box], xyxy[box])
            size = np.bincount(earlier)
            close = np.bincount(earlier, overlap > min_iou)
            rating = rate(size, close, np.bincount(earlier, overlap) / size)
            rating[earlier[annotator[:box] == annotator[box]]] = 0
            joined[box] = rating.argmax() if rating.any() else len(size)
        members[rows] = clusters + joined
        clusters += joined.max() + 1
    return members
