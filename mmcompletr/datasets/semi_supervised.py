"""Labelled and unlabelled images, and the strong view of them, for Unbiased Teacher."""

import numpy as np
import torch
from mmcv.transforms import BaseTransform
from mmdet.datasets import ConcatDataset
from mmdet.registry import DATASETS, TRANSFORMS
from torchvision.transforms import v2

from ..annotations import InputError


@DATASETS.register_module()
class SemiSupervisedDataset(ConcatDataset):
    """A ``CompletionDataset``, followed by the images that it filters out for having no box."""

    def __init__(self, dataset: dict, unlabelled_pipeline: list[dict]) -> None:
        self.dataset = labelled = DATASETS.build(dataset)
        kept = set(labelled.data_list)
        others = (tile for tile in labelled.all_tiles if tile not in kept)
        unlabelled = labelled.view(others, unlabelled_pipeline)
        if not len(unlabelled):
            raise InputError(
                f'{labelled.ann_file} leaves no image unlabelled. List some without boxes, or '
                "sample it with the protocol 'partial-images'."
            )
        super().__init__([labelled, unlabelled])


@TRANSFORMS.register_module()
class StrongView(BaseTransform):
    """Jitters, greys, blurs and erases at random. Nothing moves, so boxes stay as they are."""

    # The chance of each erasing, and the ranges of its share of the image and its aspect ratio.
    ERASINGS = (
        (0.7, (0.05, 0.2), (0.3, 3.3)),
        (0.5, (0.02, 0.2), (0.1, 6)),
        (0.3, (0.02, 0.2), (0.05, 8)),
    )

    def __init__(self) -> None:
        self.distort = v2.Compose(
            [
                v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.4, 0.1)], p=0.8),
                v2.RandomGrayscale(p=0.2),
                v2.RandomApply([v2.GaussianBlur(9, sigma=(0.1, 2))], p=0.5),
                *(v2.RandomErasing(*erasing, value='random') for erasing in self.ERASINGS),
            ]
        )

    def transform(self, results: dict) -> dict:
        rgb = torch.from_numpy(results['img'][..., ::-1].copy()).permute(2, 0, 1) / 255
        distorted = self.distort(rgb).clamp(0, 1).mul(255).round().byte()
        results['img'] = np.ascontiguousarray(distorted.flip(0).permute(1, 2, 0))
        return results
