"""Two questions about a box, each answered by a linear model of frozen features."""

import numpy as np
import torch
from mmdet.registry import MODELS
from torch import Tensor
from torchvision.ops import nms

from ...labeling.linear import fit_logistic, fit_softmax
from ...labeling.merging import SAME_OBJECT_IOU
from ..layers.descriptions import BoxDescriber, Whitening
from ..layers.nesting import unnested
from ..layers.resizable import ResizableBuffers

# These put the proposer's logits on the scale of the dense stage's: a factor, and where the median
# known object lands.
_LOGIT_SCALE, _TYPICAL_LOGIT = 0.5, 0.6
# Proposals under this logit are not worth a query.
_LEAST_LOGIT = -3


@MODELS.register_module()
class LinearHeads(ResizableBuffers):
    """Say whether a proposer's box is one of the user's objects, and which class any box has.

    ``LinearHeadsHook`` fits them. They see a box's description, its size beside the drawn boxes'
    and, for the first question, the proposer's embedding.

    Args:
        object_decay: The L2 penalty of the first head, and ``class_decay`` that of the second.
        size_weight: How much a box's size counts, beside blocks of features that have length 1.
    """

    size_mean: Tensor
    size_spread: Tensor
    object_weights: Tensor
    class_weights: Tensor
    proposer_share: Tensor

    def __init__(
        self, object_decay: float = 1.5, class_decay: float = 0.01, size_weight: float = 0.15
    ) -> None:
        super().__init__('size_mean', 'size_spread', 'object_weights', 'class_weights')
        self.object_decay, self.class_decay = object_decay, class_decay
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

    def fit_sizes(self, sides: Tensor) -> None:
        """``sides`` are widths and heights in the image's own pixels, here and below."""
        shapes = _size_and_aspect(sides)
        self.size_mean, self.size_spread = (
            shapes.mean(dim=0),
            shapes.std(dim=0, correction=0) + 0.15,
        )

    def class_inputs(self, descriptions: Tensor, sides: Tensor) -> Tensor:
        return torch.cat([descriptions, self.size_weight * self._sizes(sides)], dim=1)

    def object_inputs(self, descriptions: Tensor, sides: Tensor, embeddings: Tensor) -> Tensor:
        oddity = self.size_weight * (self._sizes(sides) ** 2 / 2).clamp(max=6)
        known = self.class_inputs(descriptions, sides), self.embedding(embeddings.float())
        return torch.cat([*known, oddity], dim=1)

    def fit_classes(self, inputs: np.ndarray, soft_labels: np.ndarray) -> None:
        counts = soft_labels.sum(axis=0)
        # People draw a few of each class, however rare, so the counts are half evened out.
        weights = soft_labels @ counts.clip(1) ** -0.7
        chances = soft_labels / soft_labels.sum(axis=1, keepdims=True)
        mean = inputs.mean(axis=0)
        table, bias = fit_softmax(
            inputs - mean, chances, weights / weights.mean(), self.class_decay
        )
        bias = np.where(counts > 0, bias - mean @ table, -100)
        self.class_weights = self.size_mean.new_tensor(np.r_[table, bias[None]])

    def fit_objects(self, inputs: np.ndarray, is_object: np.ndarray, weights: np.ndarray) -> None:
        table = _LOGIT_SCALE * fit_logistic(inputs, is_object, weights, self.object_decay)[0]
        bias = _TYPICAL_LOGIT - np.median(inputs[is_object] @ table)
        self.object_weights = self.size_mean.new_tensor(np.r_[table, bias])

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
        return ((_size_and_aspect(sides) - self.size_mean) / self.size_spread).clamp(-4, 4)


def _size_and_aspect(sides: Tensor) -> Tensor:
    width, height = sides.clamp(min=1).log().unbind(dim=1)
    return torch.stack([(width + height) / 2, width - height], dim=1)
