"""How things stand between two edits, in the terms of the page."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...annotations import Annotations, Boxes, InputError
from ...labeling.review import Reviewed, apply_decisions
from ...labeling.review.decisions import NamedBox
from ...labeling.review.review_file import Json
from ...labeling.situation import Situation
from .ledger import Said
from .photos import Photos, longer_side, with_classes
from .scouting import Scouting
from .sheets import NEAR_MISS, SUGGESTED, Found, given_rows


@dataclass(frozen=True)
class Moment:
    """Boxes come from the trained ``run`` once there is one, and until then from the scout."""

    photos: Photos
    classes: tuple[str, ...]
    said: Said
    run: Situation | None
    scouting: Scouting

    @cached_property
    def evidence(self) -> Reviewed:
        return apply_decisions(with_classes(self.photos.labels, self.classes), self.said.decisions)

    @cached_property
    def labels(self) -> Annotations:
        """People's boxes, and those that a trained model adds."""
        if not self.run:
            return self.evidence.labels
        assessment = self.run.assessment
        added, names = assessment.boxes[assessment.accepted], assessment.labels.class_names
        labels = self.evidence.labels
        ours = np.array([labels.class_names.index(name) for name in names])
        parts = labels.boxes, added.replace(label=ours[added.label])
        return labels.replace(boxes=Boxes.concatenate(parts))

    @property
    def searched(self) -> int:
        """A trained model has searched the first so many photos."""
        return len(self.run.findings.given.images) if self.run else 0

    @cached_property
    def summary(self) -> Json:
        names, quality = self.labels.class_names, self.run and self.run.quality
        people, everyone = (
            np.bincount(labels.boxes.label, minlength=len(names)).tolist()
            for labels in (self.evidence.labels, self.labels)
        )
        new = self.photos.unlisted if self.run else []
        fixed = self.photos.labels.class_names
        return dict(
            listing=self.photos.listing,
            trained=bool(self.run),
            unsearched=len(new) if any(longer_side(image.path) for image in new) else 0,
            quality=quality.to_json() if quality else None,
            classes=[
                dict(name=name, people=own, added=both - own, fixed=name in fixed)
                for name, own, both in zip(names, people, everyone, strict=True)
            ],
        )

    def sheet(self, name: str) -> Json:
        """All about one photo."""
        try:
            photo = self.photos[name]
        except InputError as error:
            return dict(name=name, error=str(error))
        position, given = self.photos.positions[name], self.photos.labels
        found = self._found_on(name)
        return dict(
            name=name,
            size=photo.size,
            complete=photo.complete,
            entry=self.said.entry(name),
            unsearched=bool(self.run) and position >= self.searched,
            waiting=found is None and not self.scouting.failure,
            rows=[
                *given_rows(given, given.boxes[given.boxes.image == position]),
                *(found.on(position) if found else ()),
            ],
        )

    def questions(self, count: int) -> Json:
        if not self.run:
            return self._page(self._items(self._suggestions(count)))
        asked = self.run.questions(count)
        return self._page(
            [_item(q.file_name, NamedBox(q.class_name, q.bbox), q.reason) for q in asked]
        )

    def of_class(self, name: str, start: int, count: int) -> Json:
        """A page of the class's boxes in the labels, from the least certain."""
        boxes = self.labels.boxes
        boxes = boxes[np.array(self.labels.class_names)[boxes.label] == name]
        page = boxes[np.argsort(boxes.score, kind='stable')[start : start + count]]
        return dict(self._page(self._items(page)), total=len(boxes))

    def _found_on(self, name: str) -> Found | None:
        if self.run:
            return Found.by_model(self.run.assessment)
        boxes = self.scouting.suggest(self.evidence, self.photos.positions[name])
        return None if boxes is None else Found.by_scout(self.evidence, boxes)

    def _suggestions(self, count: int) -> Boxes:
        """From the scout's surest to its least sure, so that most on a page are right."""
        found = (self.scouting.suggest(self.evidence, i) for i in range(len(self.photos.names)))
        boxes = Boxes.concatenate([each for each in found if each])
        boxes = boxes[self.evidence.may_add(boxes) & (boxes.score >= NEAR_MISS * SUGGESTED)]
        suggested = np.count_nonzero(boxes.score >= SUGGESTED)
        return boxes[np.argsort(-boxes.score, kind='stable')[:: max(suggested // count, 1)][:count]]

    def _items(self, boxes: Boxes) -> list[Json]:
        images, named = self.labels.images, NamedBox.all_of(boxes, self.labels.class_names)
        return [_item(images[i].file_name, box) for i, box in zip(boxes.image, named, strict=True)]

    def _page(self, items: list[Json]) -> Json:
        names = dict.fromkeys(item['name'] for item in items)
        return dict(items=items, sheets=list(map(self.sheet, names)))


def _item(name: str, box: NamedBox, reason: str | None = None) -> Json:
    return {'name': name, 'class': box.class_name, 'bbox': box.xywh, 'reason': reason}
