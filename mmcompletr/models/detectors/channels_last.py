"""A one-stage detector in the memory layout that convolutions are fastest in."""

from typing import Any

import torch
from mmdet.models.detectors import SingleStageDetector
from mmdet.registry import MODELS


@MODELS.register_module()
class ChannelsLastDetector(SingleStageDetector):
    """Its weights are those of a ``SingleStageDetector``. Activations follow their layout."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.to(memory_format=torch.channels_last)
