"""Soft sampling (Wu et al., 2019), equation 5 of CompleTR."""

from typing import Any

import torch
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_overlaps
from torch import Tensor, nn


@MODELS.register_module()
class SoftSampling(nn.Module):
    """Wraps a classification loss, trusting a negative less the further it is from a known box.

    A sample whose highest IoU with a known box is ``o`` weighs ``a + (1 - a) exp(-b exp(-c o))``.
    """

    takes_overlaps = True

    def __init__(self, loss: dict, a: float = 0.25, b: float = 50, c: float = 20) -> None:
        super().__init__()
        self.loss = MODELS.build(loss)
        self.a, self.b, self.c = a, b, c

    @property
    def use_sigmoid(self) -> bool:
        return self.loss.use_sigmoid

    def forward(
        self,
        pred: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        *,
        overlaps: Tensor,
        **kwargs: Any,
    ) -> Tensor:
        """``overlaps`` holds each sample's ``o``. Positives pass 1, which leaves them whole."""
        trust = self.trust(overlaps)
        return self.loss(pred, target, trust if weight is None else weight * trust, **kwargs)

    def trust(self, overlaps: Tensor) -> Tensor:
        return self.a + (1 - self.a) * torch.exp(-self.b * torch.exp(-self.c * overlaps))


def highest_overlaps(boxes: Tensor, others: Tensor, mode: str = 'iou') -> Tensor:
    """For each box; 0 if there are no others."""
    return nn.functional.pad(bbox_overlaps(boxes, others, mode), (0, 1)).amax(dim=1)


def classification_loss(
    loss: nn.Module, pred: Tensor, target: Tensor, weight: Tensor, overlaps: Tensor, **kwargs: Any
) -> Tensor:
    """Call a head's loss, whether or not the config has chosen one that takes ``overlaps``."""
    if getattr(loss, 'takes_overlaps', False):
        kwargs['overlaps'] = overlaps
    return loss(pred, target, weight, **kwargs)
