"""Choosing the tiles to train on."""

from collections.abc import Iterator

import numpy as np
from mmdet.registry import DATA_SAMPLERS
from mmengine.dataset import DefaultSampler

from .completion_dataset import CompletionDataset


@DATA_SAMPLERS.register_module()
class TargetSampler(DefaultSampler):
    """Draws tiles by the targets that they hold, for a time that suits the number of boxes.

    A tile with no target is never drawn, as nothing says that it is background, unless its image
    is declared complete. Rare classes and drawn boxes get more than their share.

    Args:
        samples_per_box: An epoch's length for each drawn box. Training for much longer memorises
            the drawn boxes, and lowers the scores of all other objects.
        min_samples: The shortest epoch, and ``max_samples`` the longest, over all processes.
    """

    dataset: CompletionDataset

    def __init__(
        self,
        dataset: CompletionDataset,
        samples_per_box: float,
        min_samples: int,
        max_samples: int,
        seed: int | None = None,
    ) -> None:
        super().__init__(dataset, seed=seed)
        samples = np.clip(samples_per_box * dataset.targets.drawn.sum(), min_samples, max_samples)
        self.num_samples = int(np.ceil(samples / self.world_size))

    def __iter__(self) -> Iterator[int]:
        weights = self._tile_weights()
        rng = np.random.default_rng([self.seed, self.epoch, self.rank])
        return iter(rng.choice(len(weights), self.num_samples, p=weights / weights.sum()).tolist())

    def _tile_weights(self) -> np.ndarray:
        dataset = self.dataset
        class_sizes = dataset.targets.soft_labels.sum(axis=0).clip(1)
        weights = np.array(
            [
                (targets.emphasis / np.sqrt(class_sizes[targets.boxes.label])).sum()
                for targets in map(dataset.targets_in, dataset.data_list)
            ],
            float,
        )
        complete = np.array([dataset.is_complete(tile) for tile in dataset.data_list])
        known_empty = complete & (weights == 0)
        # However many there are, they get at most a quarter of the draws.
        weights[known_empty] = weights.sum() / max(3 * known_empty.sum(), np.count_nonzero(weights))
        return weights
