"""The first steps of a pipeline."""

from pathlib import Path

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.datasets.transforms import LoadAnnotations
from mmdet.registry import TRANSFORMS

from ...features.extractor import PIXELS
from ...features.tiling import Tile


def sample_of(tile: Tile) -> dict:
    """The keys that an MMDetection pipeline starts from."""
    left, top, right, bottom = tile.window
    path = tile.photo.source if isinstance(tile.photo.source, Path) else ''
    return dict(
        tile=tile, img_path=str(path), width=round(right - left), height=round(bottom - top)
    )


@TRANSFORMS.register_module()
class LoadTile(BaseTransform):
    """Loads a tile as displayed, at its working size, with what the frozen networks made of it.

    Required Keys:

    - tile, width, height
    - cache_entry (optional, in training), or arrays (optional, from the ``Completer``)

    Added Keys:

    - img, img_shape, ori_shape, scale_factor
    - features (if cached)
    """

    def transform(self, results: dict) -> dict:
        tile = results['tile']
        if entry := results.get('cache_entry'):
            results.update(img=entry['pixels'], features=entry['features'])
        elif 'arrays' in results:
            results['img'] = results['arrays'].pop('pixels')
        else:
            (results['img'],) = PIXELS.extract(tile.pixels())
        results['img_shape'] = results['img'].shape[:2]
        results['ori_shape'] = (results['height'], results['width'])
        results['scale_factor'] = tile.scale_factor
        return results


@TRANSFORMS.register_module()
class LoadTargets(LoadAnnotations):
    """``LoadAnnotations`` for pipelines that end in ``PackTargets``.

    MMDetection's crops filter a fixed list of keys, so soft labels and weights could not follow
    their boxes. Each box therefore travels with its row of ``targets`` in place of its label.

    Required Keys:

    - instances, targets
    - scale_factor (optional)

    Added Keys:

    - gt_bboxes, gt_bboxes_labels, gt_ignore_flags
    """

    def transform(self, results: dict) -> dict:
        results = super().transform(results)
        results['gt_bboxes'].rescale_(results.get('scale_factor', (1, 1)))
        results['gt_bboxes_labels'] = np.arange(len(results['targets']))
        return results
