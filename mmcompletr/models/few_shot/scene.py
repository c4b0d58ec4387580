"""A tile as the default model sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from ...annotations.geometry import area
from ...features.tiling import Tile, centred_in
from ...labeling.targets import Targets
from ..layers.descriptions import Whitening, size_and_aspect
from ..layers.pooling import SummedArea

# Pixels are looked at in squares of this side.
_PIXEL_STRIDE = 2
# A box keeps at least this side, in pixels.
_LEAST_SIDE = 3
# The backbone's main directions are taken from so many tokens, on at most so many tiles.
_SAMPLE_TOKENS, _SAMPLE_TILES = 8000, 32

Arrays = Mapping[str, Any]
Columns = TypeVar('Columns', bound=tuple)


class Example(NamedTuple):
    """A tile's cached arrays, and what people said of it. Corners are in the tile's pixels.

    Attributes:
        soft_labels: Each object's probability of each class.
        crowds: Regions that hold objects which nobody will box.
        complete: Whether all its objects are drawn.
    """

    tile: Tile
    arrays: Arrays
    objects: Tensor
    soft_labels: Tensor
    rejected: Tensor
    crowds: Tensor
    complete: bool = False

    @classmethod
    def of(
        cls, tile: Tile, arrays: Arrays, targets: Targets, complete: bool, device: torch.device
    ) -> Example | None:
        """From the targets on its photo. None if nobody has said anything of the tile."""
        given = targets.boxes.xyxy
        corners = tile.working_corners(given).clip(0, np.tile(tile.size, 2))
        own = centred_in(given, tile.window) & tile.suits(given) & (area(corners) > 0)
        objects, rejected = own & targets.drawn, own & targets.rejected
        if not (objects.any() or rejected.any() or complete):
            return None
        labels = targets.soft_labels[objects]
        known, chances, wrong, crowds = (
            torch.tensor(column, dtype=torch.float, device=device)
            for column in (
                corners[objects],
                labels / labels.sum(axis=1, keepdims=True),
                corners[rejected],
                corners[targets.boxes.crowd],
            )
        )
        return cls(tile, arrays, known, chances, wrong, crowds, complete)


class TokenBasis(nn.Module):
    """Reduces an early, a middle and the last layer's tokens to their main directions."""

    def __init__(self, dims: Sequence[int] = (64, 96, 96)) -> None:
        super().__init__()
        self.early, self.middle, self.late = map(Whitening, dims)

    @property
    def is_fitted(self) -> bool:
        return bool(len(self.late.mean))

    def fit(self, tiles: Sequence[Arrays]) -> None:
        features, semantics = self._tensors(*sample_tokens(tiles, _SAMPLE_TOKENS))
        width = semantics.size(1)
        self.early.fit(features[:, :width])
        self.middle.fit(features[:, -width:])
        self.late.fit(semantics)

    def forward(self, features: Any, semantics: Any = None) -> list[Tensor]:
        """The weakest direction comes first. Without ``semantics`` there is no third map."""
        (features,), width = self._tensors(features), len(self.late.mean)
        maps = [self.early(features[..., :width]), self.middle(features[..., -width:])]
        return maps if semantics is None else [*maps, self.late(*self._tensors(semantics))]

    def _tensors(self, *arrays: Any) -> list[Tensor]:
        return [as_tensor(array, self.late.mean.device).float() for array in arrays]


@dataclass(eq=False)
class Scene:
    """Boxes in it are corners in the tile's pixels.

    Attributes:
        pixels: Rows x columns x BGR, from 0 to 255.
        tokens: The maps of :class:`TokenBasis`.
        proposals: A proposer's boxes and their embeddings, if it was run.
    """

    tile: Tile
    pixels: Tensor
    tokens: list[Tensor]
    proposals: tuple[Tensor, Tensor] | None = None

    @classmethod
    def of(cls, tile: Tile, arrays: Arrays, basis: TokenBasis) -> Scene:
        tokens = basis(arrays['features'], arrays.get('semantics'))
        scene = cls(tile, as_tensor(arrays['pixels'], tokens[0].device), tokens)
        if 'corners' in arrays:
            corners, embeddings = (
                as_tensor(arrays[part], tokens[0].device).float()
                for part in ('corners', 'embeddings')
            )
            scene.proposals = scene.clip(corners), embeddings
        return scene

    @property
    def cell(self) -> int:
        """A token's side in pixels."""
        return len(self.pixels) // len(self.tokens[0])

    @cached_property
    def limits(self) -> Tensor:
        return self.tokens[0].new_tensor(self.pixels.shape[1::-1] * 2)

    @cached_property
    def image(self) -> SummedArea:
        """Three colours less their means, the gradients across and down, and a 1 on the tile."""
        colours = self._colours - self._colours.mean(dim=(1, 2), keepdim=True)
        down, across = (g.square().mean(dim=0).sqrt() for g in torch.gradient(colours, dim=(1, 2)))
        channels = [*colours, across, down, torch.ones_like(down)]
        return SummedArea(torch.stack(channels, dim=-1), _PIXEL_STRIDE)

    @cached_property
    def outline_tokens(self) -> SummedArea:
        return self.strongest(8, 24)

    def strongest(self, *dims: int) -> SummedArea:
        """So many of each map's directions."""
        maps = [tokens[..., -count:] for tokens, count in zip(self.tokens, dims, strict=False)]
        return SummedArea(torch.cat(maps, dim=-1), self.cell)

    def describe(self, corners: Tensor) -> Tensor:
        """The last layer's upper and lower half stay apart, as alike classes differ at one end."""
        halves = self._all_tokens.grid(corners, (2, 1), (0.4, 0.4))[:, :, 0]
        early, middle, late = halves.split([tokens.size(-1) for tokens in self.tokens], dim=-1)
        blocks = [(0.4, early.mean(dim=1)), (0.5, middle.mean(dim=1))]
        blocks += [(0.55, half) for half in late.unbind(dim=1)]
        return torch.cat([weight * nn.functional.normalize(b, dim=1) for weight, b in blocks], 1)

    def middles(self, corners: Tensor) -> Tensor:
        """The tokens at the very centre, which show even a loosely boxed object."""
        return nn.functional.normalize(self._all_tokens.mean(corners, reach=0.25), dim=1)

    def colours(self, corners: Tensor) -> Tensor:
        """Those of the upper and the lower half."""
        halves = self.image.grid(corners, (2, 1), (0.3, 0.3))[:, :, 0, :3]
        return (halves + self._colours.mean(dim=(1, 2))).flatten(1)

    def shapes(self, corners: Tensor) -> Tensor:
        return shapes_of(corners, self.tile)

    def places(self, corners: Tensor) -> Tensor:
        """The centres, as shares of the photo's sides."""
        tile = self.tile
        own = centres(corners) / corners.new_tensor(tile.scale_factor)
        size = tile.photo.size if tile.photo else tile.window[2:]
        return (own + corners.new_tensor(tile.window[:2])) / corners.new_tensor(size)

    def clip(self, corners: Tensor) -> Tensor:
        starts, ends = corners.clamp(min=0).minimum(self.limits).chunk(2, dim=1)
        ends = ends.clamp(min=_LEAST_SIDE)
        return torch.cat([starts.minimum(ends - _LEAST_SIDE), ends], dim=1)

    @cached_property
    def _all_tokens(self) -> SummedArea:
        return SummedArea(torch.cat(self.tokens, dim=-1), self.cell)

    @cached_property
    def _colours(self) -> Tensor:
        return nn.functional.avg_pool2d(self.pixels.permute(2, 0, 1).float(), _PIXEL_STRIDE) / 255


def sample_tokens(tiles: Sequence[Arrays], count: int) -> tuple[np.ndarray, np.ndarray]:
    """The features and semantics of random cells."""
    tiles = tiles[:: -(-len(tiles) // _SAMPLE_TILES)]
    features, semantics = [], []
    for arrays in tiles:
        grid = np.array(arrays['features'].shape[:2])
        rows, columns = (torch.rand(count // len(tiles), 2).cpu().numpy() * grid).astype(int).T
        features.append(arrays['features'][rows, columns])
        semantics.append(arrays['semantics'][rows, columns])
    return np.concatenate(features), np.concatenate(semantics)


def as_tensor(array: Any, device: torch.device) -> Tensor:
    """The cache's arrays are read-only, and so are copied."""
    return array.to(device) if isinstance(array, Tensor) else torch.tensor(array, device=device)


def joined(parts: Sequence[Columns]) -> Columns:
    """Named tuples of tensors, one below the other."""
    return type(parts[0])(*map(torch.cat, zip(*parts, strict=True)))


def shapes_of(corners: Tensor, tile: Tile) -> Tensor:
    """Size, in the photo's own pixels, and aspect."""
    return size_and_aspect(sides(corners) / corners.new_tensor(tile.scale_factor))


def sides(corners: Tensor) -> Tensor:
    return corners[..., 2:] - corners[..., :2]


def centres(corners: Tensor) -> Tensor:
    return (corners[..., :2] + corners[..., 2:]) / 2


def around(middles: Tensor, lengths: Tensor) -> Tensor:
    return torch.cat([middles - lengths / 2, middles + lengths / 2], dim=1)


def displaced(corners: Tensor, spreads: Tensor) -> Tensor:
    """Shifted, resized and stretched at random, each by about its spread, in sides."""
    noise = torch.randn(len(corners), 5, device=corners.device) * spreads[:, None]
    shift, size, stretch = noise.split([2, 1, 2], dim=1)
    lengths = sides(corners)
    return around(centres(corners) + shift * lengths, lengths * (1.2 * size + stretch).exp())


def offsets(corners: Tensor, wanted: Tensor) -> Tensor:
    """How far each edge has to go, in its box's sides."""
    return (wanted - corners) / sides(corners).repeat(1, 2)


def moved(corners: Tensor, by: Tensor) -> Tensor:
    return corners + by * sides(corners).repeat(1, 2)
