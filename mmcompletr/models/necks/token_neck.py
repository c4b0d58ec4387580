"""From a vision transformer's tokens to a feature map."""

import torch
from mmcv.cnn import ConvModule
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn


@MODELS.register_module()
class TokenNeck(BaseModule):
    """Makes one map of twice the tokens' resolution, so that touching objects get cells apart.

    It is local throughout, so it treats a training crop and a whole tile alike.

    Args:
        num_convs: Each widens what a cell sees by a token on every side.
        dropout: The share of the tokens' channels dropped in training, against memorising.
    """

    def __init__(
        self, in_channels: int, out_channels: int, num_convs: int = 2, dropout: float = 0.4
    ) -> None:
        super().__init__()
        self.in_channels = in_channels
        norm = dict(type='BN')
        self.reduce = nn.Sequential(
            nn.Dropout2d(dropout), ConvModule(in_channels, out_channels, 1, norm_cfg=norm)
        )
        self.context = nn.ModuleList(
            ConvModule(out_channels, out_channels, 3, padding=1, norm_cfg=norm)
            for _ in range(num_convs)
        )
        self.fine = nn.Sequential(
            nn.Upsample(scale_factor=2, mode='bilinear'),
            ConvModule(out_channels, out_channels, 1, norm_cfg=norm),
        )

    def forward(self, inputs: tuple[Tensor]) -> tuple[Tensor]:
        # A fifth faster on CPUs, and the layout in which features are cached.
        feat = self.reduce(inputs[0].contiguous(memory_format=torch.channels_last))
        for conv in self.context:
            feat = feat + conv(feat)
        return (self.fine(feat),)
