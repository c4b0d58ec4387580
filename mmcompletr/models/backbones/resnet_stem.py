"""The first layers of a ResNet, which see edges and textures."""

from typing import ClassVar

from mmdet.models.backbones.resnet import BasicBlock, ResNet
from mmdet.registry import MODELS


@MODELS.register_module()
class ResNetStem(ResNet):
    """ResNet-18 up to its first block, frozen: 64 channels at a stride of 4."""

    arch_settings: ClassVar = {18: (BasicBlock, (1,))}

    def __init__(self, init_cfg: dict | None = None) -> None:
        super().__init__(
            depth=18,
            num_stages=1,
            strides=(1,),
            dilations=(1,),
            out_indices=(0,),
            frozen_stages=1,
            init_cfg=init_cfg,
        )
