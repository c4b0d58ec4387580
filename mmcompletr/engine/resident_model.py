"""A finished run's model, kept in memory."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from boltons.iterutils import chunked_iter
from mmengine.config import Config
from mmengine.dataset import Compose, pseudo_collate
from PIL import Image as Picture

from ..annotations import Boxes, InputError
from ..datasets.tiles import TileBank
from ..features.tiling import Tiling
from ..formats.images import load_image
from ..formats.loading import StrPath
from ..labeling.merging import distinct
from .detection import in_image
from .progress import progress
from .runner import build_model
from .weights import Weights

ImageSource = StrPath | np.ndarray
_CUDA_BATCH_SIZE = 8


class ResidentModel:
    """Shows images to a model as its training images were shown, with no runner and no cache."""

    def __init__(self, cfg: Config, weights: Weights, device: str | None = None) -> None:
        self.weights = weights
        self.model = build_model(cfg, weights, device).eval()
        trained_on = cfg.train_dataloader.dataset
        tiling = trained_on.get('tiling')
        self._tiles = TileBank(None if tiling is None else Tiling(**tiling), weights.scales)
        self._pipeline = Compose(trained_on.predict_pipeline)
        on_cuda = next(self.model.parameters()).is_cuda
        self._batch_size = _CUDA_BATCH_SIZE if on_cuda else 1

    def sight(self, images: Sequence[ImageSource]) -> Boxes:
        """One sighting for each object. Images are numbered in their order."""
        images_left = progress(images, 'Detecting', unit='image', leave=False, delay=2)
        return distinct(Boxes.concatenate([*self._sight_tiles(images_left)]))

    def _sight_tiles(self, images: Iterable[ImageSource]) -> Iterator[Boxes]:
        items = (item for index, image in enumerate(images) for item in self._cut(image, index))
        # Padding would change the result, so a batch holds tiles of one size.
        for _, alike in groupby(items, lambda item: item['tile'].size):
            for batch in chunked_iter(alike, self._batch_size):
                inputs = pseudo_collate([self._pipeline(dict(item)) for item in batch])
                with torch.no_grad():
                    samples = self.model.test_step(inputs)
                for item, sample in zip(batch, samples, strict=True):
                    yield in_image(sample.pred_instances, item['image_index'], item['tile'])

    def _cut(self, image: ImageSource, index: int) -> list[dict]:
        picture = Picture.fromarray(_pixels(image))
        return self._tiles.cut(picture.size, picture=picture, image_index=index)


def _pixels(image: ImageSource) -> np.ndarray:
    if not isinstance(image, np.ndarray):
        return load_image(Path(image))
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype != np.uint8 or not image.size:
        raise InputError(
            f'An image must be an array of height x width x RGB in uint8, not one of shape '
            f'{image.shape} in {image.dtype}.'
        )
    return image
