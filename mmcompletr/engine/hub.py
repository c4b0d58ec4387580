"""Weights from the Hugging Face Hub or this package, wherever a config takes a checkpoint."""

from pathlib import Path

from mmengine.runner import CheckpointLoader
from safetensors.torch import load_file
from torch import Tensor

from ..features.pretrained import hub_file

SCHEME, OWN_SCHEME = 'hf://', 'mmcompletr://'
SHIPPED = Path(__file__).parents[1] / 'models' / 'few_shot'


@CheckpointLoader.register_scheme(SCHEME)
def load_from_hub(filename: str, map_location: object = None) -> dict[str, Tensor]:
    """``filename`` is like ``hf://timm/resnet50.a1_in1k/model.safetensors``."""
    owner, model, file = filename.removeprefix(SCHEME).split('/', 2)
    return load_file(hub_file(f'{owner}/{model}', file))


@CheckpointLoader.register_scheme(OWN_SCHEME)
def load_shipped(filename: str, map_location: object = None) -> dict[str, Tensor]:
    """``filename`` is like ``mmcompletr://decoder.safetensors``, or has a whole path."""
    return load_file(SHIPPED / filename.removeprefix(OWN_SCHEME))
