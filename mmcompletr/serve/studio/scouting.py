"""Working through the photos with the scout, those in view first."""

from __future__ import annotations

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...annotations import Boxes, Image, InputError
from ...features.photo import UnreadablePhoto
from ...labeling.evidence import Evidence
from ...labeling.identity import inheriting_ids, measured, with_ids

if TYPE_CHECKING:
    from ...engine.scout import Scout
    from ...features.tiling import Tile

# At most so many tiles teach, and so many get suggestions without being open.
_TEACHING_TILES, _LATER_TILES = 32, 64
# An object should be this share of a tile's side, unless that takes more tiles a side than this.
_LEAST_SHARE, _MAX_ZOOM = 0.04, 3
# Fewer boxes do not tell how large the objects are.
_BOXES_TO_ZOOM = 3
# Loading cannot be interrupted, and may be a long download.
_SECONDS_TO_STOP = 15


class _Lesson(NamedTuple):
    """The ``photos`` to learn from. Here and below, they are indices into the evidence's."""

    evidence: Evidence
    zoom: int
    photos: list[int]

    def image(self, photo: int) -> Image:
        return self.evidence.given.images[photo]

    def view(self, photo: int) -> tuple:
        return self.image(photo).path, self.image(photo).digest, self.zoom


class Scouting:
    """A thread that loads the scout, and then suggests boxes on whichever photo is wanted most.

    Attributes:
        failure: Why there will be no suggestions.
    """

    def __init__(
        self, config: Path | None, device: str | None, when_found: Callable[[], None]
    ) -> None:
        self._settings, self._when_found = (config, device), when_found
        self.failure, self._stopping = '', False
        self._plan: tuple[_Lesson, list[int], list[int]] | None = None
        self._learned: _Lesson | None = None
        self._seen: dict[tuple, Sequence[Tile]] = {}
        self._told: dict[str, tuple[_Lesson, Boxes]] = {}
        self._news: deque[tuple[dict[str, Boxes], Sequence[str]]] = deque()
        self._woken = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)

    @property
    def activity(self) -> str:
        if self.failure or self._stopping or not self._plan:
            return ''
        lesson, first, later = self._plan
        if not (waiting := sum(not self._is_told(lesson, photo) for photo in {*first, *later})):
            return ''
        if not self._seen:
            return 'Loading the models. You can draw meanwhile'
        return f'Looking at photos: {waiting} to go'

    def want(self, evidence: Evidence, first: Sequence[str], later: Sequence[str]) -> None:
        """The photos that teach are looked at between the ``first`` and the ``later`` ones."""

        def found(names: Sequence[str]) -> list[int]:
            return [i for i in dict.fromkeys(map(evidence.photos.find, names)) if i is not None]

        zoom = _zoom_for(evidence)
        lesson = _Lesson(evidence, zoom, _teaching(evidence)[: _TEACHING_TILES // zoom**2])
        if (plan := (lesson, found(first), found(later)[: _LATER_TILES // zoom**2])) != self._plan:
            self._plan = plan
            self._woken.set()
        if not (self._stopping or self._thread.ident):
            self._thread.start()

    def news(self) -> Iterator[tuple[dict[str, Boxes], Sequence[str]]]:
        """The suggestions since the last call, by photo, with the class ids of their labels."""
        while self._news and not self._stopping:
            yield self._news.popleft()

    def stop(self) -> None:
        self._stopping = True
        self._woken.set()

    def join(self) -> None:
        if self._thread.ident:
            self._thread.join(_SECONDS_TO_STOP)

    def _work(self) -> None:
        try:
            scout = _load(*self._settings)
            while self._plan and not self._stopping:
                self._woken.clear()
                for _ in self._steps(scout, *self._plan):
                    if self._woken.is_set() or self._stopping:
                        break
                if not self._stopping:
                    self._woken.wait()
        except Exception as error:  # the page goes on without suggestions, and says why
            if not isinstance(error, InputError):
                logging.getLogger(__name__).exception('The suggestions have failed.')
            self.failure = f'There are no suggestions, but you can draw. {error}'

    def _steps(self, scout: Scout, lesson: _Lesson, first: list[int], later: list[int]) -> Iterator:
        """It yields where a new plan may take over, and skips what an earlier one has done."""
        # Looking is slow, so the open photos do not wait for all those that teach.
        for count in (1, 4, len(lesson.photos)):
            for photo in (*first, *lesson.photos[:count]):
                yield from self._look(scout, lesson, photo)
            seen = [photo for photo in lesson.photos if lesson.view(photo) in self._seen]
            self._learn(scout, so_far := lesson._replace(photos=seen))
            for photo in first:
                self._suggest(scout, so_far, photo)
            yield
        for photo in later:
            yield from self._look(scout, lesson, photo)
            self._suggest(scout, lesson, photo)
            yield

    def _look(self, scout: Scout, lesson: _Lesson, photo: int) -> Iterator:
        if (view := lesson.view(photo)) in self._seen:
            return
        try:
            tiles = scout.tiles(lesson.image(photo).path or Path(), lesson.zoom)
            for tile in tiles:
                yield
                scout.look(tile)
        except UnreadablePhoto:  # the page says what is wrong with the file
            tiles = []
        self._seen[view] = tiles
        yield

    def _learn(self, scout: Scout, lesson: _Lesson) -> None:
        from ...engine.scout import Teaching

        if lesson == self._learned:
            return
        evidence = lesson.evidence
        objects, rejected = evidence.labels.boxes, evidence.rejected
        photos = [
            Teaching(
                self._seen[lesson.view(photo)],
                objects[objects.image == photo],
                rejected[rejected.image == photo],
                evidence.complete_classes[photo].all(),
            )
            for photo in lesson.photos
        ]
        scout.learn(photos, len(evidence.class_ids))
        self._learned = lesson

    def _suggest(self, scout: Scout, lesson: _Lesson, photo: int) -> None:
        if self._is_told(lesson, photo):
            return
        image = lesson.image(photo)
        found = scout.suggest(self._seen[lesson.view(photo)])
        # Each fit moves the boxes a little. With its id, the page keeps one selected.
        _, before = self._told.get(image.file_name, (None, Boxes.of()))
        found = with_ids(inheriting_ids(found, before), [image])
        self._news.append(({image.file_name: found}, lesson.evidence.class_ids))
        self._when_found()
        self._told[image.file_name] = lesson, found

    def _is_told(self, lesson: _Lesson, photo: int) -> bool:
        told = self._told.get(lesson.image(photo).file_name)
        return bool(told and told[0] == lesson)


def _load(config: Path | None, device: str | None) -> Scout:
    from ...apis.completer_training import completer_config

    cfg = completer_config(config)  # first, as it imports MMDetection quietly
    from ...engine.scout import Scout

    return Scout(cfg, device)


def _teaching(evidence: Evidence) -> list[int]:
    """The photos with a box or a rejection, those with many or rare ones first."""
    boxes, count = evidence.labels.boxes, len(evidence.labels.images)
    rarity = 1 / np.bincount(boxes.label)[boxes.label]
    worth = np.bincount(boxes.image, rarity, count) + 1e-3 * np.bincount(
        evidence.rejected.image, minlength=count
    )
    return np.argsort(-worth, kind='stable')[: np.count_nonzero(worth)].tolist()


def _zoom_for(evidence: Evidence) -> int:
    images, boxes = evidence.labels.images, evidence.labels.boxes
    longer = np.zeros(len(images))
    for index in _teaching(evidence)[:8]:
        with suppress(InputError):
            longer[index] = max(measured(images[index]).size or [0])
    boxes = boxes[~boxes.crowd & (longer[boxes.image] > 0)]
    if len(boxes) < _BOXES_TO_ZOOM:
        return 1
    share = np.median(np.sqrt(boxes.xywh[:, 2:].prod(axis=1)) / longer[boxes.image])
    return int(np.clip(np.ceil(_LEAST_SHARE / max(share, 1e-6)), 1, _MAX_ZOOM))
