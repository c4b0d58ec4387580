"""Sending the tokens that look alike through a transformer as one.

The matching is that of Token Merging (Bolya et al. 2023), done once, before the first layer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

# Each pass keeps this share of the tokens. At most half of them can go at once.
KEPT_PER_PASS = 0.5**0.5


class Groups(NamedTuple):
    """A batch of tokens in groups.

    Attributes:
        means: Batch x groups x channels.
        sizes: How many tokens each group holds.
        membership: The group of each token.
    """

    means: Tensor
    sizes: Tensor
    membership: Tensor

    def spread(self, table: Tensor) -> Tensor:
        """From a row for each group to one for each token."""
        return table.take_along_dim(self.membership[..., None], dim=1)


def ever_fewer(tokens: Tensor, look: Callable[[Tensor], Tensor]) -> Iterator[Groups]:
    """Each token alone, and then the groups after each pass. ``look`` gives what is compared."""
    alone = torch.arange(tokens.size(1), device=tokens.device).expand(len(tokens), -1)
    groups = Groups(tokens, torch.ones_like(tokens[..., 0]), alone)
    while True:
        yield groups
        groups = _merged(groups, _destinations(look(groups.means).float()))


def _destinations(looks: Tensor) -> Tensor:
    """Each group's next one. The odd groups that are nearest to an even one join it."""
    count = looks.size(1)
    distances, nearest = torch.cdist(looks[:, 1::2], looks[:, ::2]).min(dim=2)
    leaving = distances.argsort(dim=1, stable=True)[:, : round(count * (1 - KEPT_PER_PASS))]
    stays = torch.ones_like(looks[..., 0], dtype=torch.long).scatter(1, 2 * leaving + 1, 0)
    places = stays.cumsum(dim=1) - 1
    return places.scatter(1, 2 * leaving + 1, places.gather(1, 2 * nearest.gather(1, leaving)))


def _merged(groups: Groups, destinations: Tensor) -> Groups:
    shape = len(destinations), int(destinations.max()) + 1
    sizes = groups.sizes.new_zeros(shape).scatter_add_(1, destinations, groups.sizes)
    parts = groups.means * (groups.sizes / sizes.gather(1, destinations))[..., None]
    means = parts.new_zeros(*shape, parts.size(-1))
    means.scatter_add_(1, destinations[..., None].expand_as(parts), parts)
    return Groups(means, sizes, destinations.gather(1, groups.membership))
