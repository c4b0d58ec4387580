"""OWL-ViT as a source of boxes around whatever looks like an object."""

from typing import Any

import torch
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from torch import Tensor, nn

from .base import Proposer

_CLIP_MEAN, _CLIP_STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


@MODELS.register_module()
class OwlViTProposer(Proposer):
    """Gives a box and an embedding for each of its tokens. It needs no prompt.

    Args:
        stride: So many of an image's pixels get one token, up to the grid that the network was
            trained on, which is 24 a side for B/32. By default every image gets that whole grid.
        kwargs: The ``engine`` and ``precision`` of :class:`Extractor`.
    """

    def __init__(self, pretrained: str, stride: float | None = None, **kwargs: Any) -> None:
        super().__init__(pretrained, **kwargs)
        self.stride = stride

    @property
    def example(self) -> tuple[int, ...]:
        """It has to lie within the grid."""
        patch, _ = self._tokens
        return 2, 3, 2 * patch, 3 * patch

    @property
    def _tokens(self) -> tuple[int, int]:
        """A token's side in pixels, and the grid's in tokens."""
        # A config.json leaves out what is the default of transformers.
        vision = dict(image_size=768, patch_size=32) | self.config['vision_config']
        return vision['patch_size'], vision['image_size'] // vision['patch_size']

    def options(self) -> tuple:
        return ('corner',)

    def build(self) -> nn.Module:
        return _Heads(self.load('OwlViTForObjectDetection'))

    def settings(self, device: torch.device) -> str:
        return repr((super().settings(device), self.stride))

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Corners in pixels, and their embeddings."""
        (height, width), (patch, grid) = image.shape[1:], self._tokens
        rows = columns = grid
        if self.stride:
            rows, columns = (min(round(side / self.stride) or 1, grid) for side in (height, width))
        size = rows * patch, columns * patch
        resized = nn.functional.interpolate(image[None].cpu(), size, mode='bicubic', antialias=True)
        mean, std = torch.tensor([_CLIP_MEAN, _CLIP_STD])[..., None, None]
        (offsets,), (embeddings,) = self.run((resized - mean) / std)

        # Outside the network, whose 16 bits would move a box by several pixels.
        boxes = (offsets + _priors(rows, columns, grid).to(offsets)).sigmoid()
        boxes = boxes * grid / boxes.new_tensor([columns, rows] * 2)
        corners = bbox_cxcywh_to_xyxy(boxes).clamp(0, 1) * boxes.new_tensor([width, height] * 2)
        # Half precision is what the cache holds, so cached and fresh proposals are the same.
        return corners, nn.functional.normalize(embeddings, dim=-1).half()


class _Heads(nn.Module):
    """Each token's box, in logits from its prior, and its embedding."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network
        del network.owlvit.text_model
        network.owlvit.vision_model.embeddings.interpolate_pos_encoding = self._positions

    def _positions(self, _: Tensor, height: int, width: int) -> Tensor:
        """A smaller image lies in the grid's corner, so that a token's size keeps its meaning."""
        vision = self.network.config.vision_config
        table = self.network.owlvit.vision_model.embeddings.position_embedding.weight
        grid = table[1:].unflatten(0, (-1, vision.image_size // vision.patch_size))
        corner = grid[: height // vision.patch_size, : width // vision.patch_size]
        return torch.cat([table[:1], corner.flatten(0, 1)])[None]

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        grid, _ = self.network.image_embedder(images, interpolate_pos_encoding=True)
        tokens = grid.flatten(1, 2)
        return self.network.box_head(tokens), self.network.class_head.dense0(tokens)


def _priors(rows: int, columns: int, grid: int) -> Tensor:
    """A box of one token's size at each token's far corner, as logits of shares of the grid."""
    ends = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1) + 1
    shares = torch.cat([ends, torch.ones_like(ends)], dim=1) / grid
    return ((shares + 1e-4) / (1 - shares + 1e-4)).log()
