"""Outlining all the boxes of a dataset, as its people would."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..annotations import Annotations, Boxes, InputError, Origin
from ..annotations.geometry import area, to_xywh, to_xyxy
from ..annotations.outlines import BY_MODEL, Outline, peoples_outlines
from ..formats.digests import file_digest
from ..labeling.merging import finds, same_object
from .outline_style import Style

if TYPE_CHECKING:
    from .outliner import Masks, Outliner

_MOST_EXAMPLES = 100
# In sides: about how far the edges of found boxes stray, which the style has to allow for.
_STRAY = 0.05

# By a photo's digest and then by a box's corners: COCO's polygons.
Traced = dict[str, dict[str, list[list[float]]]]


def place_of(corners: Iterable[float]) -> str:
    return ' '.join(f'{value:.2f}' for value in corners)


class Tracer:
    """It loads torch and SAM only for a box that is not ``known``.

    Attributes:
        known: Outlines in the same style from earlier. ``used`` is what this tracer was asked for.
        error: Why it has stopped using SAM. Answers must be saved even without a connection.
    """

    def __init__(
        self,
        labels: Annotations,
        device: str | None = None,
        progress: Callable[[list], Iterable] = iter,
    ) -> None:
        self.labels, self.device, self.progress = labels, device, progress
        self.known: Traced = {}
        self.used: Traced = {}
        self.error: InputError | None = None
        self._paths = {i: image.path for i, image in enumerate(labels.images) if image.path}
        self._paths = {i: path for i, path in self._paths.items() if path.is_file()}
        objects = labels.boxes[self._can_outline(labels.boxes)]
        sides = np.sqrt(area(objects.xyxy))
        self._sides = {i: np.median(sides[rows]) for i, rows in objects.rows_by_image().items()}

    def outlined(self, boxes: Boxes, style: Style, tighten: bool = False) -> Boxes:
        """With an outline for each object that has none."""
        xywh, extra = boxes.xywh.copy(), boxes.extra.copy()
        bare = np.array([Outline.of(each) is None for each in extra], bool)
        rows = np.flatnonzero(bare & self._can_outline(boxes))
        for index, outline in self._recall_or_trace(boxes[rows], style):
            row = rows[index]
            made = dict(segmentation=outline.segmentation, area=round(outline.area, 2))
            extra[row] = {**(extra[row] or {}), **made, **BY_MODEL}
            if tighten and style.pull:
                corners = style.tighten(to_xyxy(xywh[row]), to_xyxy(outline.xywh))
                size = self.labels.images[boxes.image[row]].size or (np.inf, np.inf)
                xywh[row] = to_xywh(corners.clip(0, size * 2).round(2)).round(2)
        return boxes.replace(xywh=xywh, extra=extra)

    def learn(self, detections: Boxes) -> Style:
        """From people's outlines, and from the model's ``detections`` of their boxes."""
        boxes, rng = self.labels.boxes, np.random.default_rng(0)
        by_people = np.isin(boxes.origin, (Origin.DRAWN, Origin.FUSED))
        drawn = boxes[by_people & self._can_outline(boxes) & ~self.labels.held_out[boxes.image]]

        def some(rows: np.ndarray) -> np.ndarray:
            return np.sort(rng.permutation(rows)[:_MOST_EXAMPLES])

        examples = drawn[some(np.flatnonzero(peoples_outlines(drawn)))]
        strays = rng.normal(0, _STRAY, (len(examples), 4)) * np.tile(examples.xywh[:, 2:], 2)
        prompts = zip(examples.image, examples.xyxy + strays, examples.extra, strict=True)
        style = Style().outlining_like(
            (masks, corners, outline)
            for image, corners, extra in prompts
            if (masks := self._masks(image, corners)) and (outline := Outline.of(extra))
        )

        found = detections[finds(detections, drawn)]
        pairs = np.transpose(same_object(drawn, found))
        triples = [
            (drawn.xyxy[row], corners, outline.region.bounds)
            for row, other in pairs[some(np.arange(len(pairs)))]
            if (outline := self._trace(found.image[other], corners := found.xyxy[other], style))
        ]
        return style.boxing_like(*np.reshape(triples, (-1, 3, 4)).swapaxes(0, 1))

    def _can_outline(self, boxes: Boxes) -> np.ndarray:
        has_area = (boxes.xywh[:, 2:] > 0).all(axis=1)
        return ~boxes.crowd & has_area & np.isin(boxes.image, [*self._paths])

    def _recall_or_trace(self, boxes: Boxes, style: Style) -> Iterator[tuple[int, Outline]]:
        all_corners = boxes.xyxy
        for image, rows in self.progress([*boxes.rows_by_image().items()]):
            digest = file_digest(self._paths[image])
            known, used = self.known.get(digest, {}), self.used.setdefault(digest, {})
            for row, corners in zip(rows, all_corners[rows], strict=True):
                place = place_of(corners)
                if place in known:
                    used[place] = known[place]
                elif outline := self._trace(image, corners, style):
                    used[place] = outline.segmentation
                elif not self.error:
                    used[place] = []
                if outline := Outline.of(dict(segmentation=used.get(place))):
                    yield row, outline

    def _trace(self, image: int, corners: np.ndarray, style: Style) -> Outline | None:
        masks = self._masks(image, corners)
        return style.outline(masks, corners) if masks else None

    def _masks(self, image: int, corners: np.ndarray) -> Masks | None:
        if not self.error:
            try:
                return self._outliner.masks(self._paths[image], corners, self._sides.get(image))
            except InputError as error:
                self.error = error
        return None

    @cached_property
    def _outliner(self) -> Outliner:
        from .outliner import Outliner

        return Outliner(self.device)
