"""Working through the photos with the frozen models, those in view first."""

from __future__ import annotations

import logging
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...annotations import Boxes, InputError
from ...apis.configs import config_path, load_config
from ...labeling.review import Reviewed
from .photos import longer_side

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


class _Seen(NamedTuple):
    zoom: int
    glimpses: Sequence[Glimpse]


class Scouting:
    """A thread that loads the models, and then looks at whichever photo is wanted most.

    Attributes:
        version: Grows whenever the suggestions may have changed without an edit.
        failure: Why there will be none.
    """

    def __init__(self, config: Path | None, device: str | None) -> None:
        self._settings = config or config_path('completr/default'), device
        self.version, self.failure = 0, ''
        self._seen: dict[Path, _Seen] = {}
        self._wanted: list[Path] = []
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

    def want(self, evidence: Reviewed, first: list[int], later: list[int]) -> None:
        """The photos that teach come between the ``first`` and the ``later`` ones."""
        images, self._zoom = evidence.labels.images, _zoom_for(evidence)
        most = _TILES // self._zoom**2
        teaching = _teaching(evidence)[: int(most * _TEACHING_SHARE)]
        order = dict.fromkeys([*first, *teaching, *later])
        self._wanted = [path for index in order if (path := images[index].path)][:most]
        self._woken.set()
        if not self._thread.ident:
            self._thread.start()

    def suggest(self, evidence: Reviewed, image: int) -> Boxes | None:
        """None until the photo has been looked at. Labels are those of ``evidence``."""
        if not (seen := self._seen_of(evidence, image)):
            return None
        judge = self._judge_of(evidence)
        found = judge(seen.glimpses) if judge else Boxes.of()
        return found.replace(image=np.full(len(found), image))

    def stop(self) -> None:
        self._stopping, self._wanted = True, []
        self._woken.set()

    def join(self) -> None:
        if self._thread.ident:
            self._thread.join(_SECONDS_TO_STOP)

    def _seen_of(self, evidence: Reviewed, image: int) -> _Seen | None:
        path = evidence.labels.images[image].path
        return self._seen.get(path) if path else None

    def _judge_of(self, evidence: Reviewed) -> Judge | None:
        from ...engine.scout import Example

        objects, rejected = evidence.labels.boxes, evidence.rejected
        teaching = {
            image: seen
            for image in _teaching(evidence)[: int(_TILES * _TEACHING_SHARE)]
            if (seen := self._seen_of(evidence, image)) and seen.glimpses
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

    def _waiting(self) -> list[Path]:
        seen = self._seen
        return [path for path in self._wanted if path not in seen or seen[path].zoom != self._zoom]

    def _work(self) -> None:
        try:
            self._look_around(self._load())
        except Exception as error:  # the page goes on without suggestions, and says why
            if not isinstance(error, InputError):
                logging.getLogger(__name__).exception('The suggestions have failed.')
            self.failure = f'There are no suggestions, but you can draw. {error}'
            self.version += 1

    def _load(self) -> Scout:
        config, device = self._settings
        cfg = load_config(config)
        from ...engine.scout import Scout

        return Scout(cfg, device)

    def _look_around(self, scout: Scout) -> None:
        while not self._stopping:
            self._woken.clear()
            if not (waiting := self._waiting()):
                self._woken.wait()
                continue
            path, zoom = waiting[0], self._zoom
            kept = {each: seen for each, seen in self._seen.items() if each != path}
            unwanted = [each for each in kept if each not in self._wanted]
            for each in unwanted[: max(len(kept) + 1 - _TILES // zoom**2, 0)]:
                del kept[each]
            # The page says what is wrong with a file that cannot be read.
            kept[path] = _Seen(zoom, scout.look(path, zoom) if longer_side(path) else ())
            if glimpses := [glimpse for seen in kept.values() for glimpse in seen.glimpses]:
                self._survey = scout.survey(glimpses, self._survey)
            self._seen, self.version = kept, self.version + 1
        # A trained model has taken over, and may need the memory.
        self._seen, self._survey, self._judge = {}, None, (None, None)


def _teaching(evidence: Reviewed) -> list[int]:
    """The photos with a box or a rejection, those with many or rare ones first."""
    boxes, count = evidence.labels.boxes, len(evidence.labels.images)
    rarity = 1 / np.bincount(boxes.label)[boxes.label]
    worth = np.bincount(boxes.image, rarity, count) + 1e-3 * np.bincount(
        evidence.rejected.image, minlength=count
    )
    return np.argsort(-worth, kind='stable')[: np.count_nonzero(worth)].tolist()


def _zoom_for(evidence: Reviewed) -> int:
    images, boxes = evidence.labels.images, evidence.labels.boxes
    longer = np.zeros(len(images))
    for index in _teaching(evidence)[:8]:
        longer[index] = longer_side(images[index].path)
    boxes = boxes[~boxes.crowd & (longer[boxes.image] > 0)]
    if len(boxes) < _BOXES_TO_ZOOM:
        return 1
    share = np.median(np.sqrt(boxes.xywh[:, 2:].prod(axis=1)) / longer[boxes.image])
    return int(np.clip(np.ceil(_LEAST_SHARE / max(share, 1e-6)), 1, _MAX_ZOOM))
