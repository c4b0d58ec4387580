"""Weights from the Hugging Face Hub, wherever a config takes a checkpoint."""

from mmengine.runner import CheckpointLoader
from safetensors.torch import load_file
from torch import Tensor

from ..features.pretrained import hub_file

SCHEME = 'hf://'


@CheckpointLoader.register_scheme(SCHEME)
def load_from_hub(filename: str, map_location: object = None) -> dict[str, Tensor]:
    """``filename`` is like ``hf://timm/resnet50.a1_in1k/model.safetensors``."""
    owner, model, file = filename.removeprefix(SCHEME).split('/', 2)
    return load_file(hub_file(f'{owner}/{model}', file))
