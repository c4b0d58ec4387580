"""DINOv2 as a frozen feature extractor."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from boltons.iterutils import chunked
from mmdet.registry import MODELS
from torch import Tensor, nn

from ...features.extractor import Extractor
from ...features.tiling import split_axis

_IMAGENET_MEAN, _IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


@MODELS.register_module()
class FrozenDINOv2(Extractor):
    """Returns one map of tokens, the chosen layers side by side, and on request a second.

    Args:
        out_layers: The layers to return, counted from 1.
        window: Attention costs the square of the tokens, so an image is seen through windows of
            at most this many tokens a side.
        margin: How many tokens a window sees past those that it contributes.
        batch_size: How many windows go through the network at once: by default 16 on a GPU, and 1
            on a CPU, where more only overflow its caches.
        semantics: Whether to return the last layer too. It is worse at where objects are, and
            better at what they are.
        kwargs: The ``engine`` and ``precision`` of :class:`Extractor`.
    """

    cell = 14  # a token's side in pixels
    example = (2, 3, 2 * cell, 3 * cell)

    def __init__(
        self,
        pretrained: str,
        out_layers: Sequence[int],
        window: int = 32,
        margin: int = 1,
        batch_size: int | None = None,
        semantics: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(pretrained, **kwargs)
        self.out_layers = tuple(out_layers)
        self.window = window
        self.margin = margin
        self.batch_size = batch_size
        self.semantics = semantics
        self.parts = ('features', 'semantics')[: 1 + semantics]

    def options(self) -> tuple:
        """The layers that are read, of which -1 is the last."""
        return (*self.out_layers, *[-1] * self.semantics)

    def build(self) -> nn.Module:
        return _Layers(self.load('Dinov2Model'), self.options())

    def settings(self, device: torch.device) -> str:
        return repr((super().settings(device), self.window, self.margin))

    def nbytes(self, width: int, height: int) -> int:
        channels = len(self.options()) * self.config['hidden_size']
        return 2 * channels * width * height // self.cell**2

    def extract(self, pixels: np.ndarray) -> list[np.ndarray]:
        """Rows x columns x channels, in half precision."""
        image = torch.from_numpy(pixels).to(self.device)
        mean, std = torch.tensor([_IMAGENET_MEAN, _IMAGENET_STD], device=self.device)
        maps = self._maps(((image - mean) / std).permute(2, 0, 1)[None])
        return [tokens[0].contiguous().cpu().numpy() for tokens in maps]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return tuple(tokens.permute(0, 3, 1, 2).float() for tokens in self._maps(images))

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        state_dict.pop(f'{prefix}merges', None)  # a model of format 2 may have merged its tokens
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _maps(self, images: Tensor) -> tuple[Tensor, ...]:
        cell, width = self.cell, self.config['hidden_size']
        rows, columns = (side // cell for side in images.shape[-2:])
        # Half precision is what the cache holds, so cached and fresh tokens are the same.
        shape = len(images), rows, columns, width * len(self.options())
        joined = images.new_empty(shape, dtype=torch.half)
        windows = product(*(split_axis(n, self.window, self.margin) for n in (rows, columns)))
        for batch in chunked(windows, self.batch_size or (1 if images.is_cpu else 16)):
            views = [images[..., _times(ys, cell), _times(xs, cell)] for (ys, _), (xs, _) in batch]
            (tokens,) = self.run(torch.cat(views))
            maps = tokens.unflatten(1, (-1, views[0].size(-1) // cell))
            for (y, x), part in zip(batch, maps.split(len(images)), strict=True):
                joined[:, y[1], x[1]] = part[:, _core(*y), _core(*x)]
        return joined.split(width * len(self.out_layers), dim=-1)


class _Layers(nn.Module):
    """The tokens after some layers, side by side, without the class token."""

    def __init__(self, network: Any, layers: tuple[int, ...]) -> None:
        super().__init__()
        self.network, self.layers = network, layers
        if -1 not in layers:
            del network.encoder.layer[max(layers) :]

    def forward(self, images: Tensor) -> tuple[Tensor]:
        states = [self.network.embeddings(images)]
        for layer in self.network.encoder.layer:
            states.append(layer(states[-1]))
        return (torch.cat([self.network.layernorm(states[n][:, 1:]) for n in self.layers], dim=-1),)


def _times(span: slice, factor: int) -> slice:
    return slice(span.start * factor, span.stop * factor)


def _core(window: slice, core: slice) -> slice:
    """Counted from the window's start."""
    return slice(core.start - window.start, core.stop - window.start)
