"""A detection dataset whose classes come from its file and whose targets can be revised."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS
from mmengine.dataset import Compose, force_full_init

from ..annotations import Annotations, Boxes, InputError
from ..annotations.geometry import area, intersection
from ..annotations.sampling import sample
from ..features.photo import Photo
from ..features.store import Entry
from ..features.tiling import Scales, Tile, Tiling, centred_in, cut
from ..formats.loading import load_labels
from ..labeling.events import Event
from ..labeling.evidence import Evidence
from ..labeling.targets import Targets, TargetStore
from ..runs.photos import with_digests
from ..runs.reviews import apply_review
from .patches import REJECTED, Patch, PatchPool
from .transforms.loading import sample_of


@DATASETS.register_module()
class CompletionDataset(BaseDetDataset):
    """Labels in any format that mmcompletr reads. Each item is one tile of an image.

    Besides MMDetection's usual keys, an item has its ``tile``, its ``cache_entry``, the ``targets``
    behind its ``instances``, and the dataset's ``pool`` of patches.

    Attributes:
        labels: As corrected by the review, if there is one; ``unreviewed`` as they were read.
        all_tiles: Those of all ``photos``. Training and the hooks keep to ``working_tiles``.
        entries: Where the cache holds each working tile's arrays, if it does.

    Args:
        ann_file: A label file or folder, or one for each annotator.
        format: Their format, instead of the one that each is recognised as.
        review: A file of a reviewer's decisions on these labels and on what was found for them.
        sampling: ``share``, ``protocol`` and ``seed`` of a subset of the labels to keep.
        tiling: Arguments of :class:`Tiling`. Without it, a tile is a whole image at its own size.
            The working scale is ``metainfo['scale']``, or else follows from the drawn boxes.
        predict_pipeline: The pipeline, free of augmentation, with which hooks and completion
            show the images to the detector.
        missing_hint: Where to get the data, for the error when ``ann_file`` does not exist.
        loaded: What ``ann_file`` holds, from a caller that has read it already.
        events: Likewise, what is to be taken from ``review``.
    """

    labels: Annotations
    store: TargetStore
    data_list: list[Tile]
    all_tiles: list[Tile]
    working_tiles: list[Tile]

    def __init__(
        self,
        ann_file: str | Sequence[str],
        format: str | None = None,
        review: str | None = None,
        sampling: dict | None = None,
        tiling: dict | None = None,
        predict_pipeline: Sequence[dict] = (),
        missing_hint: str = '',
        loaded: Annotations | None = None,
        events: Sequence[Event] | None = None,
        **kwargs: Any,
    ) -> None:
        self.sampling = sampling
        self.tiling = None if tiling is None else Tiling(**tiling)
        self.predict_pipeline = predict_pipeline
        self.missing_hint = missing_hint
        self.format = format
        self.review = review
        self._loaded, self._events = loaded, events
        self.entries: Mapping[Tile, Entry] = {}
        first, *self._more_files = [ann_file] if isinstance(ann_file, str) else ann_file
        # Serialised items could not be revised.
        super().__init__(first, **{**kwargs, 'serialize_data': False})

    def load_data_list(self) -> list[Tile]:
        self._load_labels()
        self._metainfo['classes'] = self.labels.class_names
        self.store = TargetStore.of(self.reviewed)
        examples = self._examples()
        if not self.test_mode and not len(examples):
            raise InputError(
                f'{self.ann_file} leaves no box to learn from'
                f'{" after sampling" if self.sampling else ""}: draw a few of each class. '
                "Crowd boxes, boxes with no area and a model's boxes do not count. If people have "
                'checked boxes that carry a score, give --trust-predictions.'
            )
        if self.tiling and 'scale' not in self._metainfo and len(examples):
            pixels = np.median([np.prod(image.size or 0) for image in self.labels.images])
            self._metainfo.update(self.tiling.scales(examples, float(pixels))._asdict())
        self.scales = Scales.stored(self._metainfo)
        self.photos = [Photo.listed(image, index) for index, image in enumerate(self.labels.images)]
        self.all_tiles = [t for photo in self.photos for t in cut(photo, self.tiling, self.scales)]
        self.working_tiles = self.all_tiles
        self.revise()
        return self.all_tiles

    def filter_data(self) -> list[Tile]:
        if self.test_mode or not (self.filter_cfg or {}).get('filter_empty_gt'):
            return self.data_list
        return [
            tile
            for tile in self.data_list
            if _has_objects(self.targets_in(tile)) or self.is_complete(tile)
        ]

    @property
    def num_classes(self) -> int:
        return len(self.labels.categories)

    def revise(self, **parts: Any) -> None:
        """Replace parts of the :class:`TargetStore`. Workers already running do not see it."""
        self.store = replace(self.store, **parts)
        self.targets = self.store.current
        self._rows = self.targets.boxes.rows_by_image()
        self.pool = PatchPool(self._patches())
        # Images x classes. A hidden image is not complete as far as training knows.
        self._closed = self.reviewed.complete_classes.copy()
        self._closed[list(self.store.hidden_images)] = False

    def work_on(self, tiles: list[Tile], entries: Mapping[Tile, Entry] | None = None) -> None:
        chosen = set(tiles)
        self.working_tiles, self.entries = tiles, entries or {}
        self.data_list = [tile for tile in self.data_list if tile in chosen]
        self.revise()

    def targets_in(self, tile: Tile) -> Targets:
        """The targets that reach into a tile, in the image's pixels."""
        targets = self.targets[self._rows[tile.photo.index]]
        corners = targets.boxes.xyxy
        # What is too small for a coarse tile is background to it.
        visible = area(corners) >= tile.sides[0] ** 2
        return targets[visible & (intersection(corners, np.array(tile.window)) > 0)]

    def targets_of(self, tile: Tile) -> Targets:
        """Those that are centred in the tile's core, and of a size that it answers for."""
        targets = self.targets_in(tile)
        return targets[centred_in(targets.boxes.xyxy, tile.core) & tile.suits(targets.boxes.xyxy)]

    def drawn_in_working_tiles(self) -> Boxes:
        """Hidden from training or not."""
        drawn = self.store.given.boxes[self.store.given.drawn]
        rows, keep = drawn.rows_by_image(), np.zeros(len(drawn), bool)
        for tile in self.working_tiles:
            here = rows[tile.photo.index]
            keep[here] |= centred_in(drawn[here].xyxy, tile.core)
        return drawn[keep]

    def is_complete(self, tile: Tile) -> bool:
        return self._closed[tile.photo.index].all()

    @force_full_init
    def get_data_info(self, idx: int) -> dict:
        tile = self.data_list[idx]
        targets, image = self.targets_in(tile), tile.photo.index
        corners = targets.boxes.xyxy
        ignored = targets.boxes.crowd | targets.rejected | ~centred_in(corners, tile.window)
        columns = (corners - tile.origin).tolist(), targets.boxes.label.tolist(), ignored.tolist()
        return dict(
            sample_of(tile),
            sample_idx=idx,
            img_id=self.labels.images[image].id,
            cache_entry=self.entries.get(tile),
            instances=[
                dict(bbox=bbox, bbox_label=label, ignore_flag=int(ignore))
                for bbox, label, ignore in zip(*columns, strict=True)
            ],
            targets=targets,
            pool=self.pool,
            complete_classes=self._closed[image],
        )

    def view(self, tiles: Iterable[Tile], pipeline: Sequence[dict]) -> CompletionDataset:
        """These tiles, even if training filters them out, through another pipeline."""
        view = copy.copy(self)
        view.data_list, view.pipeline, view.test_mode = list(tiles), Compose(pipeline), True
        return view

    def _examples(self) -> Boxes:
        """The boxes that training cannot do without, and that set the working scale."""
        return self.store.given.boxes[self.store.given.drawn]

    def _read_files(self) -> Annotations:
        paths = [Path(self.ann_file), *(Path(self.data_root or '', f) for f in self._more_files)]
        for path in paths:
            require_labels(path, self.missing_hint)
        return load_labels(paths, self.data_prefix.get('img', self.data_root or '.'), self.format)

    def _load_labels(self) -> None:
        labels = self._loaded or self._read_files()
        if self._events is None and self.review:
            evidence = apply_review(with_digests(labels), self.review).without_reports()
        else:
            evidence = Evidence(labels, self._events or ())
        labels = _in_class_order(
            evidence.unreviewed, self._metainfo.get('classes', ()), self.ann_file
        )
        self.unreviewed = sample(labels, **self.sampling) if self.sampling else labels
        self.reviewed = evidence.on(self.unreviewed)
        self.labels = self.reviewed.labels

    def _patches(self) -> list[Patch]:
        patches = []
        for tile in self.working_tiles:
            targets = self.targets_of(tile)
            targets = targets[targets.drawn | targets.rejected]
            labels = np.where(targets.rejected, REJECTED, targets.boxes.label)
            for label, corners in zip(labels.tolist(), targets.boxes.xyxy.tolist(), strict=True):
                patches.append(Patch(label, tuple(corners), tile, self.entries.get(tile)))
        return patches


def require_labels(path: Path, missing_hint: str) -> None:
    if not path.exists():
        raise InputError(f'{path} does not exist. {missing_hint}'.strip())


def _has_objects(targets: Targets) -> bool:
    """Drawn or completed."""
    return bool(np.any(~targets.boxes.crowd & ~targets.rejected))


def _in_class_order(labels: Annotations, names: Sequence[str], source: str) -> Annotations:
    """With these classes first, and the file's others after them."""
    if unknown := [name for name in names if name not in labels.class_names]:
        raise InputError(f'{source} has no class {", ".join(unknown)}, which the model expects.')
    order = [
        labels.class_names.index(name) for name in dict.fromkeys([*names, *labels.class_names])
    ]
    return labels.replace(
        categories=tuple(labels.categories[index] for index in order),
        boxes=labels.boxes.replace(label=np.argsort(order)[labels.boxes.label]),
    )
