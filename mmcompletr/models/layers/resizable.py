"""Buffers whose shape is the checkpoint's, and not the config's."""

from typing import Any

import torch
from torch import nn


class ResizableBuffers(nn.Module):
    """The named buffers are empty until they are fitted, or loaded from a checkpoint."""

    def __init__(self, *names: str) -> None:
        super().__init__()
        for name in names:
            self.register_buffer(name, torch.empty(0))

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        resize_buffers(self, state_dict, prefix)
        super()._load_from_state_dict(state_dict, prefix, *args)


def resize_buffers(module: nn.Module, state_dict: dict, prefix: str) -> None:
    for name, buffer in module.named_buffers(recurse=False):
        if (saved := state_dict.get(prefix + name)) is not None:
            setattr(module, name, buffer.new_empty(saved.shape))
