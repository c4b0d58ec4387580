"""Suggestions before any training: the default model, fitted to the boxes so far."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mmdet.registry import HOOKS, MODELS
from mmengine.config import Config
from mmengine.registry import init_default_scope

from ..annotations import Boxes, InputError
from ..features.extractor import PIXELS
from ..features.photo import Photo
from ..features.tiling import Scales, Tile, Tiling, cut
from ..labeling.targets import Targets
from ..models import FewShotCompleTR
from ..models.few_shot.scene import Example
from ..models.proposers.base import as_extractor
from .completer import Completer
from .runner import usable_device

# A tile's longer side in the backbone's cells, and how far it reaches into its neighbours.
_CELLS, _MARGIN = 42, 3


class Teaching(NamedTuple):
    """A photo's tiles, with its ``objects`` and the places that were ``rejected``."""

    tiles: Sequence[Tile]
    objects: Boxes
    rejected: Boxes
    complete: bool


class Scout:
    """Its tiles do not depend on the boxes, so it can look before any is drawn.

    One thread may ``look`` while another asks.
    """

    def __init__(self, cfg: Config, device: str | None = None) -> None:
        init_default_scope(cfg.default_scope)
        self._model: Any = MODELS.build(cfg.model)
        if not isinstance(self._model, FewShotCompleTR):
            raise InputError(f'With {cfg.filename}, only training brings suggestions.')
        self._model.query_generator.edge_fitter.init_weights()
        self._model.decoder.init_weights()
        self._device = usable_device(device)
        self._model.to(self._device).eval()
        self._extractors = [PIXELS, self._model.backbone]
        if self._model.proposer:
            self._extractors.append(as_extractor(self._model.proposer, self._device))
        named = (hook for hook in cfg.custom_hooks if hook['type'] == 'FeatureCacheHook')
        self._store = HOOKS.build(next(named, dict(type='FeatureCacheHook'))).store
        self._pipeline = cfg.train_dataloader.dataset.predict_pipeline

    def look(self, path: Path, zoom: int) -> list[Tile]:
        """Caches a photo's features. Its longer side is cut into ``zoom`` tiles."""
        photo, cell = Photo.of(path), self._model.backbone.cell
        cells = zoom * (_CELLS - 2 * _MARGIN) + 2 * _MARGIN
        tiling = Tiling(cell, longest=_CELLS, margin=_MARGIN)
        tiles = cut(photo, tiling, Scales(cells * cell / max(photo.size)))
        return [tile for tile, _ in self._store.stream(tiles, self._extractors)]

    def taught(self, photos: Sequence[Teaching], num_classes: int) -> Completer | None:
        """It detects on the tiles of :meth:`look`. None without an object."""
        examples = []
        for tiles, objects, rejected, complete in photos:
            known = Targets.of(objects.bare, num_classes), Targets.of(rejected.bare, num_classes, 0)
            for tile in tiles:
                arrays = self._store.get(tile, self._extractors)
                targets = Targets.concatenate(known)
                if example := Example.of(tile, arrays, targets, complete, self._device):
                    examples.append(example)
        if not any(len(example.objects) for example in examples):
            return None
        model = copy.deepcopy(self._model)
        model.query_generator.basis.fit([example.arrays for example in examples])
        model.query_generator.fit(examples)
        return Completer(model, self._pipeline, None, Scales(), self._store)
