"""Which tiles to train on, when the feature cache cannot hold them all."""

import numpy as np

from .completion_dataset import CompletionDataset


def most_instructive(dataset: CompletionDataset, sizes: list[int], budget: float) -> list[dict]:
    """The items whose ``sizes`` fit the budget, in the dataset's order, and at least one.

    Tiles with boxes by people come first, those of rare classes foremost; the rest are a sample.
    """
    items = dataset.all_items
    class_sizes = np.bincount(dataset.targets.boxes.label)
    worth = np.array(
        [
            (targets.emphasis / class_sizes[targets.boxes.label]).sum()
            for targets in map(dataset.targets_of, items)
        ]
    )
    order = np.lexsort((np.random.default_rng(0).permutation(len(items)), -worth))
    count = np.count_nonzero(np.take(sizes, order).cumsum() <= budget)
    return [items[index] for index in sorted(order[: max(count, 1)])]
