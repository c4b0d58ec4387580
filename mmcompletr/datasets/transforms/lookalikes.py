"""Keeping a class with few drawn boxes from being learned by heart."""

from functools import lru_cache

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from ...features.store import Entry
from ..patches import REJECTED


@TRANSFORMS.register_module()
class SpareLookalikes(BaseTransform):
    """Marks the cells that resemble ``QueryPool``'s patches as doubtful background.

    Told that four coins are coins and twenty are background, a model soon tells the four apart.
    Resemblance is judged on the frozen features, which cannot learn to. It runs from 0 for the
    tile's average cell to 1 for the patches' mean.

    Required Keys:

    - features, cache_entry, pool
    - the keys that ``QueryPool`` adds

    Added Keys:

    - positive_trust, negative_trust (for classes with few boxes)

    Args:
        resemblance: Where trust starts to fall, and where it is lowest.
        boxes: With the first number of drawn boxes in the class, lookalikes are not trusted at
            all. From the second they are, as so many boxes cannot be learned by heart.
    """

    def __init__(
        self, resemblance: tuple[float, float] = (0.2, 0.4), boxes: tuple[int, int] = (10, 100)
    ) -> None:
        self.resemblance = resemblance
        self.boxes = boxes

    def transform(self, results: dict) -> dict:
        for kind, key in (('positive', 'target_label'), ('negative', 'negative_label')):
            if (label := results.get(key, REJECTED)) != REJECTED:
                self._spare(results, kind, len(results['pool'].by_class[label]))
        return results

    def _spare(self, results: dict, kind: str, drawn: int) -> None:
        if (least := np.interp(drawn, self.boxes, (0, 1))) < 1:
            average = _average_cell(results['cache_entry'])
            axis = results[f'{kind}_patches'].mean(axis=0) - average
            along = (results['features'] - average) @ axis / max(axis @ axis, 1e-6)
            results[f'{kind}_trust'] = np.interp(along, self.resemblance, (1, least))


@lru_cache(maxsize=2**12)
def _average_cell(entry: Entry) -> np.ndarray:
    return entry['features'][::2, ::2].mean(axis=(0, 1), dtype=np.float32)
