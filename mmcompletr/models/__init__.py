"""The detector and its parts. Importing this registers them with MMDetection."""

from .backbones.dinov2 import FrozenDINOv2
from .backbones.resnet_stem import ResNetStem
from .dense_heads.centernet_proposal_head import CenterNetProposalHead
from .dense_heads.completr_head import CompleTRHead
from .dense_heads.linear_heads import LinearHeads
from .dense_heads.proposal_queries import ProposalQueries
from .dense_heads.weighted_point_head import WeightedPointHead
from .detectors.channels_last import ChannelsLastDetector
from .detectors.completr import CompleTR
from .detectors.few_shot_completr import FewShotCompleTR
from .detectors.unbiased_teacher import UnbiasedTeacher
from .few_shot.decoder import PatchDecoder
from .few_shot.edges import EdgeFitter
from .few_shot.first_stage import FewShotQueries
from .layers.box_fitter import BoxFitter
from .layers.learned_queries import LearnedQueries
from .layers.patch_encoders import CroppedPatchEncoder, PooledPatchEncoder
from .losses.recalibration import BackgroundRecalibrationLoss
from .losses.soft_sampling import SoftSampling
from .losses.softmax_focal import SoftmaxFocalLoss
from .necks.token_neck import TokenNeck
from .proposers.owl_vit import OwlViTProposer
from .roi_heads.probabilistic_roi_head import ProbabilisticRoIHead
from .roi_heads.soft_roi_head import SoftRoIHead

__all__ = [
    'BackgroundRecalibrationLoss',
    'BoxFitter',
    'CenterNetProposalHead',
    'ChannelsLastDetector',
    'CompleTR',
    'CompleTRHead',
    'CroppedPatchEncoder',
    'EdgeFitter',
    'FewShotCompleTR',
    'FewShotQueries',
    'FrozenDINOv2',
    'LearnedQueries',
    'LinearHeads',
    'OwlViTProposer',
    'PatchDecoder',
    'PooledPatchEncoder',
    'ProbabilisticRoIHead',
    'ProposalQueries',
    'ResNetStem',
    'SoftRoIHead',
    'SoftSampling',
    'SoftmaxFocalLoss',
    'TokenNeck',
    'UnbiasedTeacher',
    'WeightedPointHead',
]
