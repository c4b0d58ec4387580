"""Modules that each leave something out, for the ablation. The product has no switch for that."""

from typing import Any

import numpy as np
from mmdet.registry import MODELS, TRANSFORMS
from torch import Tensor

from mmcompletr.datasets import QueryPool
from mmcompletr.datasets.patches import Patch
from mmcompletr.models import CompleTRHead

# About that of a patch's features.
CODE_LENGTH = 60


@TRANSFORMS.register_module()
class CodePool(QueryPool):
    """A one-hot vector in place of each patch: the patch encoder then learns class embeddings."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        pooled = self.loader

        def code(patch: Patch, augment: bool) -> np.ndarray:
            codes = np.zeros_like(pooled(patch, augment))
            codes[patch.label] = CODE_LENGTH
            return codes

        self.loader = code


@MODELS.register_module()
class ProposalsAsTheyAre(CompleTRHead):
    """Discards what the decoder says."""

    def forward(self, hidden_states: Tensor, references: list, priors: Any = None) -> Any:
        return priors[None], references[0][None]
