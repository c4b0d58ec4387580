"""Filling the feature cache."""

from functools import cache

import torch
from mmdet.registry import HOOKS
from mmengine.dist import barrier, get_local_rank, get_local_size
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...datasets.feature_cache import FeatureCache, file_digest
from ...datasets.transforms.loading import read_tile
from ..access import bare_model, progress, training_set


@HOOKS.register_module()
class FeatureCacheHook(Hook):
    """Runs the frozen backbone once over the training tiles, and points each tile at its entry.

    Args:
        directory: Where the cache lives; by default in the user's cache folder.
    """

    priority = 30

    def __init__(self, directory: str | None = None) -> None:
        self.directory = directory

    def before_train(self, runner: Runner) -> None:
        model = bare_model(runner)
        preprocessor = model.data_preprocessor
        normalisation = preprocessor.mean.tolist(), preprocessor.std.tolist()
        features = FeatureCache(repr((model.backbone.settings, normalisation)), self.directory)
        items = training_set(runner).all_items
        digest = cache(file_digest)
        for item in items:
            item['cache_entry'] = features.entry(digest(item['img_path']), item['tile'])

        # Shared out within each machine, because machines need not share the cache's disk.
        mine = items[get_local_rank() :: get_local_size()]
        missing = [item for item in mine if not item['cache_entry'].exists()]
        for item in progress(missing, 'Extracting features', unit='tile') if missing else ():
            pixels = read_tile(item['img_path'], item['tile'])
            images = preprocessor(dict(inputs=[torch.from_numpy(pixels).permute(2, 0, 1)]))[
                'inputs'
            ]
            _, (tokens,) = model.backbone(images)
            item['cache_entry'].save(
                pixels, tokens.permute(1, 2, 0).half().contiguous().cpu().numpy()
            )
        barrier()
