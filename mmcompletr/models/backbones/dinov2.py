"""DINOv2 as a frozen feature extractor."""

import timeit
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any

import torch
from boltons.iterutils import chunked
from mmdet.registry import MODELS
from torch import Tensor, nn

from ...annotations import InputError
from ...completion.tiling import split_axis
from ...formats.digests import file_digest


@MODELS.register_module()
class FrozenDINOv2(nn.Module):
    """Returns one map of tokens, the chosen layers side by side.

    The weights are loaded on first use and are no part of a checkpoint.

    Args:
        pretrained: A model's name on the Hugging Face Hub, or a local folder.
        out_layers: The layers to return, counted from 1.
        window: Attention costs the square of the tokens, so an image is seen through windows of
            at most this many tokens a side.
        margin: How many tokens a window sees past those that it contributes.
        batch_size: How many windows go through the network at once: by default 16 on CUDA, and 1
            on a CPU, where more only overflow its caches.
    """

    cell = 14  # a token's side in pixels

    def __init__(
        self,
        pretrained: str,
        out_layers: Sequence[int],
        window: int = 32,
        margin: int = 1,
        batch_size: int | None = None,
    ) -> None:
        super().__init__()
        self.pretrained = pretrained
        self.out_layers = tuple(out_layers)
        self.window = window
        self.margin = margin
        self.batch_size = batch_size

    @property
    def settings(self) -> str:
        """Everything besides the image that the tokens depend on."""
        files = sorted(path for path in Path(self.pretrained).glob('*') if path.is_file())
        weights = [file_digest(path) for path in files] or self.pretrained
        return repr((weights, self.out_layers, self.window, self.margin))

    @cached_property
    def network(self) -> Any:
        import transformers  # slow to import, and needless with a full cache

        transformers.logging.disable_progress_bar()
        try:
            network = transformers.Dinov2Backbone.from_pretrained(
                self.pretrained, out_indices=self.out_layers
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f'Cannot load the backbone {self.pretrained!r}. Without a connection to '
                'huggingface.co, copy the model to a folder and name it as '
                f'model.backbone.pretrained in a config. The cause: {error}'
            ) from error
        del network.encoder.layer[max(self.out_layers) :]
        return network.eval()

    @torch.no_grad()
    def forward(self, images: Tensor) -> tuple[Tensor]:
        network = self.network.to(images.device)
        cell = self.cell
        rows, columns = (side // cell for side in images.shape[-2:])
        channels = network.config.hidden_size * len(self.out_layers)
        # Half precision is what the cache holds, so cached and fresh tokens are the same.
        tokens = images.new_empty(len(images), channels, rows, columns, dtype=torch.half)
        windows = product(*(split_axis(n, self.window, self.margin) for n in (rows, columns)))
        for batch in chunked(windows, self.batch_size or (16 if images.is_cuda else 1)):
            views = [images[..., _times(ys, cell), _times(xs, cell)] for (ys, _), (xs, _) in batch]
            with torch.autocast(images.device.type, enabled=images.is_cuda or bfloat16_is_faster()):
                maps = torch.cat(network(torch.cat(views)).feature_maps, dim=1)
            for (y, x), part in zip(batch, maps.split(len(images)), strict=True):
                tokens[..., y[1], x[1]] = part[..., _core(*y), _core(*x)]
        return (tokens.float(),)


def _times(span: slice, factor: int) -> slice:
    return slice(span.start * factor, span.stop * factor)


def _core(window: slice, core: slice) -> slice:
    """Counted from the window's start."""
    return slice(core.start - window.start, core.stop - window.start)


@cache
def bfloat16_is_faster() -> bool:
    """On this CPU. It is timed, as no one flag tells for every maker's processors."""

    def seconds(dtype: torch.dtype) -> float:
        matrix = torch.ones(384, 384, dtype=dtype)
        return min(timeit.repeat(lambda: nn.functional.linear(matrix, matrix), number=1, repeat=8))

    return seconds(torch.bfloat16) < 0.7 * seconds(torch.float32)
