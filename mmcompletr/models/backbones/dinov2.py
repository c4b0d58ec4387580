"""DINOv2 as a frozen feature extractor."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any

import torch
from boltons.iterutils import chunked
from mmdet.registry import MODELS
from torch import Tensor, nn

from ...completion.tiling import split_axis
from ...formats.pretrained import model_identity
from .frozen import fastest_precision, load_network, precision_of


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
    """

    cell = 14  # a token's side in pixels

    def __init__(
        self,
        pretrained: str,
        out_layers: Sequence[int],
        window: int = 32,
        margin: int = 1,
        batch_size: int | None = None,
        semantics: bool = False,
    ) -> None:
        super().__init__()
        self.pretrained = pretrained
        self.out_layers = tuple(out_layers)
        self.window = window
        self.margin = margin
        self.batch_size = batch_size
        self.semantics = semantics

    @property
    def num_maps(self) -> int:
        return 1 + self.semantics

    def settings(self, device: torch.device) -> str:
        """Everything besides the image that the tokens depend on."""
        views = self.out_layers, self.semantics, self.window, self.margin
        return repr((model_identity(self.pretrained), *views, precision_of(device)))

    @cached_property
    def network(self) -> Any:
        network = load_network('Dinov2Model', self.pretrained, 'backbone')
        if not self.semantics:
            del network.encoder.layer[max(self.out_layers) :]
        return network

    @torch.no_grad()
    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        network, cell = self.network.to(images.device), self.cell
        rows, columns = (side // cell for side in images.shape[-2:])
        layers = [*self.out_layers, *[-1] * self.semantics]
        width = network.config.hidden_size
        # Half precision is what the cache holds, so cached and fresh tokens are the same.
        tokens = images.new_empty(len(images), rows, columns, width * len(layers), dtype=torch.half)
        windows = product(*(split_axis(n, self.window, self.margin) for n in (rows, columns)))
        for batch in chunked(windows, self.batch_size or (16 if images.is_cuda else 1)):
            views = [images[..., _times(ys, cell), _times(xs, cell)] for (ys, _), (xs, _) in batch]
            with fastest_precision(images.device):
                states = network(torch.cat(views), output_hidden_states=True).hidden_states
                maps = torch.cat([network.layernorm(states[n][:, 1:]) for n in layers], dim=-1)
            maps = maps.unflatten(1, (-1, views[0].size(-1) // cell))
            for (y, x), part in zip(batch, maps.split(len(images)), strict=True):
                tokens[:, y[1], x[1]] = part[:, _core(*y), _core(*x)]
        return tokens.permute(0, 3, 1, 2).float().split(width * len(self.out_layers), dim=1)


def _times(span: slice, factor: int) -> slice:
    return slice(span.start * factor, span.stop * factor)


def _core(window: slice, core: slice) -> slice:
    """Counted from the window's start."""
    return slice(core.start - window.start, core.stop - window.start)
