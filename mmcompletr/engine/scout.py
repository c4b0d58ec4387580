"""Suggestions before any training: the default model, fitted to the boxes so far."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from mmdet.registry import HOOKS, MODELS
from mmengine.config import Config
from mmengine.logging import MMLogger
from mmengine.registry import init_default_scope

from ..annotations import Boxes, InputError
from ..features.extractor import PIXELS
from ..features.photo import Photo
from ..features.tiling import Scales, Tile, Tiling, cut
from ..labeling.merging import distinct
from ..labeling.targets import Targets
from ..models import FewShotCompleTR
from ..models.few_shot.scene import Arrays, Example
from ..models.proposers.base import as_extractor
from .completer import Completer, required
from .runner import usable_device
from .unknown_keys import naming_unknown_keys

# A tile's longer side in the backbone's cells, and how far it reaches into its neighbours.
_CELLS, _MARGIN = 42, 3


class Teaching(NamedTuple):
    """A photo's tiles, with its ``objects`` and the places that were ``rejected``."""

    tiles: Sequence[Tile]
    objects: Boxes
    rejected: Boxes
    complete: bool


class Scout:
    """Its tiles do not depend on the boxes, so it can look before any is drawn."""

    def __init__(self, cfg: Config, device: str | None = None) -> None:
        init_default_scope(cfg.default_scope)
        named = (hook for hook in cfg.custom_hooks if hook['type'] == 'FeatureCacheHook')
        with naming_unknown_keys(cfg):
            self._model: Any = MODELS.build(cfg.model)
            self._store = HOOKS.build(next(named, dict(type='FeatureCacheHook'))).store
        if not isinstance(self._model, FewShotCompleTR):
            raise InputError(f'With {cfg.filename}, only training brings suggestions.')
        MMLogger.get_current_instance().setLevel('WARNING')  # or each weight would be listed
        self._model.query_generator.edge_fitter.init_weights()
        self._model.decoder.init_weights()
        self._device = usable_device(device)
        self._stage = self._model.to(self._device).eval().query_generator
        self._extractors = [PIXELS, self._model.backbone]
        if self._model.proposer:
            self._extractors.append(as_extractor(self._model.proposer, self._device))
        pipeline = cfg.train_dataloader.dataset.predict_pipeline
        self._completer = Completer(self._model, pipeline, None, Scales(), self._store)
        self._surveyed, self._knows_objects = 0, False

    def tiles(self, path: Path, zoom: int) -> list[Tile]:
        """The photo's longer side is cut into ``zoom`` of them. An unreadable one has none."""
        try:
            photo, cell = Photo.of(path), self._model.backbone.cell
        except InputError:
            return []
        cells = zoom * (_CELLS - 2 * _MARGIN) + 2 * _MARGIN
        tiling = Tiling(cell, longest=_CELLS, margin=_MARGIN)
        return cut(photo, tiling, Scales(cells * cell / max(photo.size)))

    def look(self, tile: Tile) -> None:
        """Do all that needs no box, which is the slow part."""
        self._survey([self._store.get(tile, self._extractors)])

    def learn(self, photos: Sequence[Teaching], num_classes: int) -> None:
        """From these alone, whatever it has learned before."""
        examples = []
        for tiles, objects, rejected, complete in photos:
            targets = Targets.concatenate(
                [Targets.of(objects.bare, num_classes), Targets.of(rejected.bare, num_classes, 0)]
            )
            for tile in tiles:
                arrays = self._store.get(tile, self._extractors)
                if example := Example.of(tile, arrays, targets, complete, self._device):
                    examples.append(example)
        self._knows_objects = any(len(example.objects) for example in examples)
        if self._knows_objects:
            self._survey([example.arrays for example in examples])
            torch.manual_seed(0)
            self._stage.fit(examples)

    def suggest(self, tiles: Sequence[Tile]) -> Boxes:
        """Without features, as those of one fit cannot be compared with another's."""
        found = self._completer.detect(tiles) if self._knows_objects else ()
        return distinct(Boxes.concatenate([*map(required, found)])).bare

    def _survey(self, tiles: Sequence[Arrays]) -> None:
        """The features' main directions serve until there are more than twice as many tiles."""
        if len(tiles) > 2 * self._surveyed:
            torch.manual_seed(0)
            self._stage.basis.fit(tiles)
            self._surveyed = len(tiles)
