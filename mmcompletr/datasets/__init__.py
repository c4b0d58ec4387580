"""The dataset, its sampler and its transforms. Importing this registers them with MMDetection."""

from .completion_dataset import CompletionDataset
from .samplers import TargetSampler
from .transforms import (
    CropAroundTarget,
    CroppedPatches,
    LoadTargets,
    LoadTile,
    PackTargets,
    PooledPatches,
    QueryPool,
    SpareLookalikes,
)

__all__ = [
    'CompletionDataset',
    'CropAroundTarget',
    'CroppedPatches',
    'LoadTargets',
    'LoadTile',
    'PackTargets',
    'PooledPatches',
    'QueryPool',
    'SpareLookalikes',
    'TargetSampler',
]
