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
        centres, sides = (corners[:, :2] + corners[:, 2:]) / 2, corners[:, 2:] - corners[:, :2]
        whole = torch.cat([centres - _MIDDLE / 2 * sides, centres + _MIDDLE / 2 * sides], dim=1)
        upper, lower = whole.clone(), whole.clone()
        upper[:, 3] = lower[:, 1] = centres[:, 1]
        halves = mean_under(maps[-1], torch.cat([upper, lower]))
        return [mean_under(maps[0], whole), halves[: len(corners)], halves[len(corners) :]]


def mean_under(tokens: Tensor, corners: Tensor) -> Tensor:
    """Each cell counts by the share of it that a box covers. A box's size costs nothing."""
    rows, columns, _ = tokens.shape
    grid = corners.new_tensor([columns, rows])
    starts = corners[:, :2].clamp(min=0).minimum(grid - 0.5)
    ends = corners[:, 2:].maximum(starts + 0.5).minimum(grid)
    xs, x_weights = _mean_between(starts[:, 0], ends[:, 0], columns)
    ys, y_weights = _mean_between(starts[:, 1], ends[:, 1], rows)
    return nn.functional.embedding_bag(
        (ys[:, :, None] * (columns + 1) + xs[:, None]).flatten(1),
        _summed_area_table(tokens).flatten(0, 1),
        per_sample_weights=(y_weights[:, :, None] * x_weights[:, None]).flatten(1),
        mode='sum',
    )


def _summed_area_table(tokens: Tensor) -> Tensor:
    """Products with triangles take half the time of ``cumsum``."""
    down, across = (
        torch.ones(cells + 1, cells, device=tokens.device).tril(-1) for cells in tokens.shape[:2]
    )
    return across @ (down @ tokens.float().flatten(1)).unflatten(1, tokens.shape[1:])


def _mean_between(starts: Tensor, ends: Tensor, cells: int) -> tuple[Tensor, Tensor]:
    """Along one axis, the four running sums that give each mean, and their weights."""
    edges = torch.stack([starts, ends], dim=1)
    before = edges.long().clamp(max=cells - 1)
    past, signs = edges - before, edges.new_tensor([-1, 1]) / (ends - starts)[:, None]
    return torch.cat([before, before + 1], dim=1), torch.cat([signs * (1 - past), signs * past], 1)
