"""A run that proposes boxes for the photos of a folder, and takes corrections to them."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np
from boltons.iterutils import bucketize

from ..annotations import Annotations, Image, InputError
from ..apis.completer import Completer
from ..apis.session import Session
from ..formats.digests import file_digest
from ..formats.image_folder import ImageFolder
from ..labeling.questions import Question
from ..labeling.result import Completion
from ..runs.folder import RunFolder
from .corrections import Correction


class ServedRun:
    """The run's own photos get its labels from a ``Session``, and others its ``Completer``'s boxes.

    Attributes:
        session: None for a trained detector, which takes no answers.
        revision: Rises whenever the boxes that it proposes may have changed.
    """

    def __init__(self, run: Path, images: Path, device: str | None = None) -> None:
        self._run, self._images, self._device = run, ImageFolder(images), device
        answerable = RunFolder(run).read_record().get('command') == 'complete'
        self.session = _open_session(run, images) if answerable else None
        self.revision = self._saved_revision = 0
        self.class_names = (self.session.labels if self.session else self._completer).class_names

    def photo(self, name: str) -> Image:
        """The file in the folder that a path or URL names. No URL is ever fetched."""
        try:
            file = self._images.find(name)
        except InputError:
            self._images = ImageFolder(self._images.root)  # it may have been added since
            file = self._images.find(name)
        path = self._images.root / file
        for image in self._own_photos.get(file.name, ()):
            if image.path and file_digest(image.path) == file_digest(path):
                return image
        frame = self._images.frame(file)
        return Image(0, str(file), frame.width, frame.height, path=path)

    def is_own(self, photo: Image) -> bool:
        return photo in self._own_photos.get(_base_name(photo), ())

    def labels_on(self, photo: Image) -> Annotations:
        """A dataset of that one photo."""
        if self.session and self.is_own(photo):
            labels = self.session.labels
            return labels.select_images(
                np.array([image.file_name == photo.file_name for image in labels.images])
            )
        assert photo.path
        return Annotations((photo,), self._completer.categories, self._completer(photo.path))

    def correct(self, photo: Image, corrections: Iterable[Correction], annotator: str) -> None:
        assert self.session
        self.session.annotator = annotator
        for before, after in corrections:
            if before:
                question = Question(photo.file_name, before.xywh, before.class_name)
                moved = after.xywh if after and after.xywh != before.xywh else None
                self.session.answer(question, after.class_name if after else None, moved)
            elif after:
                self.session.draw(photo.file_name, after.xywh, after.class_name)
            self.revision += 1
        self.class_names = self.session.labels.class_names

    def save(self) -> Completion | None:
        """Rewrite the outputs if anything was corrected, the model for other photos among them."""
        if not self.session or self.revision == self._saved_revision:
            return None
        completion = self.session.save()
        vars(self).pop('_completer', None)
        self.revision = self._saved_revision = self.revision + 1
        return completion

    def close(self) -> None:
        if self.session:
            self.session.close()

    @cached_property
    def _completer(self) -> Completer:
        return Completer(self._run, device=self._device)

    @cached_property
    def _own_photos(self) -> dict[str, list[Image]]:
        return bucketize(self.session.labels.images if self.session else (), _base_name)


def _open_session(run: Path, images: Path) -> Session:
    """``images`` may hold other photos than the run's, or be where the run's have moved."""
    try:
        return Session(run)
    except InputError:
        return Session(run, images=images)


def _base_name(image: Image) -> str:
    return image.path.name if image.path else ''
