"""Two questions about a box, each answered by a linear model of frozen features."""

import torch
from mmdet.registry import MODELS
from torch import Tensor
from torchvision.ops import nms

from ...labeling.merging import SAME_OBJECT_IOU
from ..layers.descriptions import BoxDescriber, Whitening, size_and_aspect
from ..layers.nesting import unnested
from ..layers.resizable import ResizableBuffers

# Proposals under this logit are not worth a query.
_LEAST_LOGIT = -3


@MODELS.register_module()
class LinearHeads(ResizableBuffers):
    """Say whether a proposer's box is one of the user's objects, and which class any box has.

    They only predict, in the stored models of version 0.1's default preset. They see a box's
    description, its size beside the drawn boxes' and, for the first question, the proposer's
    embedding.

    Args:
        size_weight: How much a box's size counts, beside blocks of features that have length 1.
    """

    size_mean: Tensor
    size_spread: Tensor
    object_weights: Tensor
    class_weights: Tensor
    proposer_share: Tensor

    def __init__(self, size_weight: float = 0.15) -> None:
        super().__init__('size_mean', 'size_spread', 'object_weights', 'class_weights')
        self.size_weight = size_weight
        self.describer, self.embedding = BoxDescriber(), Whitening(96)
        # The proposer's say in a query's logit and box. The dense stage has the rest.
        self.register_buffer('proposer_share', torch.tensor(0.0))

    @property
    def names_classes(self) -> bool:
        return bool(len(self.class_weights))

    @property
    def judges_proposals(self) -> bool:
        return bool(len(self.object_weights))

    def class_inputs(self, descriptions: Tensor, sides: Tensor) -> Tensor:
        """``sides`` are widths and heights in the image's own pixels, here and below."""
        return torch.cat([descriptions, self.size_weight * self._sizes(sides)], dim=1)

    def object_inputs(self, descriptions: Tensor, sides: Tensor, embeddings: Tensor) -> Tensor:
        oddity = self.size_weight * (self._sizes(sides) ** 2 / 2).clamp(max=6)
        known = self.class_inputs(descriptions, sides), self.embedding(embeddings.float())
        return torch.cat([*known, oddity], dim=1)

    def class_probs(self, inputs: Tensor) -> Tensor:
        """The other head's inputs serve too, as they begin with this one's."""
        table, bias = self.class_weights[:-1], self.class_weights[-1]
        return (inputs[:, : len(table)].float() @ table + bias).softmax(dim=1)

    def likely_proposals(self, corners: Tensor, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The rows of the distinct ones that may be objects, and their logits."""
        logits = inputs.float() @ self.object_weights[:-1] + self.object_weights[-1]
        rows = nms(corners, logits, SAME_OBJECT_IOU)
        rows = rows[(logits[rows] > _LEAST_LOGIT) & (corners[rows, 2:] > corners[rows, :2]).all(1)]
        return rows, unnested(corners[rows], logits[rows])

    def _sizes(self, sides: Tensor) -> Tensor:
        return ((size_and_aspect(sides) - self.size_mean) / self.size_spread).clamp(-4, 4)
