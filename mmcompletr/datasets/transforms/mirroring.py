"""Mirroring pixels and cached features together."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS


@TRANSFORMS.register_module()
class MirrorCells(BaseTransform):
    """Mirrors a sample in x, in y and diagonally, each at random.

    Cells only change places: each still describes its pixels as the backbone saw them, so a class
    that depends on which way up an object is stays learnable.
    """

    def transform(self, results: dict) -> dict:
        grids, boxes = [results['img'], results['features']], results['gt_bboxes']
        for axis, direction in enumerate(('vertical', 'horizontal')):
            if np.random.randint(2):
                grids = [np.flip(grid, axis) for grid in grids]
                boxes.flip_(results['img_shape'], direction)
        if np.random.randint(2):
            grids = [grid.swapaxes(0, 1) for grid in grids]
            boxes.tensor = boxes.tensor[:, [1, 0, 3, 2]]
        results.update(img=grids[0], features=grids[1], img_shape=grids[0].shape[:2])
        return results
