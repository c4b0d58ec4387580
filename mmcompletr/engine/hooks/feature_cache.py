"""Filling the feature cache."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from mmdet.datasets import transforms as stock
from mmdet.registry import HOOKS
from mmengine.dist import barrier, broadcast_object_list
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...annotations import InputError
from ...annotations.geometry import iou
from ...datasets.working_set import most_instructive
from ...features.extractor import PIXELS, Extractor
from ...features.store import FeatureStore
from ...features.tiling import Tile
from ...models.few_shot.sources import FITS
from ...models.proposers.base import as_extractor
from ..access import bare_model, training_set
from ..distributed import place_on_machine
from ..forecast import TIMED_TILES, Pace, forecast
from ..progress import announce, progress

# The proposer is tried on the tiles with the most drawn boxes, up to this many.
TRIAL_TILES = 8
# It earns its cost if it fits this share of those boxes.
USEFUL_SHARE = 0.7
# Those of MMDetection's transforms that move no pixel.
_STILL = (
    stock.ColorTransform,
    stock.FilterAnnotations,
    stock.PhotoMetricDistortion,
    stock.YOLOXHSVRandomAug,
)


@HOOKS.register_module()
class FeatureCacheHook(Hook):
    """Chooses the tiles to learn from, and runs the frozen networks once over those.

    The drawn boxes on a few tiles first decide whether a proposer fits them well enough to be used.

    Args:
        directory: Where the cache lives; by default in the user's cache folder.
        max_gb: The cache's size limit. Training keeps to the tiles that fit, and other runs'
            entries make way for them.
        max_tiles: Training keeps to so many tiles. The others are searched once, afterwards.
    """

    priority = 30

    def __init__(
        self,
        directory: str | None = None,
        max_gb: float = 6,
        max_tiles: int | None = 128,
    ) -> None:
        self.store = FeatureStore(directory, max_gb)
        self.max_tiles = max_tiles

    def before_train(self, runner: Runner) -> None:
        dataset, model = training_set(runner), bare_model(runner)
        _refuse_moved_pixels(dataset.pipeline.transforms)
        extractors = [PIXELS, model.backbone]
        if getattr(model, 'proposer', None):
            proposer = as_extractor(model.proposer, model.backbone.device)
            if self._share_fitted(runner, proposer) >= USEFUL_SHARE:
                extractors.append(proposer)
        sizes = [sum(each.nbytes(*tile.size) for each in extractors) for tile in dataset.all_tiles]
        tiles = most_instructive(dataset, sizes, self.store.max_bytes, self.max_tiles)
        missing = self._reserve(tiles, extractors)
        dataset.work_on(tiles, {tile: self.store.entry(tile, extractors) for tile in tiles})
        runner.logger.info(f'Training on {len(tiles)} of {len(dataset.all_tiles)} tiles')

        others = [tile for tile in dataset.all_tiles if tile not in dataset.entries]
        others = [tile for tile in others if not self.store.entry(tile, extractors).if_whole()]
        # Where the subset is cached already, tiles from the rest show the pace.
        now = [*missing, *others[: max(TIMED_TILES - len(missing), 0)]]
        pace = Pace([*missing, *others[:: runner.world_size]])
        for tile, _ in progress(
            self.store.stream(now, extractors), 'Extracting features', unit='tile', total=len(now)
        ):
            if pace.record(tile) == min(TIMED_TILES, len(now)):
                announce(runner, forecast(runner, pace.seconds_left))
        if not now:
            announce(runner, forecast(runner, 0))
        runner.logger.info(f'Extracted the features of {len(missing)} tiles')
        barrier()

    def _share_fitted(self, runner: Runner, proposer: Extractor) -> float:
        dataset = training_set(runner)
        own = zip(dataset.all_tiles, map(dataset.targets_of, dataset.all_tiles), strict=True)
        drawn = {tile: t.boxes.xyxy[t.drawn] for tile, t in own if t.drawn.any()}
        trial = sorted(drawn, key=lambda tile: -len(drawn[tile]))[:TRIAL_TILES]
        missing = self._reserve(trial, [proposer])
        done = self.store.stream(missing, [proposer])
        list(progress(done, 'Trying the proposer', total=len(missing), leave=False))
        barrier()
        fits = []
        for tile in trial:
            proposals = self.store.get(tile, [proposer])['corners']
            overlaps = iou(tile.working_corners(drawn[tile])[:, None], proposals)
            fits.append(overlaps.max(axis=1, initial=0) >= FITS)
        # The first process's serves all, as other machines may round otherwise.
        broadcast_object_list(shares := [np.concatenate(fits).mean()])
        runner.logger.info(f'The proposer fits {shares[0]:.0%} of the drawn boxes it was tried on')
        return shares[0]

    def _reserve(self, tiles: list[Tile], extractors: Sequence[Extractor]) -> list[Tile]:
        """Returns the tiles that are left to this process."""
        # Shared out within each machine, because machines need not share the cache's disk.
        place, processes = place_on_machine()
        self.store.reserve(tiles, extractors)
        barrier()
        return [
            t for t in tiles[place::processes] if not self.store.entry(t, extractors).if_whole()
        ]


def _refuse_moved_pixels(pipeline: Iterable[Any]) -> None:
    for step in pipeline:
        if isinstance(step, Iterable):  # a wrapper, such as RandomChoice
            _refuse_moved_pixels(step)
        elif type(step).__module__.startswith(('mmdet.', 'mmcv.')) and not isinstance(step, _STILL):
            raise InputError(
                f'The training pipeline has {type(step).__name__}, which would move the pixels and '
                'boxes but not the cached features. Use MirrorCells and CropAroundTarget instead.'
            )
