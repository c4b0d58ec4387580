"""Working through the photos with the frozen models, those in view first."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...annotations import Boxes, Image, InputError
from ...labeling.evidence import Evidence
from ...labeling.identity import measured

if TYPE_CHECKING:
    from ...engine.scout import Glimpse, Judge, Scout, Survey

# So many tiles are kept in memory, at 4 MB each.
_TILES = 96
# At most this share of them is of photos that teach, which leaves room for those in view.
_TEACHING_SHARE = 1 / 3
# An object should be this share of a tile's side, unless that takes more tiles a side than this.
_LEAST_SHARE, _MAX_ZOOM = 0.04, 3
# Fewer boxes do not tell how large the objects are.
_BOXES_TO_ZOOM = 3
# Loading cannot be interrupted, and may be a long download.
_SECONDS_TO_STOP = 15


@dataclass(eq=False)
class _Seen:
    zoom: int
    glimpses: Sequence[Glimpse]


class Scouting:
    """A thread that loads the models, and then looks at whichever photo is wanted most.

    Attributes:
        failure: Why there will be no suggestions.
    """

    def __init__(
        self, config: Path | None, device: str | None, when_seen: Callable[[], None]
    ) -> None:
        self._settings = config, device
        self.failure, self._when_seen = '', when_seen
        self._told: dict[str, tuple[Judge | None, _Seen]] = {}
        self._seen: dict[str | None, _Seen] = {}
        self._wanted: list[Image] = []
        self._zoom, self._stopping = 1, False
        self._survey: Survey | None = None
        self._judge: tuple[object, Judge | None] = None, None
        self._woken = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)

    @property
    def activity(self) -> str:
        if self.failure or not (waiting := len(self._waiting())):
            return ''
        if not self._seen:
            return 'Loading the models. You can draw meanwhile'
        return f'Looking at photos: {waiting} to go'

    @property
    def is_at_a_loss(self) -> bool:
        """Whether it has seen the photos with boxes, and the proposer fits none of those."""
        return self._judge[0] is not None and not self._judge[1] and not self._waiting()

    def want(self, evidence: Evidence, first: Sequence[str], later: Sequence[str]) -> None:
        """The photos that teach come between the ``first`` and the ``later`` ones."""
        if self._stopping:
            return
        images, self._zoom = evidence.given.images, _zoom_for(evidence)
        most = _TILES // self._zoom**2
        teaching = _teaching(evidence)[: int(most * _TEACHING_SHARE)]
        find = evidence.photos.find
        order = dict.fromkeys([*map(find, first), *teaching, *map(find, later)])
        self._wanted = [images[index] for index in order if index is not None][:most]
        self._woken.set()
        if self._untold():
            self._when_seen()
        if not self._thread.ident:
            self._thread.start()

    def suggestions(self, evidence: Evidence) -> dict[str, Boxes]:
        """For the wanted photos that have none yet by what ``evidence`` teaches."""
        if self._stopping or not self._seen:
            return {}
        judge, found = self._judge_of(evidence), {}
        for name, seen in self._untold().items():
            found[name] = judge(seen.glimpses) if judge and seen.glimpses else Boxes.of()
            self._told[name] = judge, seen
        return found

    def stop(self) -> None:
        self._stopping, self._wanted = True, []
        self._woken.set()

    def join(self) -> None:
        if self._thread.ident:
            self._thread.join(_SECONDS_TO_STOP)

    def _untold(self) -> dict[str, _Seen]:
        seen = ((photo.file_name, self._seen.get(photo.digest)) for photo in self._wanted)
        return {
            name: each
            for name, each in seen
            if each and self._told.get(name) != (self._judge[1], each)
        }

    def _judge_of(self, evidence: Evidence) -> Judge | None:
        from ...engine.scout import Example

        objects, rejected = evidence.labels.boxes, evidence.rejected
        teaching = {
            image: seen
            for image in _teaching(evidence)[: int(_TILES * _TEACHING_SHARE)]
            if (seen := self._seen.get(evidence.given.images[image].digest)) and seen.glimpses
        }
        grounds = evidence, self._survey, teaching
        if grounds != self._judge[0] and self._survey:
            examples = [
                Example(
                    seen.glimpses,
                    objects[(objects.image == image) & ~objects.crowd],
                    rejected[rejected.image == image],
                    evidence.complete_classes[image].all(),
                )
                for image, seen in teaching.items()
            ]
            self._judge = grounds, self._survey.taught(examples, len(evidence.labels.categories))
        return self._judge[1]

    def _waiting(self) -> list[Image]:
        zooms = {digest: seen.zoom for digest, seen in self._seen.items()}
        return [photo for photo in self._wanted if zooms.get(photo.digest) != self._zoom]

    def _work(self) -> None:
        try:
            self._look_around(self._load())
        except Exception as error:  # the page goes on without suggestions, and says why
            if not isinstance(error, InputError):
                logging.getLogger(__name__).exception('The suggestions have failed.')
            self.failure = f'There are no suggestions, but you can draw. {error}'

    def _load(self) -> Scout:
        config, device = self._settings
        from ...apis.completer_training import completer_config
        from ...engine.scout import Scout

        return Scout(completer_config(config), device)

    def _look_around(self, scout: Scout) -> None:
        while not self._stopping:
            self._woken.clear()
            if not (waiting := self._waiting()):
                self._woken.wait()
                continue
            photo, zoom, wanted = waiting[0], self._zoom, {each.digest for each in self._wanted}
            kept = {each: seen for each, seen in self._seen.items() if each != photo.digest}
            unwanted = [each for each in kept if each not in wanted]
            for each in unwanted[: max(len(kept) + 1 - _TILES // zoom**2, 0)]:
                del kept[each]
            try:
                kept[photo.digest] = _Seen(zoom, scout.look(photo.path, zoom) if photo.path else ())
            except InputError:  # the page says what is wrong with the file
                kept[photo.digest] = _Seen(zoom, ())
            if glimpses := [glimpse for seen in kept.values() for glimpse in seen.glimpses]:
                self._survey = scout.survey(glimpses, self._survey)
            self._seen = kept
            self._told = {
                n: told for n, told in self._told.copy().items() if told[1] in kept.values()
            }
            self._when_seen()
        # A trained model has taken over, and may need the memory.
        self._seen, self._told, self._survey, self._judge = {}, {}, None, (None, None)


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
