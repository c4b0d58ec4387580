"""The first steps of a pipeline."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.datasets.transforms import LoadAnnotations
from mmdet.registry import TRANSFORMS
from PIL import Image

from ...completion.tiling import Tile
from ...formats.digests import file_digest
from ...formats.images import load_image


def read_tile(path: str, tile: Tile) -> np.ndarray:
    """The tile's pixels at its working size, in BGR like every image in MMDetection."""
    image = _decoded(path, file_digest(path))
    return np.array(image.resize(tile.size, Image.Resampling.BICUBIC, tile.window))[
        ..., ::-1
    ].copy()


@lru_cache(maxsize=1)
def _decoded(path: str, digest: str) -> Image.Image:
    """Kept, because an image's tiles are read one after another."""
    return Image.fromarray(load_image(Path(path)))


@TRANSFORMS.register_module()
class LoadTile(BaseTransform):
    """Loads a tile as displayed, at its working size, with its ``features`` if they are cached."""

    def transform(self, results: dict) -> dict:
        tile = results['tile']
        if entry := results.get('cache_entry'):
            results.update(img=entry.load_pixels(), features=entry.load_features())
        else:
            results['img'] = read_tile(results['img_path'], tile)
        results['img_shape'] = results['img'].shape[:2]
        results['ori_shape'] = (results['height'], results['width'])
        results['scale_factor'] = tile.scale_factor
        return results


@TRANSFORMS.register_module()
class LoadTargets(LoadAnnotations):
    """``LoadAnnotations`` for pipelines that end in ``PackTargets``.

    MMDetection's crops filter a fixed list of keys, so soft labels and weights could not follow
    their boxes. Each box therefore travels with its row of ``targets`` in place of its label.
    """

    def transform(self, results: dict) -> dict:
        results = super().transform(results)
        results['gt_bboxes'].rescale_(results.get('scale_factor', (1, 1)))
        results['gt_bboxes_labels'] = np.arange(len(results['targets']))
        return results
