"""The detector and its parts. Importing this registers them with MMDetection."""

from .backbones.dinov2 import FrozenDINOv2
from .dense_heads.completr_head import CompleTRHead
from .dense_heads.proposal_queries import ProposalQueries
from .detectors.completr import CompleTR
from .layers.box_fitter import BoxFitter
from .layers.learned_queries import LearnedQueries
from .layers.patch_encoders import CroppedPatchEncoder, PooledPatchEncoder
from .losses.soft_sampling import SoftSampling
from .necks.token_neck import TokenNeck
from .roi_heads.soft_roi_head import SoftRoIHead

__all__ = [
    'BoxFitter',
    'CompleTR',
    'CompleTRHead',
    'CroppedPatchEncoder',
    'FrozenDINOv2',
    'LearnedQueries',
    'PooledPatchEncoder',
    'ProposalQueries',
    'SoftRoIHead',
    'SoftSampling',
    'TokenNeck',
]
