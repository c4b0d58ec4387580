"""Cropping pixels and cached features together."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from ...features.tiling import centred_in


@TRANSFORMS.register_module()
class CropAroundTarget(BaseTransform):
    """Crops a square of whole cells that holds a box, of ``QueryPool``'s target class if any.

    A step then costs the same on any image. Boxes are not cut to the crop, because its features
    were computed with their surroundings in view; those centred outside are dropped.

    Required Keys:

    - img, features
    - gt_bboxes, gt_bboxes_labels, gt_ignore_flags
    - targets, target_label (optional)

    Modified Keys:

    - img, img_shape, features
    - gt_bboxes, gt_bboxes_labels, gt_ignore_flags

    Args:
        cells: The crop's side, in cells of the cached features.
        centred: Whether to put the box in the middle, in a crop that grows or shrinks to twice its
            sides and ``cells`` more.
    """

    def __init__(self, cells: int, centred: bool = False) -> None:
        self.cells, self.centred = cells, centred

    def transform(self, results: dict) -> dict:
        grid = np.array(results['features'].shape[1::-1])
        cell = results['img'].shape[1] // grid[0]
        size = np.minimum(self.cells, grid)
        corners = results['gt_bboxes'].numpy()
        anchor = self._anchor(results)
        if anchor is None:
            start = np.random.randint(grid - size + 1)
        else:
            centre = (corners[anchor, :2] + corners[anchor, 2:]) / 2 // cell
            if self.centred:
                sides = (corners[anchor, 2:] - corners[anchor, :2]) // cell
                size = np.minimum(2 * sides.astype(int) + self.cells, grid)
            before = size // 2 if self.centred else np.random.randint(size)
            start = (centre.astype(int) - before).clip(0, grid - size)

        cells = np.concatenate([start, start + size])
        left, top, right, bottom = cells * cell
        results['features'] = results['features'][cells[1] : cells[3], cells[0] : cells[2]]
        results['img'] = results['img'][top:bottom, left:right]
        results['img_shape'] = results['img'].shape[:2]

        keep = results['gt_ignore_flags'] | centred_in(corners, (left, top, right, bottom))
        for key in ('gt_bboxes', 'gt_bboxes_labels', 'gt_ignore_flags'):
            results[key] = results[key][keep]
        results['gt_bboxes'].translate_([-left, -top])
        return results

    @staticmethod
    def _anchor(results: dict) -> int | None:
        targets = results['targets'][results['gt_bboxes_labels']]
        wanted = ~results['gt_ignore_flags']
        if 'target_label' in results:
            wanted = (wanted | targets.rejected) & (targets.boxes.label == results['target_label'])
        weights = (targets.emphasis * wanted).astype(float)
        return np.random.choice(len(weights), p=weights / weights.sum()) if weights.any() else None
