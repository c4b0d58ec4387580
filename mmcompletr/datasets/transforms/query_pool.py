"""The query pool of CompleTR (section 3.3)."""

from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from ..patches import Patch, PatchPool


@TRANSFORMS.register_module()
class QueryPool(BaseTransform):
    """Picks a target class, and samples patches from the drawn boxes of the whole dataset.

    The target is one of the classes boxed in this tile, or any class if none is.

    Required Keys:

    - pool, targets, tile
    - gt_bboxes_labels, gt_ignore_flags

    Added Keys:

    - target_label
    - positive_patches (with a ``loader``)
    - negative_label, negative_patches (likewise, given a second class or rejected boxes)

    Args:
        loader: Turns a patch into the array that the model's ``patch_encoder`` takes. Without one,
            only the target is picked: the default model keeps the whole pool, and needs no sample.
        num_patches: How many patches of each kind to sample; the model averages them.
        max_class_patches: How many patches stand for a class in prediction.
        same_image: The chance that positive patches come from the sample's own image.
        negatives: Whether to sample negative patches.
    """

    def __init__(
        self,
        loader: dict | None = None,
        num_patches: int = 1,
        max_class_patches: int = 64,
        same_image: float = 0,
        negatives: bool = True,
    ) -> None:
        self.loader: Any = loader and TRANSFORMS.build(loader)
        self.num_patches = num_patches
        self.max_class_patches = max_class_patches
        self.same_image = same_image
        self.negatives = negatives

    def transform(self, results: dict) -> dict:
        pool: PatchPool = results['pool']
        present = results['targets'].boxes.label[results['gt_bboxes_labels']]
        present = set(present[~results['gt_ignore_flags']].tolist())
        classes = pool.classes
        target = int(np.random.choice([c for c in classes if c in present] or classes))
        if not self.loader:
            return dict(results, target_label=target)
        own = self.same_image and np.random.random() < self.same_image
        positives = self._sample(pool, target, results['tile'].photo.index if own else None)
        results.update(target_label=target, positive_patches=positives)
        if self.negatives and (others := [label for label in pool.by_class if label != target]):
            negative = int(np.random.choice(others))
            results.update(negative_label=negative, negative_patches=self._sample(pool, negative))
        return results

    def class_patches(self, pool: PatchPool) -> dict[int, np.ndarray]:
        """For each class, patches from across the dataset, without augmentation."""
        return {
            label: np.stack([self.loader(patch, augment=False) for patch in self._spread(patches)])
            for label, patches in pool.by_class.items()
            if label in pool.classes
        }

    def _sample(self, pool: PatchPool, label: int, image: int | None = None) -> np.ndarray:
        patches = pool.sample(label, self.num_patches, image)
        return np.stack([self.loader(patch, augment=True) for patch in patches])

    def _spread(self, patches: list[Patch]) -> list[Patch]:
        count = min(len(patches), self.max_class_patches)
        return [patches[i * len(patches) // count] for i in range(count)]
