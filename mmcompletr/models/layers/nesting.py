"""Parts of an object, and groups of objects, look much like the object."""

import torch
from mmdet.structures.bbox import bbox_overlaps
from torch import Tensor

# What a box's logit loses if it lies wholly inside a likely one with a better score, or around it.
_PENALTY = 1.0
# A box counts half as an object at this logit, and fully from one more.
_LIKELY_LOGIT = -0.5


def unnested(corners: Tensor, logits: Tensor) -> Tensor:
    """One image's logits, lowered where a box is nested with a better one."""
    likely = (logits > _LIKELY_LOGIT - 1).nonzero().flatten()
    if not len(likely):
        return logits
    others = corners[likely]
    inside = torch.maximum(
        bbox_overlaps(corners, others, 'iof'), bbox_overlaps(others, corners, 'iof').T
    )
    real = (4 * (logits[likely] - _LIKELY_LOGIT)).sigmoid() * (logits[likely] > logits[:, None])
    return logits - _PENALTY * (inside**2 * real).amax(dim=1)
