"""Modules that each leave something out, for the ablation. The product has no switch for that."""

from collections.abc import Sequence

import torch
from mmdet.registry import MODELS
from torch import Tensor

from mmcompletr.models import PatchDecoder
from mmcompletr.models.few_shot.decoder import Decided, Queries

# Counted from the last cue, those that compare a query with the positive and negative patches.
PATCH_CUES = (-10, -9, -8, -6)


@MODELS.register_module()
class WithoutDecoder(PatchDecoder):
    """The first stage's boxes and classes, ranked by the plain sum of its scores."""

    def forward(self, queries: Queries) -> Decided:
        likeliest = queries.class_probs.amax(dim=1)
        return Decided(3 * (queries.priors - 2), likeliest.logit(1e-3), queries.corners[:, 0])


@MODELS.register_module()
class WithoutPatches(PatchDecoder):
    def _standardised(self, tiles: Sequence[Queries]) -> Tensor:
        columns = tiles[0].cues.size(1) + torch.tensor(PATCH_CUES)
        return super()._standardised(tiles).index_fill(1, columns, 0)
