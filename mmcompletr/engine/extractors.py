"""A model's frozen parts, as the feature cache sees them."""

from typing import Any

import numpy as np
import torch

from ..datasets.tiles import Extractor
from ..features.tiling import Tile

# OWL-ViT B/32 takes 0.6 MB. This only plans the cache's size.
_PROPOSAL_BYTES = 600_000


def backbone_of(model: Any) -> Extractor:
    maps = ('features', 'semantics')[: model.backbone.num_maps]

    def extract(pixels: np.ndarray) -> list[np.ndarray]:
        tokens = model.backbone(_normalised(model, pixels))
        return [pixels, *(t[0].permute(1, 2, 0).half().contiguous().cpu().numpy() for t in tokens)]

    def size(tile: Tile) -> int:
        pixels = tile.size[0] * tile.size[1]
        channels = model.neck.in_channels // len(model.backbone.out_layers) * (len(maps) - 1)
        return (
            3 * pixels + 2 * (model.neck.in_channels + channels) * pixels // model.backbone.cell**2
        )

    return Extractor('cache_entry', _backbone_settings(model), ('pixels', *maps), extract, size)


def intactness_of(model: Any) -> Extractor:
    """What merging would leave of each of the backbone's tokens."""
    backbone = model.backbone

    def extract(pixels: np.ndarray) -> list[np.ndarray]:
        return [backbone.intactness(_normalised(model, pixels))[0].cpu().numpy()]

    def size(tile: Tile) -> int:
        return 2 * (backbone.max_merges + 1) * tile.size[0] * tile.size[1] // backbone.cell**2

    settings = repr((_backbone_settings(model), backbone.max_merges))
    return Extractor('intactness_entry', settings, ('intactness',), extract, size)


def proposer_of(model: Any) -> Extractor | None:
    if not getattr(model, 'proposer', None):
        return None

    def extract(pixels: np.ndarray) -> list[np.ndarray]:
        return [part.cpu().numpy() for part in model.propose(_normalised(model, pixels)[0])]

    settings = model.proposer.settings(model.data_preprocessor.device)
    parts = 'corners', 'embeddings'
    return Extractor('proposal_entry', settings, parts, extract, lambda _: _PROPOSAL_BYTES)


def _backbone_settings(model: Any) -> str:
    preprocessor = model.data_preprocessor
    normalisation = preprocessor.mean.tolist(), preprocessor.std.tolist()
    return repr((model.backbone.settings(preprocessor.device), normalisation))


def _normalised(model: Any, pixels: np.ndarray) -> torch.Tensor:
    return model.data_preprocessor(dict(inputs=[torch.from_numpy(pixels).permute(2, 0, 1)]))[
        'inputs'
    ]
