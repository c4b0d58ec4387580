"""Describing a box by the frozen tokens under it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .pooling import SummedArea
from .resizable import ResizableBuffers

# The share of a box's sides that is looked at. Its corners are mostly background.
_MIDDLE = 0.8


class Whitening(ResizableBuffers):
    """Keeps the main directions of some features, half evens out their spreads, and normalises.

    Evening them out fully would raise the noise in the weakest to the level of the strongest.
    """

    mean: Tensor
    projection: Tensor

    def __init__(self, dims: int) -> None:
        super().__init__('mean', 'projection')
        self.dims = dims

    def fit(self, sample: Tensor) -> None:
        self.mean = sample.mean(dim=0)
        variances, directions = torch.linalg.eigh(sample.T.cpu().double().cov(correction=0))
        variances = variances.clamp(min=1e-4 * variances[-1] + 1e-12)
        self.projection = (
            (directions / variances**0.25)[:, -self.dims :].float().to(sample.device).contiguous()
        )

    def forward(self, features: Tensor) -> Tensor:
        return nn.functional.normalize((features - self.mean) @ self.projection, dim=-1)


class BoxDescriber(nn.Module):
    """The backbone's first map tells textures apart, and its last one kinds of object.

    The last is pooled over a box's upper and lower half apart, as classes that look alike often
    differ at one end.
    """

    def __init__(self, texture_dims: int = 64, kind_dims: int = 96) -> None:
        super().__init__()
        self.texture, self.kind = Whitening(texture_dims), Whitening(kind_dims)

    def forward(self, pooled: Sequence[Tensor]) -> Tensor:
        texture, upper, lower = pooled
        return torch.cat([0.7 * self.texture(texture), self.kind(upper), self.kind(lower)], dim=1)

    @staticmethod
    def pool(maps: Sequence[Tensor], corners: Tensor) -> list[Tensor]:
        """``maps`` are rows x columns x channels, and ``corners`` are counted in their cells."""
        grid = corners.new_tensor(maps[0].shape[1::-1] * 2)
        corners, reach = corners.clamp(min=0).minimum(grid), _MIDDLE / 2
        texture = SummedArea(maps[0], stride=1).mean(corners, reach)
        halves = SummedArea(maps[-1], stride=1).grid(corners, (2, 1), (reach, reach))
        return [texture, *halves[:, :, 0].unbind(dim=1)]


def size_and_aspect(sides: Tensor) -> Tensor:
    """Their logarithms, from widths and heights."""
    width, height = sides.clamp(min=1).log().unbind(dim=1)
    return torch.stack([(width + height) / 2, width - height], dim=1)
