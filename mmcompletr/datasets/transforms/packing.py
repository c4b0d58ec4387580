"""The last step of a pipeline."""

import numpy as np
import torch
from mmdet.datasets.transforms import PackDetInputs
from mmdet.registry import TRANSFORMS

_ARRAYS = (
    'features',
    'positive_patches',
    'negative_patches',
    'positive_trust',
    'negative_trust',
    'close_ups',
)


@TRANSFORMS.register_module()
class PackTargets(PackDetInputs):
    """``PackDetInputs`` that also packs what this package's transforms add.

    Instances get their ``labels`` back (see ``LoadTargets``), with ``soft_labels`` and ``weights``.
    The sample gets the cached arrays, patches, trust and close-ups that are there.

    Required Keys:

    - img, tile
    - targets (if there are gt_bboxes_labels)

    Added Keys:

    - inputs, data_samples (nothing else is kept)
    """

    def __init__(self) -> None:
        super().__init__()
        self.meta_keys += ('tile', 'complete_classes', 'target_label', 'negative_label')

    def transform(self, results: dict) -> dict:
        if 'scale' in results and 'homography_matrix' in results:
            # Resize replaces the factor that LoadTile applied, but records its own in the matrix.
            factors = (
                np.abs(results['homography_matrix'].diagonal()[:2]) * results['tile'].scale_factor
            )
            results = dict(results, scale_factor=tuple(factors.tolist()))
        # Cached pixels and features are read-only maps of their files until they are copied here.
        packed = super().transform(dict(results, img=np.array(results['img'])))
        sample = packed['data_samples']
        arrays = {key: results[key] for key in _ARRAYS if key in results}
        for key, array in (arrays | results.get('arrays', {})).items():
            dtype = np.float32 if array.dtype == float else array.dtype  # MPS has no float64
            sample.set_field(torch.from_numpy(np.array(array, dtype, order='C')), key)
        if 'gt_bboxes_labels' in results:
            for instances in (sample.gt_instances, sample.ignored_instances):
                targets = results['targets'][instances.labels.numpy()]
                instances.labels = torch.from_numpy(targets.boxes.label)
                instances.soft_labels = torch.from_numpy(targets.soft_labels)
                instances.weights = torch.from_numpy(targets.weights)
        return packed
