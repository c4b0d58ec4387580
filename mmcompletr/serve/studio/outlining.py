"""Outlining what a person points at, and the outlines that a run has already."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...annotations import Image
from ...annotations.geometry import to_xyxy
from ...apis.outlining import Record
from ...features.tracer import Traced, place_of
from ...formats.digests import file_digest
from ...labeling.events import DECIMALS
from ...labeling.evidence import Evidence
from ...runs.folder import RunFolder

if TYPE_CHECKING:
    from ...features.outliner import Outliner, Points


class Outlining:
    """One call at a time. The model is loaded, and downloaded, only once someone asks for it."""

    def __init__(self, run: Path, device: str | None) -> None:
        self._run, self.device, self._working = RunFolder(run), device, threading.Lock()

    def add_traced(self, photo: Image, rows: list[dict[str, Any]]) -> None:
        """Give each of a sheet's rows the outline that the run was last saved with, if any."""
        if not (self._traced and photo.path):
            return
        known = self._traced.get(file_digest(photo.path), {})
        for row in rows:
            if outline := known.get(place_of(to_xyxy(np.array(row['bbox'])))):
                row.setdefault('outline', outline)

    def forget_traced(self) -> None:
        vars(self).pop('_traced', None)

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
    def _traced(self) -> Traced:
        return Record.of(self._run).photos

    @cached_property
    def _outliner(self) -> Outliner:
        from ...features.outliner import Outliner  # it imports torch

        return Outliner(self.device)


def _typical_side(photo: Image, evidence: Evidence) -> float | None:
    """Of the photo's boxes, or else of the run's."""
    boxes = evidence.standing[~evidence.standing.crowd]
    own = boxes[boxes.image == evidence.photos.find(photo.file_name)]
    areas = (own if len(own) else boxes).xywh[:, 2:].prod(axis=1)
    return float(np.sqrt(np.median(areas))) if len(areas) else None
