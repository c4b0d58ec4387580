"""Running a detector over photos, tile by tile."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from itertools import groupby
from typing import Any

import numpy as np
import torch
from boltons.iterutils import chunked_iter
from mmengine.config import Config
from mmengine.dataset import Compose, pseudo_collate
from mmengine.model import BaseModel

from ..annotations import Boxes, InputError, Origin
from ..annotations.geometry import to_xywh
from ..datasets import LoadTile, PackTargets
from ..datasets.transforms.loading import sample_of
from ..features.extractor import PIXELS
from ..features.photo import ImageSource, Photo, UnreadablePhoto
from ..features.store import Arrays, FeatureStore
from ..features.tiling import Scales, Tile, Tiling, cut
from ..labeling.merging import distinct
from .progress import progress
from .runner import build_model
from .weights import Weights

# A photo that cannot be read has the error in place of its boxes.
Found = Boxes | UnreadablePhoto

_GPU_BATCH_SIZE = 8
# What a model may say of a box besides its score and class, and the precision that it is kept in.
_COLUMNS = dict(
    objectness=torch.double, opinions=torch.float, features=torch.half, class_probs=torch.half
)


class Completer:
    """Shows photos to a model as its training photos were shown. It adds nothing to the cache.

    Args:
        model: Any MMDetection detector. If it has ``extractors``, their arrays come on each sample.
        pipeline: The transforms from a tile to the model's input.
        tiling: Without one, a tile is a whole photo.
    """

    def __init__(
        self,
        model: BaseModel,
        pipeline: Sequence[dict],
        tiling: Tiling | None,
        scales: Scales,
        store: FeatureStore | None = None,
    ) -> None:
        if not pipeline:
            raise InputError('Give the training dataset a predict_pipeline in the config.')
        self.model, self.tiling, self.scales = model, tiling, scales
        self.store = store or FeatureStore()
        self._pipeline = Compose(_for_tiles(pipeline))

    def __call__(self, images: Iterable[ImageSource]) -> Boxes:
        """One box for each object on paths, arrays or PIL images, which are numbered in order."""
        photos = [Photo.of(image, index) for index, image in enumerate(images)]
        return Boxes.concatenate([distinct(required(found)) for _, found in self.stream(photos)])

    def stream(
        self, photos: Iterable[Photo], known: Mapping[Tile, Boxes] | None = None
    ) -> Iterator[tuple[Photo, Found]]:
        """Each photo's detections as soon as it is done. An object may have several.

        Args:
            known: What :meth:`detect` has already given for some tiles.
        """
        known = known or {}
        tiles = [tile for photo in photos for tile in cut(photo, self.tiling, self.scales)]
        fresh = self.detect([tile for tile in tiles if tile not in known])
        for photo, own in groupby(tiles, lambda tile: tile.photo):
            parts = [known[tile] if tile in known else next(fresh) for tile in own]
            errors = [part for part in parts if isinstance(part, UnreadablePhoto)]
            yield photo, errors[0] if errors else Boxes.concatenate([*map(required, parts)])
        next(fresh, None)  # which ends its threads and its progress bar

    def detect(self, tiles: Sequence[Tile]) -> Iterator[Found]:
        """What each tile answers for, in its photo's pixels."""
        # A pipeline that resizes or flips would leave the extractors' arrays behind.
        as_cut = all(type(step) in (LoadTile, PackTargets) for step in self._pipeline.transforms)
        extractors = getattr(self.model, 'extractors', ()) if as_cut else ()
        self.model.eval()
        jobs = self.store.ahead(tiles, [PIXELS, *extractors], keep=False)
        on_cpu = self.model.data_preprocessor.device.type == 'cpu'
        with progress(
            None, 'Detecting', total=len(tiles), unit='tile', leave=False, delay=2
        ) as bar:
            # Padding would change the result, so a batch holds tiles of one size.
            for _, alike in groupby(jobs, lambda job: job[0].size):
                for batch in chunked_iter(alike, 1 if on_cpu else _GPU_BATCH_SIZE):
                    bar.update(len(batch))
                    yield from self._predict(batch)

    @torch.no_grad()
    def _predict(self, batch: Sequence[tuple[Tile, Future[Arrays]]]) -> list[Found]:
        found: dict[Tile, Found] = {}
        inputs = {}
        for tile, job in batch:
            try:
                inputs[tile] = self._pipeline(dict(sample_of(tile), arrays=job.result()))
            except UnreadablePhoto as error:
                found[tile] = error
        samples = self.model.test_step(pseudo_collate([*inputs.values()])) if inputs else []
        for tile, sample in zip(inputs, samples, strict=True):
            found[tile] = in_image(sample.pred_instances, tile.photo.index, tile)
        return [found[tile] for tile, _ in batch]


class TrainedCompleter(Completer):
    """With a finished run's model, and its ``weights``, which name the classes and thresholds."""

    def __init__(self, cfg: Config, weights: Weights, device: str | None = None) -> None:
        self.cfg, self.weights = cfg, weights
        trained_on = cfg.train_dataloader.dataset
        while 'dataset' in trained_on:
            trained_on = trained_on.dataset
        tiling = trained_on.get('tiling')
        super().__init__(
            build_model(cfg, weights, device).eval(),
            trained_on.get('predict_pipeline'),
            None if tiling is None else Tiling(**tiling),
            weights.scales,
        )

    @property
    def digest(self) -> str:
        """Of all that its detections depend on."""
        shown = self.cfg.model, self.cfg.train_dataloader.dataset, self.scales
        digest = hashlib.sha256(repr(shown).encode())
        for _, tensor in sorted(self.weights.tensors.items()):
            digest.update(tensor.cpu().double().numpy().tobytes())
        return digest.hexdigest()


def required(found: Found) -> Boxes:
    if isinstance(found, UnreadablePhoto):
        raise found
    return found


def in_image(instances: Mapping[str, Any], image: int, tile: Tile | None) -> Boxes:
    """The predictions that a tile answers for, in its image's pixels."""
    corners, scores, labels = (
        instances[key].cpu().double().numpy() for key in ('bboxes', 'scores', 'labels')
    )
    tile = tile or Tile.whole(0, 0)
    corners = corners + tile.origin
    xywh = to_xywh(corners.round(2)).round(2)
    boxes = Boxes.of(xywh, image=image, label=labels, score=scores, origin=Origin.COMPLETED)
    columns = {
        name: instances[name].cpu().to(dtype).numpy()
        for name, dtype in _COLUMNS.items()
        if name in instances
    }
    return boxes.replace(**columns)[tile.answers_for(corners) & np.all(xywh[:, 2:] > 0, axis=1)]


def _for_tiles(pipeline: Sequence[dict]) -> list[dict]:
    """One of MMDetection's own then needs no file and no labels."""
    return [
        dict(type='LoadTile') if step['type'] == 'LoadImageFromFile' else step
        for step in pipeline
        if step['type'] != 'LoadAnnotations'
    ]
