"""Boxes measured against other boxes, and against their images."""

import numpy as np

from ..annotations import Annotations


def to_centres(xyxy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centres and sides."""
    return (xyxy[:, :2] + xyxy[:, 2:]) / 2, xyxy[:, 2:] - xyxy[:, :2]


def from_centres(centres: np.ndarray, sides: np.ndarray) -> np.ndarray:
    return np.c_[centres - sides / 2, centres + sides / 2]


def displacement(xyxy: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The shift of the centre in units of the reference's sides, and the log of the scale."""
    (centres, sides), (origins, units) = to_centres(xyxy), to_centres(reference)
    return np.c_[(centres - origins) / units, np.log(sides / units)]


def displace(reference: np.ndarray, by: np.ndarray) -> np.ndarray:
    """The inverse of :func:`displacement`."""
    origins, units = to_centres(reference)
    return from_centres(origins + by[:, :2] * units, units * np.exp(by[:, 2:]))


def image_sizes(labels: Annotations) -> np.ndarray:
    """Width and height of each image; where unknown, the extent of its boxes."""
    extent = np.ones((len(labels.images), 2))
    np.maximum.at(extent, labels.boxes.image, labels.boxes.xyxy[:, 2:])
    known = np.array([(i.width or 0, i.height or 0) for i in labels.images]).reshape(-1, 2)
    return np.where(known > 0, known, extent)
