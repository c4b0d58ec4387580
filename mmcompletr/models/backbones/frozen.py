"""What the frozen networks share: how they are loaded, and the precision that they run in."""

import timeit
from functools import cache
from typing import Any

import torch

from ...annotations import InputError
from ...formats.pretrained import model_folder


def load_network(kind: str, pretrained: str, part: str, **options: Any) -> Any:
    """``kind`` is a class of transformers, and ``part`` the key under ``model`` in a config."""
    import transformers  # slow to import, and needless with a full cache

    transformers.logging.disable_progress_bar()
    try:
        return (
            getattr(transformers, kind).from_pretrained(model_folder(pretrained), **options).eval()
        )
    except (OSError, ValueError) as error:
        raise InputError(
            f'Cannot load the {part} {pretrained!r}. Without a connection to huggingface.co, '
            f'copy the model to a folder and name it as model.{part}.pretrained in a config. '
            f'The cause: {error}'
        ) from error


def precision_of(device: torch.device) -> torch.dtype:
    if device.type == 'cuda':
        return torch.float16
    return torch.bfloat16 if device.type == 'cpu' and bfloat16_is_faster() else torch.float32


def fastest_precision(device: torch.device) -> torch.autocast:
    precision = precision_of(device)
    if precision == torch.float32:
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, precision)


@cache
def bfloat16_is_faster() -> bool:
    """On this CPU. It is timed, as no one flag tells for every maker's processors."""

    def seconds(dtype: torch.dtype) -> float:
        matrix = torch.ones(384, 384, dtype=dtype)
        linear = torch.nn.functional.linear
        return min(timeit.repeat(lambda: linear(matrix, matrix), number=1, repeat=8))

    with torch.autocast('cpu', enabled=False):
        return seconds(torch.bfloat16) < 0.7 * seconds(torch.float32)
