"""What every proposer gives: boxes around whatever looks like an object, with their embeddings."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...features.extractor import Extractor


class Proposer(Extractor):
    """``forward`` goes from RGB values of 0 to 1, channels first, to its ``parts``."""

    parts = 'corners', 'embeddings'

    @torch.no_grad()
    def extract(self, pixels: np.ndarray) -> list[np.ndarray]:
        image = torch.from_numpy(pixels).to(self.device).permute(2, 0, 1) / 255
        return [part.cpu().numpy() for part in self(image)]

    def nbytes(self, width: int, height: int) -> int:
        return 600_000  # as for OWL-ViT B/32


def as_extractor(proposer: Any, device: torch.device) -> Proposer:
    """A config may also name a plain module that has ``forward`` and ``settings``."""
    return proposer if isinstance(proposer, Proposer) else _Plain(proposer).to(device)


class _Plain(Proposer):
    def __init__(self, module: Any) -> None:
        super().__init__('')
        self.module = module

    def settings(self, device: torch.device) -> str:
        return self.module.settings(device)

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        return self.module(image)
