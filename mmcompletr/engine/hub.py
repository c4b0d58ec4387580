"""Weights from the Hugging Face Hub, wherever a config takes a checkpoint."""

from huggingface_hub import hf_hub_download
from mmengine.runner import CheckpointLoader
from safetensors.torch import load_file
from torch import Tensor

from ..annotations import InputError

SCHEME = 'hf://'


@CheckpointLoader.register_scheme(SCHEME)
def load_from_hub(filename: str, map_location: object = None) -> dict[str, Tensor]:
    """``filename`` is like ``hf://timm/resnet50.a1_in1k/model.safetensors``."""
    owner, model, file = filename.removeprefix(SCHEME).split('/', 2)
    try:
        return load_file(hf_hub_download(f'{owner}/{model}', file))
    except OSError as error:
        raise InputError(
            f'Cannot load {filename}. Without a connection to huggingface.co, copy the folder '
            f'~/.cache/huggingface/hub from a machine that has run this. The cause: {error}'
        ) from error
