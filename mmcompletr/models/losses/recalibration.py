"""Background Recalibration Loss (Zhang et al., 2020)."""

import torch
from mmdet.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class BackgroundRecalibrationLoss(nn.Module):
    """A focal loss that takes a confident detection far from any known box for a missing label.

    It scores each class's softmax probability against the rest, so that a head keeps its layers
    and its way of predicting. With one class, that is the usual sigmoid form.

    Args:
        threshold: A far sample whose probability of *not* being a class is below this is trained
            towards that class, by the mirror image of the loss on positives.
        far_iou: Samples are far if they overlap no known box by this much.
        far_weight: Of a far sample's loss, mirrored or not.
    """

    takes_overlaps = True

    def __init__(
        self,
        alpha: float = 0.25,
        gamma: float = 2,
        threshold: float = 0.5,
        far_iou: float = 0.1,
        far_weight: float = 0.1,
    ) -> None:
        super().__init__()
        self.alpha, self.gamma, self.threshold = alpha, gamma, threshold
        self.far_iou, self.far_weight = far_iou, far_weight

    def forward(
        self, pred: Tensor, target: Tensor, weight: Tensor, *, overlaps: Tensor, **unused: object
    ) -> Tensor:
        """``target`` holds soft labels, with background last.

        As is usual for focal losses, the sum is divided by the number of positives.
        """
        log_chance = pred.float().log_softmax(dim=1)[:, :-1]
        chance, wanted = log_chance.exp(), target[:, :-1]
        against = (1 - chance).clamp(min=torch.finfo(chance.dtype).eps)
        towards = -(against**self.gamma) * log_chance
        away = -(chance**self.gamma) * against.log()

        far = overlaps < self.far_iou
        negative = torch.where(far[:, None] & (against < self.threshold), towards, away)
        losses = self.alpha * wanted * towards + (1 - self.alpha) * (1 - wanted) * negative
        weight = torch.where(far, self.far_weight * weight, weight)
        return (losses.sum(dim=1) * weight).sum() / wanted.sum().clamp(min=1)
