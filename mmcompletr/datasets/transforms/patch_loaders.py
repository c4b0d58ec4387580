"""The two forms in which ``QueryPool`` hands over a patch."""

from functools import lru_cache

import numpy as np
from mmdet.registry import TRANSFORMS
from PIL import Image
from torchvision import transforms

from ...features.store import Entry
from ..patches import Patch


@TRANSFORMS.register_module()
class CroppedPatches:
    """The box's pixels, resized to a square and augmented as in SimCLR: BGR x size x size."""

    def __init__(self, size: int = 256) -> None:
        self.size = size
        self.augmentation = transforms.Compose(
            [
                transforms.RandomHorizontalFlip(),
                transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)], p=0.8),
                transforms.RandomGrayscale(p=0.2),
                transforms.RandomApply([transforms.GaussianBlur(size // 20 * 2 + 1)], p=0.5),
            ]
        )

    def __call__(self, patch: Patch, augment: bool) -> np.ndarray:
        pixels = patch.tile.photo.pixels(patch.corners, (self.size, self.size))
        if augment:
            pixels = np.array(self.augmentation(Image.fromarray(pixels)))
        return pixels[..., ::-1].transpose(2, 0, 1)


@TRANSFORMS.register_module()
class PooledPatches:
    """The mean of the cached features under the box, which has seen its own image around it."""

    def __call__(self, patch: Patch, augment: bool) -> np.ndarray:
        return _pool(patch.entry, patch.corners_in_tile)


@lru_cache(maxsize=2**14)
def _pool(entry: Entry, corners: tuple[float, ...]) -> np.ndarray:
    features = entry['features']
    cell = entry['pixels'].shape[1] / features.shape[1]
    left, top, right, bottom = np.divide(corners, cell)
    rows, columns = np.arange(features.shape[0]), np.arange(features.shape[1])
    cover = np.outer(
        (np.minimum(rows + 1, bottom) - np.maximum(rows, top)).clip(0),
        (np.minimum(columns + 1, right) - np.maximum(columns, left)).clip(0),
    )
    return np.average(features[cover > 0], axis=0, weights=cover[cover > 0]).astype(np.float32)
