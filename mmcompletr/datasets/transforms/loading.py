"""The first steps of a pipeline."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.datasets.transforms import LoadAnnotations
from mmdet.registry import TRANSFORMS

from ..tiles import pixels_of


@TRANSFORMS.register_module()
class LoadTile(BaseTransform):
    """Loads a tile as displayed, at its working size, with what the cache holds for it.

    Required Keys:

    - tile, width, height
    - img_path or picture
    - cache_entry, proposal_entry, predicting (optional)

    Added Keys:

    - img, img_shape, ori_shape, scale_factor
    - features (if cached)
    - semantics, corners, embeddings (if cached, and only when predicting)
    """

    def transform(self, results: dict) -> dict:
        tile, entry = results['tile'], results.get('cache_entry')
        if entry:
            results.update(img=entry.load('pixels'), features=entry.load('features'))
        else:
            results['img'] = pixels_of(results)
        if results.get('predicting'):
            for cached in filter(None, (entry, results.get('proposal_entry'))):
                results |= {part: cached.load(part) for part in cached.parts if part != 'pixels'}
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
