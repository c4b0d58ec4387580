"""Checking what a person says in a session, and putting it as an entry of the journal."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...annotations import Annotations, Boxes, InputError
from ..evidence import region_of
from ..merging import is_new
from .answers import regions_of
from .applying import apply_decisions
from .decisions import (
    UNDECIDED,
    Decisions,
    ImageDecisions,
    NamedBox,
    as_boxes,
    positions_by_name,
    same_place,
)
from .journal import Answer, RegionReport
from .review_file import at, read_bbox


@dataclass(frozen=True, eq=False)
class Speaker:
    """Someone who speaks of ``labels``, on which the ``decisions`` have been made so far.

    Whatever cannot be meant raises ``InputError``.
    """

    name: str
    labels: Annotations
    decisions: Decisions

    def drawing(self, file_name: str, bbox: Any, class_name: Any) -> Answer:
        return Answer(self.name, file_name, None, self._box(file_name, bbox, class_name))

    def answer(self, file_name: str, shown: NamedBox, class_name: Any, bbox: Any) -> Answer:
        standing = self._standing(file_name)
        if class_name is None and bbox is not None:
            raise InputError(f'{file_name}: a corrected box needs a class.')
        shown = NamedBox(self._class(shown.class_name), self._bbox(file_name, shown.xywh))
        said = None if class_name is None else shown._replace(class_name=self._class(class_name))
        if bbox is not None:
            said = self._box(file_name, bbox, class_name)
        stands = same_place(standing.xywh, np.array([shown.xywh])).any()
        return Answer(self.name, file_name, shown, said, bool(stands))

    def report(
        self, file_name: str, xywh: tuple[float, ...], objects: Any, earlier: Iterable[NamedBox]
    ) -> RegionReport:
        """``earlier`` are the boxes that a former report on this region brought in."""
        try:
            pairs = [(class_name, bbox) for class_name, bbox in objects]
        except (TypeError, ValueError) as error:
            raise InputError(f'{file_name}: give each object as (class name, bbox).') from error
        named = tuple(dict.fromkeys(self._box(file_name, bbox, name) for name, bbox in pairs))
        report = RegionReport(self.name, file_name, xywh, named, ())

        # Classes play no part here, and may be new.
        placed = [(file_name, box._replace(class_name=self.labels.class_names[0])) for box in named]
        boxes = as_boxes(self.labels, placed)
        # An object on the border is nobody's mistake: it gets its box, and is not counted.
        outside = region_of(boxes, regions_of([report], self.labels), margin=-0.1) < 0
        if outside.any():
            raise InputError(
                f'{file_name}: the centre of {named[outside.argmax()].xywh} is not in the region '
                f"{xywh}. Give boxes in the image's pixels."
            )
        standing = self._standing(file_name, withdrawn=earlier)
        standing = standing[~standing.crowd]
        new = np.flatnonzero(is_new(boxes.replace(image=0 * boxes.image), standing))
        return RegionReport(self.name, file_name, xywh, named, tuple(named[row] for row in new))

    def _standing(self, file_name: str, withdrawn: Iterable[NamedBox] = ()) -> Boxes:
        """The boxes on one image, as if it were the only one."""
        image = self._image(file_name)
        boxes = self.labels.boxes[self.labels.boxes.image == image]
        boxes = boxes.replace(image=np.zeros_like(boxes.image))
        decided = self.decisions.get(file_name, ImageDecisions())
        decided = decided.then(ImageDecisions(dict.fromkeys(withdrawn, UNDECIDED)))
        labels = self.labels.replace(images=(self.labels.images[image],), boxes=boxes)
        return apply_decisions(labels, {file_name: decided}).labels.boxes

    def _box(self, file_name: str, bbox: Any, class_name: Any) -> NamedBox:
        xywh, image = self._bbox(file_name, bbox), self.labels.images[self._image(file_name)]
        start, sides = np.reshape(xywh, (2, 2))
        if not sides.all():
            raise InputError(f'{file_name}: the box {xywh} is empty.')
        if (start >= (image.size or np.inf)).any() or (start + sides <= 0).any():
            raise InputError(
                f'{file_name}: the box {xywh} lies outside the image, which is '
                f'{image.width} x {image.height}.'
            )
        return NamedBox(self._class(class_name), xywh)

    def _bbox(self, file_name: str, bbox: Any) -> tuple[float, ...]:
        with at(file_name):
            return read_bbox(np.array(bbox, object).tolist())

    def _class(self, class_name: Any) -> str:
        if not isinstance(class_name, str) or not class_name.strip():
            raise InputError(f'A class is given by its name, not as {class_name!r}.')
        return class_name

    def _image(self, file_name: str) -> int:
        positions = positions_by_name(self.labels)
        if not isinstance(file_name, str) or file_name not in positions:
            raise InputError(f'The run has no image {file_name!r}.')
        return positions[file_name]
