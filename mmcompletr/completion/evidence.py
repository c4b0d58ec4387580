"""What people have said of a dataset, and what that leaves for a model to add."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..annotations import Annotations, Boxes
from .merging import is_new


@dataclass(frozen=True, eq=False)
class Evidence:
    """Drawn, fused, accepted and rejected boxes, and where nothing is missing.

    Attributes:
        labels: The images, the classes and the boxes that stand.
        rejected: Places where there is no object.
        complete_classes: Images x classes; true where every object has its box.
    """

    labels: Annotations
    rejected: Boxes
    complete_classes: np.ndarray

    @property
    def image_sizes(self) -> np.ndarray:
        return np.array([image.size or (np.inf, np.inf) for image in self.labels.images])

    def may_add(self, found: Boxes) -> np.ndarray:
        """Which found boxes may be objects that still lack a box."""
        return self.allows(found) & is_new(found, self.labels.boxes)

    def allows(self, found: Boxes) -> np.ndarray:
        """Likewise, but a box may repeat one that stands."""
        return ~self.complete_classes[found.image, found.label] & is_new(found, self.rejected)
