"""SAM 2 (Ravi et al. 2024), on tiles of any size and with many objects."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from ..formats.pretrained import model_folder

PRETRAINED = 'facebook/sam2.1-hiera-tiny'
# In pixels: of the three grids that the encoder gives. Masks have the first.
STRIDES = (4, 8, 16)
# A tile's sides are multiples of this.
CELL = 32
_MEAN, _STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class Sam:
    """SAM was trained on squares of 1024 pixels, but is as good on a tile of its own shape."""

    def __init__(self, pretrained: str = PRETRAINED, device: str | None = None) -> None:
        self.pretrained = pretrained
        self.device = torch.device(device or ('cuda' if torch.cuda.is_available() else 'cpu'))

    @cached_property
    def model(self) -> Any:
        import transformers

        transformers.logging.disable_progress_bar()
        folder = model_folder(self.pretrained)
        # The checkpoint is that of the video model, whose other parts are not needed.
        config = transformers.Sam2Config.from_json_file(folder / 'config.json')
        return transformers.Sam2Model.from_pretrained(folder, config=config).to(self.device).eval()

    @torch.inference_mode()
    def encode(self, pixels: np.ndarray) -> list[np.ndarray]:
        model = self.model
        normalised = torch.tensor((pixels - _MEAN) / _STD, dtype=torch.float, device=self.device)
        fine, middle, coarse = model.vision_encoder(
            normalised.permute(2, 0, 1)[None]
        ).fpn_hidden_states
        grids = (
            model.mask_decoder.conv_s0(fine),
            model.mask_decoder.conv_s1(middle),
            coarse + model.no_memory_embedding.view(1, -1, 1, 1),
        )
        return [grid[0].permute(1, 2, 0).half().cpu().numpy() for grid in grids]

    @torch.inference_mode()
    def decode(
        self,
        grids: Sequence[np.ndarray],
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
        model, size = self.model, np.array(grids[-1].shape[1::-1]) * STRIDES[-1]

        def tensor(values: np.ndarray) -> torch.Tensor:
            return torch.tensor(values, dtype=torch.float, device=self.device)

        def prompt(points: np.ndarray) -> torch.Tensor:
            return tensor(points / size * model.prompt_encoder.input_image_size - 0.5)

        *details, embedding = (
            tensor(grid[top:bottom, left:right]).permute(2, 0, 1)[None]
            for grid, stride in zip(grids, STRIDES, strict=True)
            for left, top, right, bottom in [window // stride]
        )
        cells = np.meshgrid(*map(np.arange, *(window // STRIDES[-1]).reshape(2, 2)))
        places = (np.stack(cells, axis=-1) + 0.5) * STRIDES[-1] / size
        prompts, _ = model.prompt_encoder(
            input_points=prompt(clicks[:, :2])[None, None] if len(clicks) else None,
            input_labels=tensor(clicks[:, 2]).long()[None, None],
            input_boxes=None if corners is None else prompt(corners.reshape(2, 2)).view(1, 1, 4),
            input_masks=None,
        )
        logits, quality, *_ = model.mask_decoder(
            image_embeddings=embedding,
            image_positional_embeddings=model.shared_image_embedding(tensor(places)).permute(
                2, 0, 1
            )[None],
            sparse_prompt_embeddings=prompts,
            dense_prompt_embeddings=model.prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1),
            multimask_output=True,
            high_resolution_features=details,
        )
        return logits[0, 0].cpu().numpy(), quality[0, 0].cpu().numpy()
