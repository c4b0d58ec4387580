"""What ``BoxFitter`` learns from."""

from functools import lru_cache

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from PIL import Image

from ...features.store import Entry
from ..patches import Patch, PatchPool

# A close-up's side, in sides of the box in its middle.
CLOSE_UP_CONTEXT = 3
# Past an image's edge, the fitter sees the colour that normalisation turns into zero. In BGR.
_MEAN_COLOUR = (104, 116, 124)


@TRANSFORMS.register_module()
class AddCloseUps(BaseTransform):
    """Adds close-ups of drawn boxes from the whole dataset, turned and mirrored at random.

    A crop holds one or two drawn boxes, which is too few for a batch.

    Required Keys:

    - pool

    Added Keys:

    - close_ups

    Args:
        count: How many each sample gets. Rare classes get more than their share.
        size: Their side in pixels.
    """

    def __init__(self, count: int = 8, size: int = 80) -> None:
        self.count, self.size = count, size

    def transform(self, results: dict) -> dict:
        pool: PatchPool = results['pool']
        odds = np.sqrt([len(pool.by_class[label]) for label in pool.classes])
        labels = np.random.choice(pool.classes, self.count, p=odds / odds.sum())
        results['close_ups'] = np.stack([self._load(*pool.sample(label, 1)) for label in labels])
        return results

    def _load(self, patch: Patch) -> np.ndarray:
        pixels = _close_up(patch.entry, patch.corners_in_tile, self.size)
        mirrored = pixels[:: np.random.choice([1, -1])]
        return np.rot90(mirrored, np.random.randint(4)).transpose(2, 0, 1)


@lru_cache(maxsize=2**12)
def _close_up(entry: Entry, corners: tuple[float, ...], size: int) -> np.ndarray:
    start, end = np.reshape(corners, (2, 2))
    margin = (end - start) * (CLOSE_UP_CONTEXT - 1) / 2
    window = (*(start - margin), *(end + margin))
    # Pillow's transform takes a window past the edge, but does not smooth: so twice the size first.
    large = Image.fromarray(entry['pixels']).transform(
        (2 * size, 2 * size),
        Image.Transform.EXTENT,
        window,
        Image.Resampling.BILINEAR,
        fillcolor=_MEAN_COLOUR,
    )
    return np.array(large.reduce(2))
