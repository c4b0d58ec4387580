"""From a vision transformer's tokens to a feature map."""

from collections.abc import Sequence

import torch
from mmcv.cnn import ConvModule
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn

# How fast the mean token follows the batches, once it has seen this many.
_MEMORY = 100


@MODELS.register_module()
class TokenNeck(BaseModule):
    """Makes one map of twice the tokens' resolution, so that touching objects get points apart.

    It is local throughout, so it treats a training crop and a whole tile alike.

    Args:
        dilations: One for each convolution, which widens what a point sees by so many tokens.
        dropout: The share of the tokens' channels dropped in training, against memorising.
    """

    mean_token: Tensor
    batches_seen: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        dilations: Sequence[int] = (1, 1, 2),
        dropout: float = 0.7,
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.register_buffer('mean_token', torch.zeros(in_channels, 1, 1))
        self.register_buffer('batches_seen', torch.tensor(0.0))
        norm = dict(type='BN')
        self.reduce = nn.Sequential(
            nn.Dropout2d(dropout), ConvModule(in_channels, out_channels, 1, norm_cfg=norm)
        )
        self.context = nn.ModuleList(
            ConvModule(out_channels, out_channels, 3, padding=step, dilation=step, norm_cfg=norm)
            for step in dilations
        )
        self.fine = nn.Sequential(
            nn.Upsample(scale_factor=2, mode='bilinear'),
            ConvModule(out_channels, out_channels, 1, norm_cfg=norm),
        )

    def forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor]:
        # A fifth faster on CPUs, and the layout in which features are cached.
        tokens = inputs[0].contiguous(memory_format=torch.channels_last)
        if self.training:
            self.batches_seen += 1
            mean = tokens.mean(dim=(0, 2, 3))[:, None, None]
            self.mean_token.lerp_(mean, 1 / self.batches_seen.clamp(max=_MEMORY))
        # Most of a token is what all tokens share. Dropping channels of that would be mere noise.
        feat = self.reduce(tokens - self.mean_token)
        for conv in self.context:
            feat = feat + conv(feat)
        return (self.fine(feat),)
