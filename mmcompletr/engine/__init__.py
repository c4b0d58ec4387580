"""Hooks and the metric. Importing this registers them with MMDetection."""

from .amp import CpuAmpOptimWrapper
from .hooks.bdc import BDCHook
from .hooks.class_patches import ClassPatchHook
from .hooks.feature_cache import FeatureCacheHook
from .hooks.progress import ProgressHook
from .hooks.self_training import SelfTrainingHook
from .hooks.thresholds import ThresholdHook
from .hooks.training_meta import TrainingMetaHook
from .metric import DenseCocoMetric

__all__ = [
    'BDCHook',
    'ClassPatchHook',
    'CpuAmpOptimWrapper',
    'DenseCocoMetric',
    'FeatureCacheHook',
    'ProgressHook',
    'SelfTrainingHook',
    'ThresholdHook',
    'TrainingMetaHook',
]
