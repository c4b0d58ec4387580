from .close_ups import AddCloseUps
from .cropping import CropAroundTarget
from .loading import LoadTargets, LoadTile
from .lookalikes import SpareLookalikes
from .mirroring import MirrorCells
from .packing import PackTargets
from .patch_loaders import CroppedPatches, PooledPatches
from .query_pool import QueryPool
from .zooming import ZoomedCrop

__all__ = [
    'AddCloseUps',
    'CropAroundTarget',
    'CroppedPatches',
    'LoadTargets',
    'LoadTile',
    'MirrorCells',
    'PackTargets',
    'PooledPatches',
    'QueryPool',
    'SpareLookalikes',
    'ZoomedCrop',
]
