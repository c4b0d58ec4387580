"""What a model made of a dataset, kept so that answers need neither the model nor torch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, TypeAdapter

from ..annotations import Annotations, Boxes, InputError, Origin
from ..annotations.problems import counted
from ..formats import coco, read
from ..formats.files import filling, json_bytes, read_json, write_atomically
from ..formats.npz import load_arrays, load_boxes, save_boxes
from ..fusion import Consensus, Posteriors
from .events import Event, Threshold, validated
from .held_out_scores import HeldOutScores
from .identity import PhotoIndex, identified, inheriting_ids, removed_photos, with_ids
from .scorer import with_traits
from .thresholds import SUGGESTED, Thresholds

FINDINGS_FORMAT = 2
_ABOUT, _GIVEN, _DETECTIONS = 'findings.json', 'given.json', 'sightings.npz'
_VOTES, _CONSENSUS = 'votes.json', 'consensus.npz'
_CONSENSUS_ARRAYS = 'soft_labels', 'weights', 'accepted', 'members'


@dataclass(frozen=True, eq=False)
class Findings:
    """All of a result but what people have said of it. Every box in it has an id.

    Attributes:
        given: The input, or its annotators' ``consensus``, before any event. A photo whose file
            is not among the ``images`` has no path.
        detections: One for each object, with a box in ``given`` or without.
        thresholds: The model's own. A ``fixed`` one from the user takes their place.
        cache: The folder of cached features, if one was used.
        images: The folder of images.
        class_ids: Of the classes that the detections' labels index. By default the given ones.
        trained: If not, the detections are mere suggestions, which join no labels.
        joined: The photos that the label files do not list, and ``unsearched`` those that the
            model has yet to see.
        made_from: A fingerprint of the labels, images and settings.
        placed: By a threshold event's id, its score for this model, or None if it has lapsed.
        pretrained: The models behind a prediction, whose folder has no config to name them.
    """

    given: Annotations
    detections: Boxes
    thresholds: Thresholds
    fixed: float | None = None
    held_out_scores: HeldOutScores | None = None
    consensus: Consensus | None = None
    cache: Path | None = None
    images: Path | None = None
    class_ids: tuple[str, ...] = ()
    trained: bool = True
    joined: tuple[str, ...] = ()
    unsearched: frozenset[str] = frozenset()
    made_from: str | None = None
    placed: Mapping[str, float | None] = field(default_factory=dict)
    pretrained: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        complete = dict(
            given=identified(self.given),
            detections=with_traits(with_ids(self.detections, self.given.images), self.thresholds),
            class_ids=self.class_ids or self.given.class_names,
        )
        vars(self).update(complete)

    @property
    def learns(self) -> bool:
        """Whether answers rescore the detections. Suggestions without features need none."""
        return self.trained or bool(self.detections.features.size)

    def in_use(self, events: Iterable[Event]) -> Findings:
        """Less the photos that are missing, or that someone has removed."""
        images = self.given.images
        removed = removed_photos(images, events)
        missing = np.array([bool(self.images) and not image.path for image in images], bool)
        if (keep := ~removed & ~missing).all():
            return self
        given, detections = self.given.select_images(keep), self.detections
        if len(rows := np.flatnonzero(missing & ~removed)):
            given = given.noting(
                f'Set aside {counted(len(rows), "photo")}, such as {images[rows[0]].file_name}, '
                'whose file is missing, unreadable or changed. Its boxes are kept, and return '
                'when the file does.'
            )
        if count := int(removed.sum()):
            given = given.noting(f'Left out {counted(count, "photo")} that people removed.')
        detections = detections[keep[detections.image]]
        detections = detections.replace(image=(keep.cumsum() - 1)[detections.image])
        consensus = self.consensus if keep[: self._fused_images].all() else None
        return replace(self, given=given, detections=detections, consensus=consensus)

    def prepared(self, file_name: str, detections: Boxes, index: PhotoIndex) -> Boxes:
        """A photo's new detections, as :meth:`with_detections` takes them."""
        origin = np.full(len(detections), Origin.COMPLETED, np.uint8)
        image = np.full(len(detections), index.find(file_name))
        detections = with_ids(detections.replace(image=image, origin=origin), self.given.images)
        return with_traits(detections, self.thresholds)

    def with_classes(self, class_ids: Iterable[str]) -> Findings:
        """Ready for suggestions of these classes too, which all have one threshold."""
        ids, own = (*dict.fromkeys([*self.class_ids, *class_ids]),), self.thresholds
        values = own.values + (SUGGESTED,) * (len(ids) - len(own.values))
        return replace(self, class_ids=ids, thresholds=replace(own, values=values))

    def with_detections(self, by_photo: Mapping[str, Boxes]) -> Findings:
        """These take the place of all earlier ones on their photos."""
        index = PhotoIndex(self.given.images)
        images = [image for image in map(index.find, by_photo) if image is not None]
        others = ~np.isin(self.detections.image, images)
        new = [self.prepared(name, boxes, index) for name, boxes in by_photo.items()]
        detections = Boxes.concatenate([self.detections[others], *new])
        return replace(self, detections=detections, unsearched=self.unsearched - by_photo.keys())

    def with_model(self, new: Findings, class_ids: Iterable[str], said: list[Event]) -> Findings:
        """With what a new model found on some of these photos, after all that was ``said``."""
        index, names = PhotoIndex(self.given.images), [i.file_name for i in new.given.images]
        positions = np.array([index.find(name) for name in names], np.intp)
        detections = new.detections.replace(image=positions[new.detections.image])
        return (
            replace(
                self,
                detections=detections,
                thresholds=new.thresholds,
                held_out_scores=new.held_out_scores,
                cache=new.cache,
                class_ids=tuple(class_ids),
                trained=True,
                unsearched=frozenset(
                    image.file_name for image in self.given.images if not image.split
                ).difference(names),
            )
            .with_ids_of(self)
            .without_thresholds(said)
        )

    def with_ids_of(self, earlier: Findings) -> Findings:
        """Each detection that an earlier model also made keeps its id."""
        index, old = PhotoIndex(self.given.images), earlier.detections.bare
        places = [index.find(image.file_name, image.digest) for image in earlier.given.images]
        old = old.replace(image=np.array([-1 if i is None else i for i in places])[old.image])
        return replace(self, detections=inheriting_ids(self.detections, old))

    def without_thresholds(self, said: Iterable[Event]) -> Findings:
        """Those that people set were meant for other scores."""
        return replace(self, placed={e.id: None for e in said if isinstance(e, Threshold)})

    def placing(self, chosen: Iterable[tuple[Threshold, float]]) -> Findings:
        """Thresholds that were given as a number of boxes keep the score that this came to."""
        new = {e.id: score for e, score in chosen if e.adds is not None and e.id not in self.placed}
        return replace(self, placed={**self.placed, **new}) if new else self

    def save(self, folder: Path) -> None:
        """Into a new folder, such as that of a draft."""
        coco.write(self.given, folder / _GIVEN)
        save_boxes(self.detections if self.trained else Boxes.of(), folder / _DETECTIONS)
        if self.consensus:
            _save_consensus(self.consensus, folder)
        about = _About(
            **{name: getattr(self, name) for name in _STORED_AS_THEY_ARE},
            format_version=FINDINGS_FORMAT,
            thresholds=asdict(self.thresholds),
            notes=self.given.notes,
            sources=tuple(path.absolute() for path in self.given.sources),
            digests=[image.digest for image in self.given.images],
            box_ids=self.given.boxes.id.tolist(),
        )
        write_atomically(folder / _ABOUT, json_bytes(about.model_dump(mode='json')))

    @classmethod
    def load(cls, folder: Path) -> Findings | None:
        """None if there are none. The images have no paths yet."""
        if not (folder / _ABOUT).exists():
            return None
        stored = read_json(folder / _ABOUT)
        version = stored.get('format_version') if isinstance(stored, dict) else None
        if isinstance(version, int) and version > FINDINGS_FORMAT:
            raise InputError(f'{folder} is from a newer mmcompletr: upgrade to open it.')
        about = validated(TypeAdapter(_About), stored, str(folder / _ABOUT))
        is_bare = not (about.trained or about.digests)  # a studio that began without labels
        given = Annotations((), (), Boxes.of()) if is_bare else read(folder / _GIVEN)
        given = given.replace(notes=about.notes, sources=about.sources)
        if about.format_version > 1:
            if (len(about.digests), len(about.box_ids)) != (len(given.images), len(given.boxes)):
                raise InputError(f'{folder / _GIVEN} has been changed.')
            pairs = zip(given.images, about.digests, strict=True)
            given = given.replace(
                images=tuple(replace(image, digest=digest) for image, digest in pairs),
                boxes=given.boxes.replace(id=np.array(about.box_ids, np.int64)),
            )
        return cls(
            given,
            load_boxes(folder / _DETECTIONS),
            Thresholds.stored(about.thresholds),
            consensus=_load_consensus(folder) if (folder / _VOTES).exists() else None,
            **{name: getattr(about, name) for name in _STORED_AS_THEY_ARE},
        )

    @property
    def _fused_images(self) -> int:
        return len(self.consensus.labels.images) if self.consensus else 0


class _About(BaseModel):
    """``findings.json``. What has a default here came with format 2."""

    format_version: int
    thresholds: dict[str, Any]
    fixed: float | None
    held_out_scores: HeldOutScores | None
    cache: Path | None
    images: Path | None
    joined: tuple[str, ...]
    made_from: str | None
    notes: tuple[str, ...]
    sources: tuple[Path, ...]
    class_ids: tuple[str, ...] = ()
    trained: bool = True
    unsearched: frozenset[str] = frozenset()
    placed: dict[str, float | None] = {}
    digests: list[str | None] = []
    box_ids: list[int] = []
    pretrained: tuple[str, ...] = ()


_STORED_AS_THEY_ARE = _About.model_fields.keys() & Findings.__annotations__.keys() - {'thresholds'}


def _save_consensus(consensus: Consensus, folder: Path) -> None:
    arrays = consensus.boxes.bare.arrays()
    arrays |= {name: getattr(consensus, name) for name in _CONSENSUS_ARRAYS}
    arrays |= consensus.posteriors.to_dict() if consensus.posteriors else {}
    with filling(folder / _CONSENSUS) as file:
        np.savez(file, coverage=consensus.coverage or '', **arrays)
    coco.write(consensus.labels, folder / _VOTES)


def _load_consensus(folder: Path) -> Consensus:
    arrays = load_arrays(folder / _CONSENSUS)
    return Consensus(
        read(folder / _VOTES),
        Boxes.of(**{name: arrays.pop(name) for name in Boxes.of().arrays() if name in arrays}),
        coverage=arrays.pop('coverage').item() or None,
        **{name: arrays.pop(name) for name in _CONSENSUS_ARRAYS},
        posteriors=Posteriors.from_dict(arrays) if arrays else None,
    )
