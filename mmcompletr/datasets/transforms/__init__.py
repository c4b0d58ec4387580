from .cropping import CropAroundTarget
from .loading import LoadTargets, LoadTile
from .lookalikes import SpareLookalikes
from .packing import PackTargets
from .patch_loaders import CroppedPatches, PooledPatches
from .query_pool import QueryPool

__all__ = [
    'CropAroundTarget',
    'CroppedPatches',
    'LoadTargets',
    'LoadTile',
    'PackTargets',
    'PooledPatches',
    'QueryPool',
    'SpareLookalikes',
]
