"""Mirroring pixels and cached features together."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS


@TRANSFORMS.register_module()
class MirrorCells(BaseTransform):
    """Mirrors a sample in x and in y, each at random.

    Cells only change places: each still describes its pixels as the backbone saw them, so a class
    that depends on which way up an object is stays learnable. There is no diagonal mirror: it
    would unteach that people, say, are taller than they are wide.

    Required Keys:

    - img, img_shape, features, gt_bboxes

    Modified Keys:

    - img, features, gt_bboxes
    """

    def transform(self, results: dict) -> dict:
        grids, boxes = [results['img'], results['features']], results['gt_bboxes']
        for axis, direction in enumerate(('vertical', 'horizontal')):
            if np.random.randint(2):
                grids = [np.flip(grid, axis) for grid in grids]
                boxes.flip_(results['img_shape'], direction)
        results.update(img=grids[0], features=grids[1])
        return results
