"""DINOv2 as a frozen feature extractor."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import islice, product
from typing import Any

import torch
from boltons.iterutils import chunked
from mmdet.registry import MODELS
from torch import Tensor, nn

from ...features.tiling import split_axis
from ...formats.pretrained import model_identity
from .frozen import fastest_precision, load_network, precision_of
from .token_merging import Groups, ever_fewer


@MODELS.register_module()
class FrozenDINOv2(nn.Module):
    """Returns one map of tokens, the chosen layers side by side, and on request a second.

    The weights are loaded on first use and are no part of a checkpoint.

    Args:
        pretrained: A model's name on the Hugging Face Hub, or a local folder.
        out_layers: The layers to return, counted from 1.
        window: Attention costs the square of the tokens, so an image is seen through windows of
            at most this many tokens a side.
        margin: How many tokens a window sees past those that it contributes.
        batch_size: How many windows go through the network at once: by default 16 on CUDA, and 1
            on a CPU, where more only overflow its caches.
        semantics: Whether to return the last layer too. It is worse at where objects are, and
            better at what they are.
        max_merges: Tokens that look alike go through the network as one, after up to this many
            passes of merging. ``FeatureCacheHook`` sets the buffer ``merges`` to as many as the
            drawn boxes allow.
    """

    cell = 14  # a token's side in pixels
    merges: Tensor

    def __init__(
        self,
        pretrained: str,
        out_layers: Sequence[int],
        window: int = 32,
        margin: int = 1,
        batch_size: int | None = None,
        semantics: bool = False,
        max_merges: int = 0,
    ) -> None:
        super().__init__()
        self.pretrained = pretrained
        self.out_layers = tuple(out_layers)
        self.window = window
        self.margin = margin
        self.batch_size = batch_size
        self.semantics = semantics
        self.max_merges = max_merges
        self.register_buffer('merges', torch.tensor(0), persistent=bool(max_merges))

    @property
    def num_maps(self) -> int:
        return 1 + self.semantics

    def settings(self, device: torch.device) -> str:
        """Everything besides the image that the tokens depend on."""
        views = self.out_layers, self.semantics, self.window, self.margin
        merges = [int(self.merges)] if self.merges else []
        return repr((model_identity(self.pretrained), *views, *merges, precision_of(device)))

    @cached_property
    def network(self) -> Any:
        network = load_network('Dinov2Model', self.pretrained, 'backbone')
        if not self.semantics:
            del network.encoder.layer[max(self.out_layers) :]
        return network

    @torch.no_grad()
    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        tokens = self._by_window(images, self._tokens)
        width = self.network.config.hidden_size * len(self.out_layers)
        return tokens.permute(0, 3, 1, 2).float().split(width, dim=1)

    @torch.no_grad()
    def intactness(self, images: Tensor) -> Tensor:
        """Each token's share of its group after 0 to ``max_merges`` passes, which come last."""
        return self._by_window(images, self._intactness)

    def _by_window(self, images: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
        """``compute`` gives a row for each token of some windows. Those are joined into a map."""
        self.network.to(images.device)
        cell, joined = self.cell, None
        rows, columns = (side // cell for side in images.shape[-2:])
        windows = product(*(split_axis(n, self.window, self.margin) for n in (rows, columns)))
        for batch in chunked(windows, self.batch_size or (16 if images.is_cuda else 1)):
            views = [images[..., _times(ys, cell), _times(xs, cell)] for (ys, _), (xs, _) in batch]
            maps = compute(torch.cat(views)).unflatten(1, (-1, views[0].size(-1) // cell))
            if joined is None:
                # Half precision is what the cache holds, so cached and fresh tokens are the same.
                joined = maps.new_empty(len(images), rows, columns, maps.size(-1), dtype=torch.half)
            for (y, x), part in zip(batch, maps.split(len(images)), strict=True):
                joined[:, y[1], x[1]] = part[:, _core(*y), _core(*x)]
        assert joined is not None
        return joined

    def _tokens(self, views: Tensor) -> Tensor:
        network, layers = self.network, [*self.out_layers, *[-1] * self.semantics]
        embedded = network.embeddings(views)
        *_, groups = self._groupings(embedded, int(self.merges))
        states = [torch.cat([embedded[:, :1], groups.means], dim=1)]
        with fastest_precision(views.device):
            for layer in network.encoder.layer:
                states.append(layer(states[-1]))
            maps = torch.cat([network.layernorm(states[n][:, 1:]) for n in layers], dim=-1)
        return groups.spread(maps)

    def _intactness(self, views: Tensor) -> Tensor:
        groupings = self._groupings(self.network.embeddings(views), self.max_merges)
        return torch.cat([each.spread(1 / each.sizes[..., None]) for each in groupings], dim=-1)

    def _groupings(self, embedded: Tensor, passes: int) -> list[Groups]:
        """The class token, which comes first, is left out."""
        look = self.network.encoder.layer[0].norm1
        return list(islice(ever_fewer(embedded[:, 1:], look), passes + 1))


def _times(span: slice, factor: int) -> slice:
    return slice(span.start * factor, span.stop * factor)


def _core(window: slice, core: slice) -> slice:
    """Counted from the window's start."""
    return slice(core.start - window.start, core.stop - window.start)
