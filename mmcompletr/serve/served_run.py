"""A run that proposes boxes for the photos of a folder, and takes corrections to them."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import platformdirs
from boltons.iterutils import bucketize
from pydantic import BaseModel, TypeAdapter

from ..annotations import Annotations, Image, InputError
from ..apis.completer import Completer
from ..apis.session import Session
from ..formats.digests import file_digest
from ..formats.files import json_bytes, put_file, read_bytes
from ..formats.image_folder import ImageFolder
from ..labeling.events import Draw, new_box_id, validated
from ..labeling.questions import Question
from ..labeling.result import Completion
from ..labeling.review.decisions import NamedBox
from ..labeling.statements import answering, as_gesture
from ..labeling.verdicts import Verdict
from ..runs.folder import RunFolder
from .corrections import Correction
from .listening import new_token

# The boxes that someone was shown, each with its id.
Shown = dict[NamedBox, int]


class _Memory(BaseModel):
    format_version: Literal[1]
    boxes: list[tuple[NamedBox, int]]


class ServedRun:
    """The run's own photos get its labels from a ``Session``, and others its ``Completer``'s boxes.

    Attributes:
        session: None for a trained detector, which takes no answers.
        revision: Rises whenever the boxes that it proposes may have changed.
    """

    def __init__(
        self, run: Path, images: Path, device: str | None = None, config: Path | None = None
    ) -> None:
        self._config = config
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

    @property
    def standing_ids(self) -> np.ndarray:
        """Of the boxes that people gave, drew or accepted."""
        assert self.session
        return self.session.evidence.standing.id

    def verdicts_on(self, photo: Image) -> list[Verdict]:
        assert self.session
        evidence = self.session.evidence
        image = evidence.photos.find(photo.file_name)
        return [] if image is None else evidence.verdicts(image)

    def labels_on(self, photo: Image) -> Annotations:
        """A dataset of that one photo."""
        if self.session and self.is_own(photo):
            labels = self.session.labels
            return labels.select_images(
                np.array([image.file_name == photo.file_name for image in labels.images])
            )
        assert photo.path
        return Annotations((photo,), self._completer.categories, self._completer(photo.path))

    def correct(
        self, photo: Image, corrections: Iterable[Correction], shown: Shown, by: str
    ) -> Shown:
        """Record them as one gesture. Returns the ids of the boxes that they leave."""
        assert self.session
        evidence, events, left = self.session.evidence, [], Shown()
        for before, after in corrections:
            id = shown[before] if before else new_box_id()
            if before:
                question = Question(photo.file_name, before.xywh, before.class_name, box=id)
                edges = after.xywh if after and after.xywh != before.xywh else None
                events += answering(evidence, question, after and after.class_name, edges, by)
            elif after:
                class_id = self.session.class_id(after.class_name)
                events.append(
                    Draw(photo=photo.file_name, box=id, class_id=class_id, bbox=after.xywh)
                )
            left |= {after: id} if after else {}
        # The person chose the photo, so these are no answers to questions that were dealt out.
        unasked = (event.model_copy(update=dict(asked=False)) for event in events)
        self.revision += bool(self.session.record(as_gesture(unasked), by))
        self.class_names = self.session.evidence.labels.class_names
        return left

    def remember(self, shown: Shown, *key: str) -> None:
        """An annotation holds only the boxes that are left, so this must outlast a restart."""
        put_file(self._memory(key), json_bytes(dict(format_version=1, boxes=[*shown.items()])))

    def recall(self, *key: str) -> Shown | None:
        if not (path := self._memory(key)).exists():
            return None
        return dict(validated(TypeAdapter(_Memory), read_bytes(path), str(path)).boxes)

    def save(self) -> Completion | None:
        """Rewrite the outputs if anything was corrected, the model for other photos among them."""
        if not self.session or self.revision == self._saved_revision:
            return None
        vars(self).pop('_completer', None)
        completion = self.session.save()
        self.revision = self._saved_revision = self.revision + 1
        return completion

    def close(self) -> None:
        if self.session:
            self.session.close()

    def _memory(self, key: tuple[str, ...]) -> Path:
        return self._run / 'label-studio' / f'{_digest(key)}.json'

    @cached_property
    def _completer(self) -> Completer:
        return Completer(self._run, device=self._device, config=self._config)

    @cached_property
    def _own_photos(self) -> dict[str, list[Image]]:
        return bucketize(self.session.labels.images if self.session else (), _base_name)


def token_of(run: Path) -> str:
    """The same at each start. It is kept for this user, as a run's folder may be passed on."""
    folder = platformdirs.user_state_path('mmcompletr') / 'tokens'
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (path := folder / _digest(run.resolve())).exists():
        put_file(path, new_token().encode())
    return path.read_text('ascii')


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


def _open_session(run: Path, images: Path) -> Session:
    """``images`` may hold other photos than the run's, or be where the run's have moved."""
    try:
        return Session(run)
    except InputError:
        return Session(run, images=images)


def _base_name(image: Image) -> str:
    return image.path.name if image.path else ''
