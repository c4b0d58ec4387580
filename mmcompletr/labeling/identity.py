"""How boxes, photos and classes are recognised, whatever has been done to them."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count

import numpy as np

from ..annotations import Annotations, Boxes, Category, Image
from ..annotations.boxes import MAX_ID, NO_ID
from ..annotations.geometry import iou
from ..formats.images import measure_image
from ..fusion.matching import one_to_one
from .events import (
    DECIMALS,
    AddClass,
    ClassEvent,
    Event,
    MergeClass,
    RemoveClass,
    RemovePhoto,
    RenameClass,
)
from .merging import same_object

# The label of a class that was removed.
NO_CLASS = -1
_ID_SUFFIX = '~'


def with_ids(boxes: Boxes, images: Sequence[Image]) -> Boxes:
    """Those without an id get one from their photo and place, which is the same in every run."""
    rows = np.flatnonzero(boxes.id == NO_ID)
    if not len(rows):
        return boxes
    photos, positions = np.unique(boxes.image[rows], return_inverse=True)
    names = (images[i].file_name.encode(errors='surrogatepass') for i in photos)
    digest = np.fromiter(map(zlib.crc32, names), np.uint64)[positions]
    for column in (boxes.xywh[rows] * 10**DECIMALS).round().astype(np.int64).T:
        digest = _mixed(digest, column)
    # Exact copies are told apart by their order.
    order = np.argsort(digest, kind='stable')
    copy = np.empty(len(rows), np.int64)
    copy[order] = np.arange(len(rows)) - np.searchsorted(digest[order], digest[order])
    ids = boxes.id.copy()
    ids[rows] = _mixed(digest, copy) % np.uint64(MAX_ID - 1) + np.uint64(1)
    return boxes.replace(id=ids)


def id_at(photo: str, xywh: Sequence[float]) -> int:
    return int(with_ids(Boxes.of(xywh), [Image(0, photo)]).id[0])


def identified(labels: Annotations) -> Annotations:
    boxes = with_ids(labels.boxes, labels.images)
    return labels if boxes is labels.boxes else labels.replace(boxes=boxes)


def inheriting_ids(new: Boxes, old: Boxes) -> Boxes:
    """Each box of ``new`` that shows the same object as one of ``old`` takes over its id."""
    rows, others = same_object(new, old)
    taken = one_to_one(rows, others, iou(new.xyxy[rows], old.xyxy[others]))
    ids = np.full(len(new), NO_ID, np.int64)
    ids[rows[taken]] = old.id[others[taken]]
    return new.replace(id=ids)


def _mixed(digest: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A multiplicative hash. Its constant is 2**64 divided by the golden ratio."""
    digest = (digest ^ values.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return digest ^ (digest >> np.uint64(29))


def name_in(class_id: str) -> str:
    """The name of a class that no event has named."""
    return class_id.rpartition(_ID_SUFFIX)[0] or class_id


def measured(image: Image) -> Image:
    """With its size. A file that cannot be read raises ``InputError``."""
    if image.size or not image.path:
        return image
    frame = measure_image(image.path)
    return replace(image, width=frame.width, height=frame.height, size_is_extent=False)


class PhotoIndex:
    """Finds a photo by its content, and by its name where that is unknown or does not decide."""

    def __init__(self, images: Sequence[Image]) -> None:
        self._images = images
        self._by_name = {image.file_name: i for i, image in enumerate(images)}
        self._by_digest = {image.digest: i for i, image in reversed([*enumerate(images)])}

    def find(self, name: str, digest: str | None = None) -> int | None:
        named = self._by_name.get(name)
        if not digest or (named is not None and self._images[named].digest in (digest, None)):
            return named
        return self._by_digest.get(digest)


def removed_photos(images: Sequence[Image], events: Iterable[Event]) -> np.ndarray:
    """A mask of those that someone has removed."""
    index = PhotoIndex(images)
    removed = {index.find(e.photo, e.digest) for e in events if isinstance(e, RemovePhoto)}
    return np.isin(np.arange(len(images)), [image for image in removed if image is not None])


@dataclass(frozen=True)
class Classes:
    """The classes as they now stand.

    Attributes:
        ids: That of each of the ``categories``.
        labels: By every id that was ever in use, also of merged classes, its label or ``NO_CLASS``.
    """

    categories: tuple[Category, ...]
    ids: tuple[str, ...]
    labels: Mapping[str, int]

    @classmethod
    def of(
        cls, given: Sequence[Category], events: Iterable[ClassEvent], used: Iterable[str] = ()
    ) -> Classes:
        """``used`` are the ids that boxes have. Two classes of one name are one class."""
        live = {category.name: category for category in given}
        heirs = {id: id for id in live}
        last_id = max((category.id for category in given), default=0)

        def named(name: str) -> str | None:
            return next((id for id, category in live.items() if category.name == name), None)

        def known(id: str, name: str | None = None) -> str:
            nonlocal last_id
            if id not in heirs:
                name = name or name_in(id)
                heirs[id] = named(name) or id
                if heirs[id] == id:
                    live[id] = Category(last_id := last_id + 1, name)
            return heirs[id]

        def merge(id: str, into: str) -> None:
            if id != into and id in live and into in live:
                del live[id]
                heirs.update({each: into for each, heir in heirs.items() if heir == id})

        for event in events:
            id = known(event.class_id, event.name if isinstance(event, AddClass) else None)
            if isinstance(event, RemoveClass):
                live.pop(id, None)
            elif isinstance(event, MergeClass):
                merge(id, known(event.into))
            elif isinstance(event, RenameClass) and (namesake := named(event.name)):
                merge(id, namesake)
            elif isinstance(event, RenameClass) and id in live:
                live[id] = replace(live[id], name=event.name)
        for id in sorted(used):
            known(id)
        positions = {id: label for label, id in enumerate(live)}
        labels = {id: positions.get(heir, NO_CLASS) for id, heir in heirs.items()}
        return cls(tuple(live.values()), tuple(live), labels)

    def label(self, id: str) -> int:
        return self.labels.get(id, NO_CLASS)

    def heir(self, id: str | None) -> str | None:
        """Its own id, or that of the class which it was merged into. None if it was removed."""
        return None if id is None or self.label(id) == NO_CLASS else self.ids[self.label(id)]

    def labels_of(self, ids: Iterable[str]) -> np.ndarray:
        return np.fromiter(map(self.label, ids), np.intp)

    def id_for(self, name: str) -> str:
        """That of the class of this name, or else one for a new class."""
        for id, category in zip(self.ids, self.categories, strict=True):
            if category.name == name:
                return id
        ids = chain([name] * (_ID_SUFFIX not in name), (f'{name}{_ID_SUFFIX}{n}' for n in count(2)))
        return next(id for id in ids if id not in self.labels)

    def extend(self, earlier: Classes) -> bool:
        """Whether every label of ``earlier`` still means the same."""
        return earlier.labels.items() <= self.labels.items()

    def in_order_of(self, categories: Sequence[Category]) -> Classes:
        names = [category.name for category in categories]
        moved = [names.index(category.name) for category in self.categories]
        labels = {id: [*moved, NO_CLASS][label] for id, label in self.labels.items()}
        return Classes(tuple(categories), tuple(self.ids[i] for i in np.argsort(moved)), labels)
