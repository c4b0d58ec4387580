"""The mean of a map under any rectangle, at a cost that does not depend on its size."""

import torch
from torch import Tensor, nn


class SummedArea:
    """A summed-area table. A map's cells count by the share of them that a rectangle covers.

    Args:
        values: Rows x columns x channels. Past its borders a map counts as zero.
        stride: The side of the map's cells, in the unit of the boxes.
    """

    def __init__(self, values: Tensor, stride: float) -> None:
        self.stride = stride
        self.table = nn.functional.pad(values.float().cumsum(0).cumsum(1), (0, 0, 1, 0, 1, 0))

    def mean(self, corners: Tensor, reach: float = 0.5) -> Tensor:
        """Boxes x channels."""
        return self.grid(corners, (1, 1), (reach, reach))[:, 0, 0]

    def grid(self, corners: Tensor, shape: tuple[int, int], reach: tuple[float, float]) -> Tensor:
        """Boxes x rows x columns x channels, of a grid that is laid over each box.

        ``reach`` is how far the grid goes down and across from the box's centre, in its sides.
        """
        corners = corners / self.stride
        ys, down, heights = self._lines(corners[:, 1::2], shape[0], reach[0], axis=0)
        xs, across, widths = self._lines(corners[:, ::2], shape[1], reach[1], axis=1)
        # Each crossing mixes four entries. All of a row's lie side by side, as broadcasting is
        # slow where the last axis is short.
        width, rest = self.table.size(1), 1 - across
        entries = torch.stack([xs, xs + 1, xs + width, xs + width + 1], dim=-1).flatten(1)
        above = torch.stack([rest, across, 0 * rest, 0 * rest], dim=-1).flatten(1)
        change = torch.stack([-rest, -across, rest, across], dim=-1).flatten(1)
        sums = nn.functional.embedding_bag(
            (entries[:, None] + width * ys[..., None]).view(-1, 4),
            self.table.flatten(0, 1),
            per_sample_weights=above[:, None].addcmul(change[:, None], down[..., None]).view(-1, 4),
            mode='sum',
        ).view(*ys.shape, xs.size(1), self.table.size(2))
        return sums.diff(dim=1).diff(dim=2).div_((heights * widths)[:, None, None, None])

    def _lines(
        self, ends: Tensor, count: int, reach: float, axis: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Along one axis: the entry before each grid line, how far past it that is, the step."""
        sides, length = ends.diff(dim=1).clamp(min=0.25), self.table.size(axis) - 1
        steps = torch.linspace(-reach, reach, count + 1, device=ends.device)
        lines = (ends.mean(dim=1, keepdim=True) + sides * steps).clamp(0, length)
        before = lines.int().clamp(max=length - 1)
        return before, lines - before, sides[:, 0] * 2 * reach / count
