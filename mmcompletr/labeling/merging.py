"""Reducing detections to one box per object, and telling new objects from drawn ones."""

from itertools import chain

import numpy as np
from scipy.spatial import KDTree

from ..annotations import Boxes
from ..annotations.geometry import iou, share_inside

# Two boxes that overlap by more than this are taken for one object.
SAME_OBJECT_IOU = 0.45
# A box with more than this share inside a crowd box of its class is one of that crowd.
IN_CROWD_SHARE = 0.5
# How far the centres of one object's boxes can lie apart, in sides of either box.
_REACH = (1 - SAME_OBJECT_IOU) / (2 * SAME_OBJECT_IOU)
# Images lie along a third axis, further apart than any box is wide.
_IMAGE_SPACING = 1e9


def distinct(found: Boxes) -> Boxes:
    """The best box of each object, whatever the classes and tiles that its boxes came from."""
    return found[distinct_rows(found)]


def distinct_rows(found: Boxes) -> np.ndarray:
    """The rows of :func:`distinct`, by image and then by falling score."""
    order = np.lexsort((-found.objectness, found.image))
    rows, others = same_object(ranked := found.bare[order], ranked)
    keep = np.ones(len(found), bool)
    for better, worse in zip(rows[rows < others], others[rows < others], strict=True):
        keep[worse] &= not keep[better]
    return order[keep]


def is_new(found: Boxes, drawn: Boxes) -> np.ndarray:
    """Which found boxes repeat no drawn box, of any class, and are in no crowd of theirs."""
    new = np.ones(len(found), bool)
    new[same_object(drawn[~drawn.crowd], found)[1]] = False
    crowds = drawn[drawn.crowd]
    crowd, row = near(crowds, found)
    inside = share_inside(found.xyxy[row], crowds.xyxy[crowd]) > IN_CROWD_SHARE
    new[row[inside & (found.label[row] == crowds.label[crowd])]] = False
    return new


def finds(found: Boxes, wanted: Boxes) -> np.ndarray:
    """Which found boxes are the best-scored sighting of a wanted box, of any class."""
    pairs = np.stack(same_object(wanted, found))
    sought, rows = pairs[:, np.argsort(-found.score[pairs[1]], kind='stable')]
    hits = np.zeros(len(found), bool)
    hits[rows[np.unique(sought, return_index=True)[1]]] = True
    return hits


def same_object(a: Boxes, b: Boxes) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of rows that show one object, in the order of ``a``."""
    rows, others = near(a, b)
    same = iou(a.xyxy[rows], b.xyxy[others]) > SAME_OBJECT_IOU
    return rows[same], others[same]


def near(a: Boxes, b: Boxes, reach: float = _REACH) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of rows within so many sides of ``a``'s box. All pairs would be too many."""
    if not len(a) or not len(b):
        return np.empty(0, int), np.empty(0, int)
    radii = reach * a.xywh[:, 2:].max(axis=1).clip(0, _IMAGE_SPACING / 2)
    # The tree serves one query, and balancing it would take longer than that.
    tree = KDTree(_centres(b), balanced_tree=False)
    lists = tree.query_ball_point(_centres(a), radii, p=np.inf)
    counts = np.fromiter(map(len, lists), int)
    return np.repeat(np.arange(len(a)), counts), np.fromiter(chain.from_iterable(lists), int)


def _centres(boxes: Boxes) -> np.ndarray:
    return np.c_[boxes.xywh[:, :2] + boxes.xywh[:, 2:] / 2, boxes.image * _IMAGE_SPACING]
