"""Modules that each leave something out, for the ablation. The product has no switch for that."""

from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import MODELS, TRANSFORMS
from torch import Tensor

from mmcompletr.datasets import QueryPool
from mmcompletr.datasets.patches import PatchPool
from mmcompletr.models import CompleTRHead

# About that of a patch's features.
CODE_LENGTH = 60


def code(label: int, like: np.ndarray) -> np.ndarray:
    """A one-hot vector in place of each patch: the patch encoder then learns class embeddings."""
    codes = np.zeros_like(like)
    codes[:, label] = CODE_LENGTH
    return codes


@TRANSFORMS.register_module()
class PatchesToCodes(BaseTransform):
    def transform(self, results: dict) -> dict:
        for label, patches in dict(target_label='positive', negative_label='negative').items():
            if label in results:
                results[f'{patches}_patches'] = code(results[label], results[f'{patches}_patches'])
        return results


@TRANSFORMS.register_module()
class CodePool(QueryPool):
    def class_patches(self, pool: PatchPool) -> dict[int, np.ndarray]:
        return {label: code(label, like) for label, like in super().class_patches(pool).items()}


@MODELS.register_module()
class ProposalsAsTheyAre(CompleTRHead):
    """Discards what the decoder says."""

    def forward(self, hidden_states: Tensor, references: list, priors: Any = None) -> Any:
        return priors[None], references[0][None]
