"""What people have said of a dataset, and what that leaves for a model to add."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..annotations import Annotations, Boxes
from .merging import is_new, near

# A box's centre may be off by this share of its side, so its object may lie across a border.
_CENTRE_ERROR = 0.05


@dataclass(frozen=True, eq=False)
class Evidence:
    """Drawn, fused, accepted and rejected boxes, and where nothing is missing.

    Attributes:
        labels: The images, the classes and the boxes that stand.
        rejected: Places where there is no object.
        complete_classes: Images x classes; true where every object has its box.
        complete_regions: Parts of images in which every object has its box.
        corrected: Boxes that lay on an object, which someone then gave other edges.
    """

    labels: Annotations
    rejected: Boxes
    complete_classes: np.ndarray
    complete_regions: Boxes = field(default_factory=Boxes.of, kw_only=True)
    corrected: Boxes = field(default_factory=Boxes.of, kw_only=True)

    @property
    def image_sizes(self) -> np.ndarray:
        return np.array([image.size or (np.inf, np.inf) for image in self.labels.images])

    def may_add(self, found: Boxes) -> np.ndarray:
        """Which found boxes may be objects that still lack a box."""
        return self.allows(found) & is_new(found, self.labels.boxes)

    def allows(self, found: Boxes) -> np.ndarray:
        """Likewise, but a box may repeat one that stands."""
        return (
            ~self.complete_classes[found.image, found.label]
            & is_new(found, Boxes.concatenate([self.rejected, self.corrected]))
            & (region_of(found, self.complete_regions, _CENTRE_ERROR) < 0)
        )


def region_of(boxes: Boxes, regions: Boxes, margin: float = 0) -> np.ndarray:
    """The region that each box's centre lies in, by ``margin`` times its side, or else -1."""
    found = np.full(len(boxes), -1)
    if len(regions):
        region, row = near(regions, boxes, reach=0.501)
        start, sides, corners = boxes.xywh[row, :2], boxes.xywh[row, 2:], regions.xyxy[region]
        low, high = start + (0.5 - margin) * sides, start + (0.5 + margin) * sides
        inside = ((low >= corners[:, :2]) & (high < corners[:, 2:])).all(axis=1)
        found[row[inside]] = region[inside]
    return found
