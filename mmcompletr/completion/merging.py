"""Reducing detections to one box per object, and telling new objects from drawn ones."""

from collections.abc import Iterator

import numpy as np

from ..annotations import Boxes
from ..annotations.geometry import iou, share_inside

# Two boxes that overlap by more than this are taken for one object.
SAME_OBJECT_IOU = 0.45
# A box with more than this share inside a crowd box of its class is one of that crowd.
IN_CROWD_SHARE = 0.5


def distinct(found: Boxes) -> Boxes:
    """The best box of each object, whatever the classes and tiles that its boxes came from."""
    found = found[np.lexsort((-found.score, found.image))]
    corners = found.xyxy
    keep = np.ones(len(found), bool)
    for rows in rows_by_image(found).values():
        end = rows[-1] + 1
        for row in rows:
            if keep[row]:
                keep[row + 1 : end] &= iou(corners[row], corners[row + 1 : end]) <= SAME_OBJECT_IOU
    return found[keep]


def is_new(found: Boxes, drawn: Boxes) -> np.ndarray:
    """Which found boxes repeat no drawn box, of any class, and are in no crowd of theirs."""
    keep = np.ones(len(found), bool)
    for rows, here, there in _by_image(found, drawn):
        corners = here.xyxy[:, None]
        repeats = iou(corners, there.xyxy) > SAME_OBJECT_IOU
        in_crowd = share_inside(corners, there.xyxy) > IN_CROWD_SHARE
        in_crowd &= here.label[:, None] == there.label
        keep[rows] = ~np.where(there.crowd, in_crowd, repeats).any(axis=1)
    return keep


def finds(found: Boxes, wanted: Boxes) -> np.ndarray:
    """Which found boxes are the best-scored sighting of a wanted box, with its class."""
    hits = np.zeros(len(found), bool)
    for rows, here, there in _by_image(found, wanted):
        same = iou(here.xyxy[:, None], there.xyxy) > SAME_OBJECT_IOU
        same &= here.label[:, None] == there.label
        best = np.where(same, here.score[:, None], -1).argmax(axis=0)
        hits[rows[best[same.any(axis=0)]]] = True
    return hits


def rows_by_image(boxes: Boxes) -> dict[int, np.ndarray]:
    order = np.argsort(boxes.image, kind='stable')
    images, starts = np.unique(boxes.image[order], return_index=True)
    return dict(zip(images.tolist(), np.split(order, starts)[1:], strict=True))


def _by_image(a: Boxes, b: Boxes) -> Iterator[tuple[np.ndarray, Boxes, Boxes]]:
    """For each image with boxes in both tables: its rows of ``a``, and its part of each table."""
    rows_of_b = rows_by_image(b)
    for image, rows in rows_by_image(a).items():
        if image in rows_of_b:
            yield rows, a[rows], b[rows_of_b[image]]
