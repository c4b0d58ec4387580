"""Which boxes are of the same object. All images are handled at once."""

import numpy as np
from scipy.spatial import KDTree

from ..annotations.geometry import iou
from .votes import Votes, first_of, mean_by, tally

# A box is compared with this many of the nearest objects, which keeps dense images linear.
_NEIGHBOURS = 6
# Further apart than any two boxes of one image.
_IMAGE_SPACING = 1e9
# Where a box could join several objects, these count for as much as that much IoU.
_SAME_CLASS_BONUS = 0.1
_DOUBLED_VOTES_BONUS = 0.1
_REGROUPINGS = 2


def group(votes: Votes, min_iou: float) -> np.ndarray:
    """The object of each vote, numbered in the order of their first votes.

    An object holds at most one box from each annotator, and a box that overlaps no object by
    ``min_iou`` starts its own.
    """
    members = _take_turns(votes, np.arange(len(votes)), min_iou)
    for _ in range(_REGROUPINGS):
        members = _regroup(votes, members, min_iou)
    return np.unique(first_of(members)[members], return_inverse=True)[1]


def overlapping(
    image: np.ndarray, xyxy: np.ndarray, to_image: np.ndarray, to_xyxy: np.ndarray, min_iou: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of boxes on one image that overlap by ``min_iou``: the two indices, and the IoU."""
    tree = KDTree(np.c_[to_image * _IMAGE_SPACING, to_xyxy])
    _, nearest = tree.query(
        np.c_[image * _IMAGE_SPACING, xyxy], _NEIGHBOURS, distance_upper_bound=_IMAGE_SPACING / 2
    )
    left, rank = np.nonzero(nearest < len(to_xyxy))
    right = nearest[left, rank]
    overlap = iou(xyxy[left], to_xyxy[right])
    close = overlap >= min_iou
    return left[close], right[close], overlap[close]


def one_to_one(left: np.ndarray, right: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """The positions of the pairs that are taken, best first, when each side can be used once."""
    waiting = np.argsort(-merit, kind='stable')
    taken = np.zeros(len(merit), bool)
    while len(waiting):
        lefts, rights = left[waiting], right[waiting]
        best_of_both = np.intersect1d(first_of(lefts), first_of(rights), assume_unique=True)
        taken[waiting[best_of_both]] = True
        used = np.isin(lefts, lefts[best_of_both]) | np.isin(rights, rights[best_of_both])
        waiting = waiting[~used]
    return np.flatnonzero(taken)


def _take_turns(votes: Votes, rows: np.ndarray, min_iou: float) -> np.ndarray:
    """Group some votes: on each image, one annotator after another adds to the objects so far."""
    image, xyxy, label = votes.image[rows], votes.xyxy[rows], votes.label[rows]
    # Sorted votes are in runs of one image, and within those of one annotator.
    new_image = np.diff(image, prepend=-1) != 0
    view = np.cumsum(new_image | (np.diff(votes.annotator[rows], prepend=-1) != 0))
    turn = view - np.maximum.accumulate(view * new_image)

    # An object goes by the position of its first box.
    first_box = np.arange(len(rows))
    total, count = xyxy.copy(), np.ones(len(rows))
    objects = first_box[:0]
    for boxes in np.split(np.argsort(turn, kind='stable'), np.bincount(turn).cumsum()[:-1]):
        objects = objects[np.isin(image[objects], image[boxes])]
        means = total[objects] / count[objects, None]
        i, j, overlap = overlapping(image[boxes], xyxy[boxes], image[objects], means, min_iou)
        box, joined = boxes[i], objects[j]
        taken = one_to_one(box, joined, _merit(overlap, label[box] == label[joined], count[joined]))
        box, joined = box[taken], joined[taken]
        first_box[box] = joined
        total[joined] += xyxy[box]
        count[joined] += 1
        objects = np.r_[objects, boxes[first_box[boxes] == boxes]]
    return np.unique(first_box, return_inverse=True)[1]


def _regroup(votes: Votes, members: np.ndarray, min_iou: float) -> np.ndarray:
    """Let every box choose again among the agreed objects, undoing the luck of going first."""
    count = np.bincount(members)
    agreed = np.flatnonzero(count > 1)
    image, means = votes.image[first_of(members)], mean_by(members, votes.xyxy)
    label = tally(members, votes.label, (len(count), votes.classes)).toarray().argmax(axis=1)

    box, j, overlap = overlapping(votes.image, votes.xyxy, image[agreed], means[agreed], min_iou)
    joined = agreed[j]
    object_and_annotator = joined * len(votes.annotators) + votes.annotator[box]
    merit = _merit(overlap, votes.label[box] == label[joined], count[joined])
    taken = one_to_one(box, object_and_annotator, merit)

    members = np.full(len(votes), -1)
    members[box[taken]] = joined[taken]
    left_over = np.flatnonzero(members < 0)
    members[left_over] = len(count) + _take_turns(votes, left_over, min_iou)
    return np.unique(members, return_inverse=True)[1]


def _merit(overlap: np.ndarray, same_class: np.ndarray, votes: np.ndarray) -> np.ndarray:
    return overlap + _SAME_CLASS_BONUS * same_class + _DOUBLED_VOTES_BONUS * np.log2(votes)
