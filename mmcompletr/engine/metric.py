"""The MMEngine metric."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmdet.registry import METRICS
from mmengine.evaluator import BaseMetric

from ..annotations import Boxes, Category, InputError
from ..evaluation import average_precision, score
from ..formats.loading import load_labels
from ..labeling.merging import distinct
from .completer import in_image


@METRICS.register_module()
class DenseCocoMetric(BaseMetric):
    """COCO's box AP with no cap on the boxes in an image, and with classes joined by name.

    Args:
        ann_file: The truth: the file that the evaluated dataset reads.
        one_per_object: First keep only each object's best box, as completion does.
        iou: One more IoU threshold to report the AP at: 0.4 adds ``bbox_mAP_40``.
    """

    default_prefix = 'coco'

    def __init__(
        self, ann_file: str, one_per_object: bool = False, iou: float | None = None, **kwargs: Any
    ) -> None:
        if iou is not None and not 0 < iou <= 1:
            raise InputError(f'The IoU threshold must be above 0 and at most 1, not {iou}.')
        super().__init__(**kwargs)
        self.iou = iou
        self.truth = load_labels(Path(ann_file))
        self.one_per_object = one_per_object
        self._image_index = {image.id: index for index, image in enumerate(self.truth.images)}

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        self.results += [
            in_image(
                sample['pred_instances'], self._image_index[sample['img_id']], sample.get('tile')
            )
            for sample in data_samples
        ]

    def compute_metrics(self, results: list[Boxes]) -> dict[str, float]:
        boxes = Boxes.concatenate(results)
        found = self.truth.replace(
            categories=tuple(Category(*each) for each in enumerate(self.dataset_meta['classes'])),
            boxes=distinct(boxes) if self.one_per_object else boxes,
        )
        scores = score(found, self.truth)
        metrics = dict(bbox_mAP=scores.ap, bbox_mAP_50=scores.ap50, bbox_mAP_75=scores.ap75)
        if self.iou is not None:
            metrics[f'bbox_mAP_{100 * self.iou:g}'] = average_precision(found, self.truth, self.iou)
        return metrics
