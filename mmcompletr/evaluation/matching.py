"""COCO's greedy matching, in which a box is compared only with the objects near it."""

from collections.abc import Iterator

import numpy as np

from ..annotations import Boxes
from ..annotations.geometry import iou, share_inside

_BOXES_AT_ONCE = 256
_ALMOST_1 = 1 - 1e-10  # rounding must not keep equal boxes from matching


def match_boxes(found: Boxes, truth: Boxes, ious: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each found box in turn the free object of its image and class that it overlaps most.

    Returns:
        Two masks of thresholds x found boxes: which got an object, and which lie on a crowd.
    """
    thresholds = np.minimum(ious, _ALMOST_1)[:, None]
    objects = truth[~truth.crowd]
    corners, object_corners = found.xyxy, objects.xyxy
    matched = np.zeros((len(ious), len(found)), bool)
    free = np.ones((len(ious), len(objects)), bool)
    for row, near in enumerate(_neighbours(found, objects, ious.min())):
        if not len(near):
            continue
        overlaps = iou(corners[row], object_corners[near])
        open_to = free[:, near] & (overlaps >= thresholds)
        best = near[np.where(open_to, overlaps, -1).argmax(axis=1)]
        matched[:, row] = got = open_to.any(axis=1)
        free[got, best[got]] = False
    return matched, _share_in_crowds(found, truth[truth.crowd]) >= thresholds


def _neighbours(found: Boxes, objects: Boxes, least_iou: float) -> Iterator[np.ndarray]:
    """For each found box, the objects that it may match: the last first, as that wins a tie.

    At an IoU of t, no edge is further from its counterpart than 1 / t - 1 times the box's side.
    """
    from scipy.spatial import KDTree  # slow to import, and the light commands do without

    reach = found.xywh[:, 2:].max(axis=1, initial=0) * (1 / least_iou - 1) + 1e-6
    apart = 2 * reach.max(initial=0) + 1

    def points(boxes: Boxes) -> np.ndarray:
        return np.c_[boxes.xyxy, boxes.image * apart, boxes.label * apart]

    tree, queries = KDTree(points(objects)), points(found)
    for start in range(0, len(found), _BOXES_AT_ONCE):
        rows = slice(start, start + _BOXES_AT_ONCE)
        for near in tree.query_ball_point(queries[rows], reach[rows], p=np.inf, return_sorted=True):
            yield np.array(near[::-1], np.intp)


def _share_in_crowds(found: Boxes, crowds: Boxes) -> np.ndarray:
    """The most of each found box that lies in one crowd region of its class."""
    shares, corners, rows_of = np.zeros(len(found)), found.xyxy, found.rows_by_image()
    for region, image, label in zip(crowds.xyxy, crowds.image, crowds.label, strict=True):
        rows = rows_of[image][found.label[rows_of[image]] == label]
        shares[rows] = np.maximum(shares[rows], share_inside(corners[rows], region))
    return shares
