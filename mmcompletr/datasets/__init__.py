"""The dataset, its sampler and its transforms. Importing this registers them with MMDetection."""

from .completion_dataset import CompletionDataset
from .detector_dataset import DetectorDataset
from .samplers import TargetSampler
from .semi_supervised import SemiSupervisedDataset, StrongView
from .transforms import (
    AddCloseUps,
    CropAroundTarget,
    CroppedPatches,
    LoadTargets,
    LoadTile,
    MirrorCells,
    PackTargets,
    PooledPatches,
    QueryPool,
    SpareLookalikes,
    ZoomedCrop,
)

__all__ = [
    'AddCloseUps',
    'CompletionDataset',
    'CropAroundTarget',
    'CroppedPatches',
    'DetectorDataset',
    'LoadTargets',
    'LoadTile',
    'MirrorCells',
    'PackTargets',
    'PooledPatches',
    'QueryPool',
    'SemiSupervisedDataset',
    'SpareLookalikes',
    'StrongView',
    'TargetSampler',
    'ZoomedCrop',
]
