"""Cropping pixels and cached features together."""

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from ...features.tiling import centred_in


@TRANSFORMS.register_module()
class CropAroundTarget(BaseTransform):
    """Crops a square of whole cells that holds a box of ``QueryPool``'s target class.

    A step then costs the same on any image. Boxes are not cut to the crop, because its features
    were computed with their surroundings in view; those centred outside are dropped.

    Required Keys:

    - img, features
    - gt_bboxes, gt_bboxes_labels, gt_ignore_flags
    - targets, target_label

    Modified Keys:

    - img, img_shape, features
    - gt_bboxes, gt_bboxes_labels, gt_ignore_flags
    - proposals, proposals_scores (optional)

    Args:
        cells: The crop's side, in cells of the cached features.
    """

    def __init__(self, cells: int) -> None:
        self.cells = cells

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
            start = (centre.astype(int) - np.random.randint(size)).clip(0, grid - size)

        cells = np.concatenate([start, start + size])
        left, top, right, bottom = cells * cell
        results['features'] = results['features'][cells[1] : cells[3], cells[0] : cells[2]]
        results['img'] = results['img'][top:bottom, left:right]
        results['img_shape'] = results['img'].shape[:2]

        keep = results['gt_ignore_flags'] | centred_in(corners, (left, top, right, bottom))
        for key in ('gt_bboxes', 'gt_bboxes_labels', 'gt_ignore_flags'):
            results[key] = results[key][keep]
        results['gt_bboxes'].translate_([-left, -top])
        if 'proposals' in results:
            keep = centred_in(results['proposals'], (left, top, right, bottom))
            results['proposals'] = results['proposals'][keep] - np.array(
                [left, top] * 2, np.float32
            )
            results['proposals_scores'] = results['proposals_scores'][keep]
        return results

    @staticmethod
    def _anchor(results: dict) -> int | None:
        targets = results['targets'][results['gt_bboxes_labels']]
        wanted = ~results['gt_ignore_flags'] | targets.rejected
        wanted &= targets.boxes.label == results['target_label']
        weights = (targets.emphasis * wanted).astype(float)
        return np.random.choice(len(weights), p=weights / weights.sum()) if weights.any() else None
