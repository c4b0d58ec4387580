"""OWL-ViT as a source of boxes around whatever looks like an object."""

from functools import cached_property
from typing import Any

import torch
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy
from torch import Tensor, nn

from ...formats.pretrained import model_identity
from ..backbones.frozen import fastest_precision, load_network, precision_of


@MODELS.register_module()
class OwlViTProposer(nn.Module):
    """Gives a box and an embedding for each of its tokens, 576 for B/32. It needs no prompt.

    Another proposer needs the same ``settings`` and ``forward``. The weights are loaded on first
    use, and are no part of a checkpoint.

    Args:
        pretrained: A model's name on the Hugging Face Hub, or a local folder.
    """

    def __init__(self, pretrained: str) -> None:
        super().__init__()
        self.pretrained = pretrained

    def settings(self, device: torch.device) -> str:
        """Everything besides the image that the proposals depend on."""
        return repr((type(self).__name__, model_identity(self.pretrained), precision_of(device)))

    @cached_property
    def network(self) -> Any:
        network = load_network('OwlViTForObjectDetection', self.pretrained, 'proposer')
        del network.owlvit.text_model
        return network

    @torch.no_grad()
    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """From RGB values of 0 to 1, channels first, to corners in pixels and their embeddings."""
        from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

        network = self.network.to(image.device)
        side = network.config.vision_config.image_size
        # Stretched to a square, as in its training.
        square = nn.functional.interpolate(image[None], side, mode='bicubic', antialias=True)
        mean, std = image.new_tensor([OPENAI_CLIP_MEAN, OPENAI_CLIP_STD])[..., None, None]
        with fastest_precision(image.device):
            grid, _ = network.image_embedder((square - mean) / std)
        with torch.autocast(image.device.type, enabled=False):
            tokens = grid.float().flatten(1, 2)
            boxes = network.box_predictor(tokens, grid)[0]
            embeddings = nn.functional.normalize(network.class_predictor(tokens)[1][0], dim=-1)
        height, width = image.shape[1:]
        corners = bbox_cxcywh_to_xyxy(boxes).clamp(0, 1) * boxes.new_tensor([width, height] * 2)
        # Half precision is what the cache holds, so cached and fresh proposals are the same.
        return corners, embeddings.half()
