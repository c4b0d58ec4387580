"""Outlining what a person points at."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...annotations import Image
from ...labeling.events import DECIMALS
from ...labeling.evidence import Evidence

if TYPE_CHECKING:
    from ...features.outliner import Outliner, Points


class Outlining:
    """One call at a time. The model is loaded, and downloaded, only once someone asks for it."""

    def __init__(self, device: str | None) -> None:
        self._device, self._working = device, threading.Lock()

    def prepare(self, photo: Image, evidence: Evidence) -> None:
        assert photo.path
        with self._working:
            self._outliner.prepare(photo.path, _typical_side(photo, evidence))

    def outline(
        self,
        photo: Image,
        evidence: Evidence,
        box: Sequence[float] | None,
        inside: Points,
        outside: Points,
    ) -> dict[str, Any] | None:
        assert photo.path
        with self._working:
            found = self._outliner.outline(
                photo.path, box, inside, outside, _typical_side(photo, evidence)
            )
        if found is None:
            return None
        return dict(bbox=np.round(found.xywh, DECIMALS).tolist(), segmentation=found.segmentation)

    @cached_property
    def _outliner(self) -> Outliner:
        from ...features.outliner import Outliner  # it imports torch

        return Outliner(self._device)


def _typical_side(photo: Image, evidence: Evidence) -> float | None:
    """Of the photo's boxes, or else of the run's."""
    boxes = evidence.standing[~evidence.standing.crowd]
    own = boxes[boxes.image == evidence.photos.find(photo.file_name)]
    areas = (own if len(own) else boxes).xywh[:, 2:].prod(axis=1)
    return float(np.sqrt(np.median(areas))) if len(areas) else None
