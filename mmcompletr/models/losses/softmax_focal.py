"""The focal loss over a softmax, which Unbiased Teacher uses. MMDetection's is over sigmoids."""

from mmdet.models.losses import weight_reduce_loss
from mmdet.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class SoftmaxFocalLoss(nn.Module):
    """``-(1 - p)^gamma ln p``, where ``p`` is the probability of the right class."""

    def __init__(self, gamma: float = 1.5) -> None:
        super().__init__()
        self.gamma = gamma

    def forward(
        self,
        pred: Tensor,
        target: Tensor,
        weight: Tensor | None = None,
        avg_factor: float | None = None,
        reduction_override: str | None = None,
    ) -> Tensor:
        entropy = nn.functional.cross_entropy(pred, target, reduction='none')
        losses = (1 - (-entropy).exp()) ** self.gamma * entropy
        return weight_reduce_loss(losses, weight, reduction_override or 'mean', avg_factor)
