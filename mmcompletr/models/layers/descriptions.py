"""Describing a box by the frozen tokens under it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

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
        variances, directions = torch.linalg.eigh(sample.T.double().cov(correction=0))
        variances = variances.clamp(min=1e-4 * variances[-1] + 1e-12)
        self.projection = (directions / variances**0.25)[:, -self.dims :].float().contiguous()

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

    def fit(self, pooled: Sequence[Tensor]) -> None:
        self.texture.fit(pooled[0])
        self.kind.fit(torch.cat([*pooled[1:]]))

    def forward(self, pooled: Sequence[Tensor]) -> Tensor:
        texture, upper, lower = pooled
        return torch.cat([0.7 * self.texture(texture), self.kind(upper), self.kind(lower)], dim=1)

    @staticmethod
    def pool(maps: Sequence[Tensor], corners: Tensor) -> list[Tensor]:
        """``maps`` are rows x columns x channels, and ``corners`` are counted in their cells."""
        centres, sides = (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]
        whole = torch.cat([centres - _MIDDLE / 2 * sides, centres + _MIDDLE / 2 * sides], dim=1)
        upper, lower = whole.clone(), whole.clone()
        upper[:, 3] = lower[:, 1] = centres[:, 1]
        halves = mean_under(maps[-1], torch.cat([upper, lower]))
        return [mean_under(maps[0], whole), halves[: len(corners)], halves[len(corners) :]]


def mean_under(tokens: Tensor, corners: Tensor) -> Tensor:
    """Each cell counts by the share of it that a box covers. A box's size costs nothing."""
    rows, columns, channels = tokens.shape
    sums = tokens.new_zeros(rows + 1, columns + 1, channels, dtype=torch.float)
    sums[1:, 1:] = tokens
    sums = sums.cumsum_(0).cumsum_(1).permute(2, 0, 1)[None]
    grid = corners.new_tensor([columns, rows])
    starts = corners[:, :2].clamp(min=0).minimum(grid - 0.5)
    ends = corners[:, 2:].maximum(starts + 0.5).minimum(grid)
    points = torch.cat([starts, ends], dim=1)[:, [[0, 1], [2, 1], [0, 3], [2, 3]]] / grid * 2 - 1
    at = nn.functional.grid_sample(sums, points[None], align_corners=True, padding_mode='border')[0]
    total = at[..., 0] - at[..., 1] - at[..., 2] + at[..., 3]
    return total.T / (ends - starts).prod(dim=1, keepdim=True)
