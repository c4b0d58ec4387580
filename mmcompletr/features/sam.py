"""SAM 2 (Ravi et al. 2024), on tiles of any size and with many objects."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .extractor import Extractor
from .store import Arrays

# In pixels: of the three grids that the encoder gives. Masks have the first.
STRIDES = (4, 8, 16)
# A tile's sides are multiples of this.
CELL = 32
_MEAN, _STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class Sam(Extractor):
    """The encoder is the extractor, and :meth:`decode` turns what it extracted into masks.

    SAM was trained on squares of 1024 pixels, but is as good on a tile of its own shape.
    """

    parts = ('fine', 'middle', 'coarse')
    example = (1, 3, 3 * CELL, 5 * CELL)

    def build(self) -> nn.Module:
        return _Encoder(self.load('Sam2Model'))

    def extract(self, pixels: np.ndarray) -> list[np.ndarray]:
        """Rows x columns x channels, in half precision."""
        image = torch.tensor((pixels - _MEAN) / _STD, dtype=torch.float).permute(2, 0, 1)
        grids = self.run(image[None])
        return [grid[0].permute(1, 2, 0).half().contiguous().cpu().numpy() for grid in grids]

    @cached_property
    def _decoder(self) -> Any:
        model = self.load('Sam2Model')
        del model.vision_encoder
        return model.to(self.device)

    @torch.inference_mode()
    def decode(
        self,
        arrays: Arrays,
        window: np.ndarray,
        corners: np.ndarray | None,
        clicks: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The logits of three masks in the window, from part to whole, and each one's expected IoU.

        The decoder attends to the window alone. Around one object of a dense scene, that takes a
        fraction of the time for the same mask. All places are in the tile's pixels.

        Args:
            window: Its corners, which are multiples of the coarsest stride.
            corners: Of a box around the object.
            clicks: Rows of x, y and whether the point lies on the object.
        """
        model, grids = self._decoder, [arrays[part] for part in self.parts]
        size = np.array(grids[-1].shape[1::-1]) * STRIDES[-1]

        def tensor(values: np.ndarray) -> Tensor:
            return torch.tensor(values, dtype=torch.float, device=self.device)

        def prompt(points: np.ndarray) -> Tensor:
            return tensor(points / size * model.prompt_encoder.input_image_size - 0.5)

        *details, embedding = (
            tensor(grid[top:bottom, left:right]).permute(2, 0, 1)[None]
            for grid, stride in zip(grids, STRIDES, strict=True)
            for left, top, right, bottom in [window // stride]
        )
        cells = np.meshgrid(*map(np.arange, *(window // STRIDES[-1]).reshape(2, 2)))
        places = tensor((np.stack(cells, axis=-1) + 0.5) * STRIDES[-1] / size)
        prompts, _ = model.prompt_encoder(
            input_points=prompt(clicks[:, :2])[None, None] if len(clicks) else None,
            input_labels=tensor(clicks[:, 2]).long()[None, None],
            input_boxes=None if corners is None else prompt(corners.reshape(2, 2)).view(1, 1, 4),
            input_masks=None,
        )
        logits, quality, *_ = model.mask_decoder(
            image_embeddings=embedding,
            image_positional_embeddings=model.shared_image_embedding(places).permute(2, 0, 1)[None],
            sparse_prompt_embeddings=prompts,
            dense_prompt_embeddings=model.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1),
            multimask_output=True,
            high_resolution_features=details,
        )
        return logits[0, 0].cpu().numpy(), quality[0, 0].cpu().numpy()


class _Encoder(nn.Module):
    """With the decoder's first steps, which no prompt changes, and which shrink the grids."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        fine, middle, coarse = self.model.vision_encoder(images).fpn_hidden_states
        decoder, no_memory = self.model.mask_decoder, self.model.no_memory_embedding
        return decoder.conv_s0(fine), decoder.conv_s1(middle), coarse + no_memory.view(1, -1, 1, 1)
