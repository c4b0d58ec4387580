"""From patches to one embedding each (equation 1)."""

from collections.abc import Callable

from mmdet.registry import MODELS
from torch import Tensor, nn


@MODELS.register_module()
class PooledPatchEncoder(nn.Module):
    """A linear map of features that ``PooledPatches`` has already averaged."""

    def __init__(self, in_channels: int, embed_dims: int) -> None:
        super().__init__()
        self.projection = nn.Linear(in_channels, embed_dims)

    def forward(self, patches: Tensor, backbone: Callable[[Tensor], Tensor]) -> Tensor:
        return self.projection(patches)


@MODELS.register_module()
class CroppedPatchEncoder(PooledPatchEncoder):
    """The paper's: crops go through the shared backbone, global average pooling and the map."""

    def forward(self, patches: Tensor, backbone: Callable[[Tensor], Tensor]) -> Tensor:
        return self.projection(backbone(patches).mean(dim=(2, 3)))
