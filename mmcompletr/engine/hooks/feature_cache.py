"""Filling the feature cache."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.registry import HOOKS
from mmengine.dist import barrier, broadcast_object_list
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...datasets.feature_cache import FeatureCache, default_directory
from ...datasets.tiles import Extractor, TileBank
from ...datasets.working_set import most_instructive
from ...labeling.proposals import RELIABLE_SHARE, USEFUL_SHARE, fitted
from ...models.layers.descriptions import mean_under
from ..access import bare_model, loading_workers, training_set
from ..distributed import place_on_machine
from ..extractors import backbone_of, intactness_of, proposer_of
from ..forecast import forecast
from ..progress import announce, progress
from ..schedulers import shorten_rounds

# Merging and the proposer are tried on the tiles with the most drawn boxes, up to this many.
TRIAL_TILES = 8
# So many tiles are timed for the forecast. The first also loads the networks, and does not count.
_TIMED_TILES = 3
# A scene that allows fewer passes of merging is too full for them to be worth what they blur.
_FEWEST_MERGES = 3


@HOOKS.register_module()
class FeatureCacheHook(Hook):
    """Runs the frozen models once over the tiles to train on, and points each at its entries.

    The drawn boxes on a few tiles first decide what that may cost: how far the backbone merges
    its tokens, and whether a proposer fits them well enough to be used.

    Args:
        directory: Where the cache lives; by default in the user's cache folder.
        max_gb: The cache's size limit. Training keeps to the tiles that fit, and other runs'
            entries make way for them.
        proposer_samples: The longest epoch of a ``TargetSampler`` if the proposer fits most
            boxes. Its own are then targets from the first step on, so less training suffices.
        intactness: The share of the drawn boxes' tokens that merging has to leave them.
    """

    priority = 30

    def __init__(
        self,
        directory: str | None = None,
        max_gb: float = 6,
        proposer_samples: int = 450,
        intactness: float = 0.85,
    ) -> None:
        self.directory = Path(directory) if directory else default_directory()
        self.max_bytes = max_gb * 1e9
        self.proposer_samples = proposer_samples
        self.intactness = intactness
        self._cache = FeatureCache(self.directory)

    def before_train(self, runner: Runner) -> None:
        dataset, model = training_set(runner), bare_model(runner)
        # A model that is trained further keeps to the tokens that it knows.
        if model.backbone.max_merges and not (runner.epoch or runner.cfg.get('load_from')):
            model.backbone.merges.fill_(self._merges_allowed(runner))
        extractors = [backbone_of(model)]
        if proposer := proposer_of(model):
            share = self._share_fitted(runner, proposer)
            if share >= USEFUL_SHARE:
                extractors.append(proposer)
            if share >= RELIABLE_SHARE:
                shorten_rounds(runner, self.proposer_samples)
        sizes = [sum(each.size(item['tile']) for each in extractors) for item in dataset.all_items]
        items = most_instructive(dataset, sizes, self.max_bytes)
        missing = self._assign(items, extractors)
        dataset.work_on(items)
        runner.logger.info(f'Training on {len(items)} of {len(dataset.all_items)} tiles')

        workers = loading_workers(model, runner.train_dataloader.num_workers)
        done, times = TileBank.fill(missing, extractors, workers), []
        for _ in zip(range(_TIMED_TILES), done, strict=False):
            times.append(time.perf_counter())
        left = len(missing) - len(times) + len(dataset.all_items) - len(items)
        announce(runner, forecast(runner, left * max(np.diff(times), default=0)))
        total = len(missing) - len(times)
        for _ in progress(done, 'Extracting features', unit='tile', total=total):
            pass
        runner.logger.info(f'Extracted the features of {len(missing)} tiles')
        barrier()

    def use_existing(self, runner: Runner) -> None:
        """For a runner that only predicts: nothing is extracted ahead of its use."""
        model = bare_model(runner)
        entries = [
            (item, extractor.slot, TileBank.entry(item, extractor, self._cache))
            for extractor in filter(None, (backbone_of(model), proposer_of(model)))
            for item in training_set(runner).all_items
        ]
        self._cache.reserve(entry for *_, entry in entries)
        for item, slot, entry in entries:
            if entry.exists():
                item[slot] = entry

    def _merges_allowed(self, runner: Runner) -> int:
        model = bare_model(runner)
        under_boxes = [
            mean_under(torch.tensor(tokens), torch.tensor(drawn / model.backbone.cell).float())
            for drawn, tokens in self._trial(runner, intactness_of(model))
        ]
        left = _first_process(torch.cat(under_boxes).mean(dim=0)[1:].numpy())
        runner.logger.info(f'Passes of merging would leave the drawn boxes {left.round(2)}')
        merges = int(np.sum(left >= self.intactness))
        return merges if merges >= _FEWEST_MERGES else 0

    def _share_fitted(self, runner: Runner, proposer: Extractor) -> float:
        fits = [fitted(drawn, corners) for drawn, corners in self._trial(runner, proposer)]
        share = _first_process(np.concatenate(fits).mean())
        runner.logger.info(f'The proposer fits {share:.0%} of the drawn boxes it was tried on')
        return share

    def _trial(self, runner: Runner, extractor: Extractor) -> list[tuple[np.ndarray, np.ndarray]]:
        """For a few tiles, the drawn boxes in working pixels and the extractor's first array."""
        dataset = training_set(runner)
        drawn = [t.boxes.xyxy[t.drawn] for t in map(dataset.targets_of, dataset.all_items)]
        fullest = np.argsort([-len(corners) for corners in drawn], kind='stable')[:TRIAL_TILES]
        trial = [dict(dataset.all_items[i], drawn=drawn[i]) for i in fullest if len(drawn[i])]
        missing = self._assign(trial, [extractor], max_bytes=np.inf)
        done = TileBank.fill(missing, [extractor])
        list(progress(done, 'Trying the models', total=len(missing), leave=False))
        barrier()
        return [
            (
                item['tile'].working_corners(item['drawn']),
                item[extractor.slot].load(extractor.parts[0]),
            )
            for item in trial
        ]

    def _assign(
        self, items: list[dict], extractors: Sequence[Extractor], max_bytes: float | None = None
    ) -> list[dict]:
        """Give the items their entries, and make room. Returns those left to this process."""
        sizes = {}
        for item in items:
            for extractor in extractors:
                item[extractor.slot] = entry = TileBank.entry(item, extractor, self._cache)
                sizes[entry] = extractor.size(item['tile'])
        # Shared out within each machine, because machines need not share the cache's disk.
        place, processes = place_on_machine()
        if place == 0:
            self._cache.make_room(sizes, max_bytes or self.max_bytes)
        barrier()
        mine = items[place::processes]
        return [item for item in mine if not all(item[e.slot].exists() for e in extractors)]


def _first_process(value: Any) -> Any:
    """Its value serves all, as other machines may round otherwise."""
    broadcast_object_list(values := [value])
    return values[0]
