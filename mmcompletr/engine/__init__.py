"""Hooks and the metric. Importing this registers them with MMDetection."""

from .amp import CpuAmpOptimWrapper
from .checkpoints import AtomicBackend
from .hooks.bdc import BDCHook
from .hooks.burn_in import BurnInTeacherHook
from .hooks.class_patches import ClassPatchHook
from .hooks.feature_cache import FeatureCacheHook
from .hooks.linear_heads import LinearHeadsHook
from .hooks.progress import ProgressHook
from .hooks.seeding import EpochSeedHook
from .hooks.self_training import SelfTrainingHook
from .hooks.threads import TrainingThreadsHook
from .hooks.thresholds import ThresholdHook
from .hooks.training_meta import TrainingMetaHook
from .hub import load_from_hub
from .metric import DenseCocoMetric
from .schedulers import RoundsLR

__all__ = [
    'AtomicBackend',
    'BDCHook',
    'BurnInTeacherHook',
    'ClassPatchHook',
    'CpuAmpOptimWrapper',
    'DenseCocoMetric',
    'EpochSeedHook',
    'FeatureCacheHook',
    'LinearHeadsHook',
    'ProgressHook',
    'RoundsLR',
    'SelfTrainingHook',
    'ThresholdHook',
    'TrainingMetaHook',
    'TrainingThreadsHook',
    'load_from_hub',
]
