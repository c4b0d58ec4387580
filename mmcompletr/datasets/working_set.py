"""Which tiles to learn from, where there are more than learning needs or the cache holds."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from ..features.tiling import Tile
from .completion_dataset import CompletionDataset

_GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def most_instructive(
    dataset: CompletionDataset, sizes: Sequence[int], budget: float, most: int | None = None
) -> list[Tile]:
    """At ``most`` so many tiles whose ``sizes`` fit the budget, and at least one, in order."""
    chosen: list[int] = []
    for index in islice(_best_first(dataset), most):
        if (budget := budget - sizes[index]) < 0 and chosen:
            break
        chosen.append(index)
    return [dataset.all_tiles[index] for index in sorted(chosen)]


def _best_first(dataset: CompletionDataset) -> Iterator[int]:
    """Tiles with boxes by people, each for what it adds to the classes so far; then the others.

    A class is worth the logarithm of its boxes, and a photo's boxes their root, as they are alike.
    Equal tiles are spread over the dataset, where neighbours are often frames of one scene.
    """
    tiles, classes = dataset.all_tiles, dataset.num_classes
    order = np.argsort(np.arange(len(tiles)) * _GOLDEN_RATIO % 1)
    own = (dataset.targets_of(tiles[index]) for index in order)
    gains = np.sqrt([np.bincount(t.boxes.label, t.emphasis, classes) for t in own])
    labelled = gains.any(axis=1)
    left, gains = order[labelled], gains[labelled]
    held = 1e-3 * gains.sum(axis=0).clip(1)  # next to nothing, and least of the rarest class
    while len(left):
        best = np.log1p(gains / held).sum(axis=1).argmax()
        yield int(left[best])
        held += gains[best]
        left, gains = np.delete(left, best), np.delete(gains, best, axis=0)
    yield from order[~labelled].tolist()
