"""How sure a calibrated model is, by what it finds on some of the tiles."""

from __future__ import annotations

from typing import NamedTuple

from ..annotations import Boxes
from ..datasets import CompletionDataset
from ..labeling.merging import distinct
from ..labeling.scorer import PROBABILITY_AT_THRESHOLD, first_cut


class Survey(NamedTuple):
    """The detections that may be objects without a box, and the threshold that suits them."""

    found: Boxes
    threshold: float

    @classmethod
    def of(cls, dataset: CompletionDataset, detections: Boxes, num_tiles: int) -> Survey:
        seen, store = distinct(detections), dataset.store
        found = seen[dataset.reviewed.showing(store.given.boxes).may_add(seen.bare)]
        num_known = store.given.drawn.sum() * num_tiles / len(dataset.all_tiles)
        return cls(found, first_cut(found, num_known))

    @property
    def is_doubtful(self) -> bool:
        return self.threshold < PROBABILITY_AT_THRESHOLD
