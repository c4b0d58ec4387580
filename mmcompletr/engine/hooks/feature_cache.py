"""Filling the feature cache."""

from pathlib import Path
from typing import Any

import torch
from mmdet.registry import HOOKS
from mmengine.dist import barrier
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch.utils.data import DataLoader

from ...datasets.feature_cache import CacheEntry, FeatureCache, default_directory, entry_bytes
from ...datasets.transforms.loading import read_tile
from ...datasets.working_set import most_instructive
from ...formats.digests import file_digest
from ..access import bare_model, loading_workers, progress, training_set
from ..distributed import place_on_machine


@HOOKS.register_module()
class FeatureCacheHook(Hook):
    """Runs the frozen backbone once over the tiles to train on, and points each at its entry.

    Args:
        directory: Where the cache lives; by default in the user's cache folder.
        max_gb: The cache's size limit. Training keeps to the tiles that fit, and other runs'
            entries make way for them.
    """

    priority = 30

    def __init__(self, directory: str | None = None, max_gb: float = 6) -> None:
        self.directory = Path(directory) if directory else default_directory()
        self.max_bytes = max_gb * 1e9

    def before_train(self, runner: Runner) -> None:
        dataset, model, cache = training_set(runner), bare_model(runner), self._cache(runner)

        def size(item: dict) -> int:
            return entry_bytes(item['tile'], model.backbone.cell, model.neck.in_channels)

        items = most_instructive(dataset, list(map(size, dataset.all_items)), self.max_bytes)
        for item in items:
            item['cache_entry'] = _entry(cache, item)
        dataset.work_on(items)

        # Shared out within each machine, because machines need not share the cache's disk.
        place, processes = place_on_machine()
        if place == 0:
            cache.make_room({item['cache_entry']: size(item) for item in items}, self.max_bytes)
        barrier()
        mine = items[place::processes]
        missing = [item for item in mine if not item['cache_entry'].exists()]
        if missing:
            _extract(model, missing, loading_workers(model, runner.train_dataloader.num_workers))
        runner.logger.info(f'Training on {len(items)} of {len(dataset.all_items)} tiles')
        runner.logger.info(f'Extracted the features of {len(missing)} tiles')
        barrier()

    def use_existing(self, runner: Runner) -> None:
        """For a runner that only predicts: nothing is extracted ahead of its use."""
        cache = self._cache(runner)
        for item in training_set(runner).all_items:
            if (entry := _entry(cache, item)).exists():
                item['cache_entry'] = entry

    def _cache(self, runner: Runner) -> FeatureCache:
        model = bare_model(runner)
        normalisation = model.data_preprocessor.mean.tolist(), model.data_preprocessor.std.tolist()
        return FeatureCache(repr((model.backbone.settings, normalisation)), self.directory)


def _extract(model: Any, items: Any, workers: int) -> None:
    tiles = DataLoader(items, collate_fn=_pixels, num_workers=workers)
    for item, pixels in zip(
        items, progress(tiles, 'Extracting features', unit='tile'), strict=True
    ):
        batch = model.data_preprocessor(dict(inputs=[pixels.permute(2, 0, 1)]))
        tokens = model.backbone(batch['inputs'])[0][0].permute(1, 2, 0)
        item['cache_entry'].save(pixels.numpy(), tokens.half().contiguous().cpu().numpy())


def _pixels(batch: list[dict]) -> torch.Tensor:
    (item,) = batch
    return torch.from_numpy(read_tile(item['img_path'], item['tile']))


def _entry(cache: FeatureCache, item: dict) -> CacheEntry:
    return cache.entry(file_digest(item['img_path']), item['tile'])
