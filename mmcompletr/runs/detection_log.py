"""What a search has found so far."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ..annotations import Boxes, Image
from ..formats.digests import file_digest
from ..formats.npz import load_boxes_if_whole, save_boxes
from ..labeling.merging import distinct
from .folder import RunFolder


class DetectionLog:
    """A folder of one model's detections, with a file for each photo, named by its content.

    A stopped search goes on from it, and another process can follow a running one.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._given: set[str] = set()

    @classmethod
    @contextmanager
    def until_done(cls, run: RunFolder, model_digest: str) -> Iterator[DetectionLog]:
        """A finished model's log in a run that we are writing. It stays only if the block fails."""
        own = run.unfinished / f'search-{model_digest[:16]}'
        for of_another_model in set(run.unfinished.glob('search-*')) - {own}:
            shutil.rmtree(of_another_model)
        yield cls(own)
        shutil.rmtree(own, ignore_errors=True)

    @classmethod
    def under_way(cls, run: RunFolder) -> DetectionLog | None:
        """That of :meth:`until_done` in another process."""
        return next(map(cls, run.unfinished.glob('search-*')), None)

    def read(self, digest: str, image: int = 0) -> Boxes | None:
        """None if the photo has not been searched. Its boxes get ``image`` as their image."""
        boxes = load_boxes_if_whole(self._path(digest))
        return None if boxes is None else boxes.replace(image=np.full_like(boxes.image, image))

    def write(self, digest: str, boxes: Boxes) -> None:
        save_boxes(boxes, self._path(digest))

    def new(self, images: Sequence[Image]) -> dict[str, Boxes]:
        """By file name, one box for each object on those photos that no earlier call has given."""
        present, found = set(self.folder.glob('*.photo')), {}
        for index, image in enumerate(images if present else ()):
            if image.file_name in self._given or not (image.path and image.path.exists()):
                continue
            digest = file_digest(image.path)
            if self._path(digest) in present and (boxes := self.read(digest, index)) is not None:
                found[image.file_name] = distinct(boxes)
        self._given.update(found)
        return found

    def _path(self, digest: str) -> Path:
        return self.folder / f'{digest[:32]}.photo'
