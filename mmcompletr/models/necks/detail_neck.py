"""Joining what a vision transformer knows with where the pixels say that edges are."""

import torch
from mmcv.cnn import ConvModule
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn


@MODELS.register_module()
class DetailNeck(BaseModule):
    """Maps an image and its tokens to one feature map of twice the tokens' resolution.

    It is local throughout, so it treats a training crop and a whole tile alike.

    Args:
        cell: A token's side in pixels.
        dropout: The share of the tokens' channels dropped in training, against memorising.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        cell: int = 14,
        dropout: float = 0.2,
        dilations=(1, 2, 1),
        fine=3,
        pix=1.0,
    ) -> None:
        super().__init__()
        norm = dict(type='BN')
        self.tokens = nn.Sequential(
            nn.Dropout2d(dropout),
            ConvModule(in_channels, out_channels, 1, norm_cfg=norm),
        )
        self.pix = pix
        self.context = nn.ModuleList(
            ConvModule(out_channels, out_channels, 3, padding=d, dilation=d, norm_cfg=norm)
            for d in dilations
        )
        self.pixels = nn.Sequential(
            ConvModule(3, out_channels // 2, cell // 2, stride=cell // 2, norm_cfg=norm),
            ConvModule(out_channels // 2, out_channels, 1, norm_cfg=norm, act_cfg=None),
        )
        self.fuse = ConvModule(out_channels, out_channels, fine, padding=fine // 2, norm_cfg=norm)

    def forward(self, inputs: tuple[Tensor, Tensor]) -> tuple[Tensor]:
        # A fifth faster on CPUs, and the layout in which features are cached.
        images, tokens = (each.contiguous(memory_format=torch.channels_last) for each in inputs)
        coarse = self.tokens(tokens)
        for conv in self.context:
            coarse = coarse + conv(coarse)
        fine = nn.functional.interpolate(coarse, scale_factor=2, mode='bilinear')
        return (self.fuse(fine + self.pixels(images) if self.pix else fine),)
