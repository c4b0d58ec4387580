"""Small crops of pixels, at varying scales."""

import mmcv
import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS

from ...annotations.geometry import share_inside

# A box of which the crop shows less is neither object nor background.
_LEAST_VISIBLE = 0.5
# A crop grows to hold a large box, up to this many times its side. Its whole batch pays for that.
_MOST_GROWTH = 2


@TRANSFORMS.register_module()
class ZoomedCrop(BaseTransform):
    """Crops a square at a random zoom, most often around a box. Rare classes are favoured.

    Required Keys:

    - img, targets
    - gt_bboxes, gt_bboxes_labels (as from ``LoadTargets``), gt_ignore_flags

    Modified Keys:

    - img, img_shape
    - gt_bboxes, gt_bboxes_labels, gt_ignore_flags

    Args:
        side: The crop's side in pixels, unless the tile is smaller or the chosen box larger.
        zoom: The most that it enlarges or shrinks by.
        anywhere: The share of crops that are placed without regard to the boxes.
    """

    def __init__(self, side: int, zoom: float = 1.3, anywhere: float = 0.25) -> None:
        self.side, self.zoom, self.anywhere = side, zoom, anywhere

    def transform(self, results: dict) -> dict:
        zoom, extent = self.zoom ** np.random.uniform(-1, 1), np.array(results['img'].shape[1::-1])
        centre, box_size = self._aim(results)
        sides = (box_size * zoom).clip(self.side, _MOST_GROWTH * self.side).astype(int)
        size = np.minimum((sides / zoom).round().astype(int), extent)
        # The box lies anywhere in the crop, but whole if it can.
        room = (size - box_size).clip(0)
        start = (centre - size / 2 + room * np.random.uniform(-0.5, 0.5, 2)).round().astype(int)
        left, top = start = start.clip(0, extent - size)
        right, bottom = start + size
        width, height = zoomed = np.minimum((size * zoom).round().astype(int), sides).tolist()
        results['img'] = mmcv.imresize(results['img'][top:bottom, left:right], (width, height))
        results['img_shape'] = height, width

        boxes = results['gt_bboxes']
        visible = share_inside(boxes.numpy(), np.array([left, top, right, bottom]))
        boxes.translate_([-left, -top])
        boxes.rescale_((zoomed / size).tolist())
        boxes.clip_(results['img_shape'])
        results['gt_ignore_flags'] |= visible < _LEAST_VISIBLE
        for key in ('gt_bboxes', 'gt_bboxes_labels', 'gt_ignore_flags'):
            results[key] = results[key][visible > 0]
        return results

    def _aim(self, results: dict) -> tuple[np.ndarray, np.ndarray]:
        """The centre and the size of what the crop is to hold."""
        targets = results['targets'][results['gt_bboxes_labels']]
        labels, weights = targets.boxes.label, targets.weights * ~results['gt_ignore_flags']
        if not weights.any() or np.random.random() < self.anywhere:
            return np.random.random(2) * results['img'].shape[1::-1], np.zeros(2)
        weights = weights / np.sqrt(np.bincount(labels, weights).clip(1))[labels]
        row = np.random.choice(len(weights), p=weights / weights.sum())
        start, end = results['gt_bboxes'].numpy()[row].reshape(2, 2)
        return (start + end) / 2, end - start
