"""Training one part of the default model under MMEngine's runner."""

from pathlib import Path
from typing import Any

import safetensors.torch
from mmdet.registry import HOOKS, MODELS
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.model import BaseModel
from mmengine.registry import FUNCTIONS
from mmengine.runner import Runner
from torch import Tensor

from ...formats.files import write_atomically
from ..access import bare_model


@MODELS.register_module()
class Pretrainer(BaseModel):
    """Hands each batch to the ``loss`` of a ``part``."""

    def __init__(self, part: dict) -> None:
        super().__init__()
        self.part = MODELS.build(part)

    def forward(self, mode: str = 'loss', **batch: Any) -> dict[str, Tensor]:
        return self.part.loss(**batch)


@HOOKS.register_module()
class SavePartHook(Hook):
    """Writes the trained part into the work directory, as the package ships it."""

    def __init__(self, filename: str) -> None:
        self.filename = filename

    @master_only
    def after_train(self, runner: Runner) -> None:
        tensors = {k: v.cpu().contiguous() for k, v in bare_model(runner).part.state_dict().items()}
        write_atomically(Path(runner.work_dir, self.filename), safetensors.torch.save(tensors))


@FUNCTIONS.register_module()
def listing_collate(items: list[dict]) -> dict[str, list]:
    """MMEngine's own would take each item's tuples apart."""
    return {key: [item[key] for item in items] for key in items[0]}
