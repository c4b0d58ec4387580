"""A second opinion on each proposal, from features that have learned nothing by heart."""

from collections.abc import Sequence

import numpy as np
import torch
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, normalize
from torchvision.ops import roi_align

# How much an object resembles the rest of its class, where one patch alone cannot tell.
_USUAL_COSINE = 0.5


@MODELS.register_module()
class ResemblancePrior(nn.Module):
    """Adds to a proposal's logit by how much its frozen features resemble its class's patches.

    Three drawn platelets cannot teach the trained layers to tell platelets from dust, nor keep a
    class with a hundred boxes from claiming them. The frozen features can do both. A proposal that
    is as like the class as its patches are, and no more like another, gets nothing. Training does
    not see this.

    Args:
        gain: Logits for each unit of cosine with the class, while it has few patches.
        patches: Up to the first number they are few. From the second, the trained layers know
            better, and there is no gain.
        rivalry: Logits lost for each unit of cosine by which another class is nearer.
    """

    class_means: Tensor
    class_cosines: Tensor
    class_gains: Tensor

    def __init__(
        self, gain: float = 5, patches: tuple[int, int] = (5, 20), rivalry: float = 4
    ) -> None:
        super().__init__()
        self.gain, self.patches, self.rivalry = gain, patches, rivalry
        for name in ('class_means', 'class_cosines', 'class_gains'):
            self.register_buffer(name, torch.empty(0))

    def set_classes(self, patches: Sequence[Tensor]) -> None:
        """Each class's patches x channels, with the mean token taken off."""
        self.class_means = torch.stack([own.mean(dim=0) for own in patches])
        self.class_cosines = self.class_means.new_tensor(list(map(_usual_cosine, patches)))
        gains = np.interp([len(own) for own in patches], self.patches, (self.gain, 0))
        self.class_gains = self.class_means.new_tensor(gains)

    def forward(self, tokens: Tensor, boxes: Tensor, index: int) -> Tensor:
        """``boxes`` are batch x queries x (cx, cy, w, h), in tokens; ``index`` is their class's."""
        corners = list(bbox_cxcywh_to_xyxy(boxes))
        pooled = roi_align(tokens, corners, 1, sampling_ratio=3, aligned=True).flatten(1)
        cosines = (normalize(pooled) @ normalize(self.class_means).T).unflatten(0, boxes.shape[:2])
        own, nearest = cosines[..., index], cosines.amax(dim=-1)
        surplus = own - self.class_cosines[index]
        return self.class_gains[index] * surplus - self.rivalry * (nearest - own)


def _usual_cosine(patches: Tensor) -> float:
    """Of a patch with the others."""
    if len(patches) == 1:
        return _USUAL_COSINE
    return cosine_similarity(patches, patches.sum(dim=0) - patches).mean().item()
