"""Finding pretrained models: in a local folder, or on the Hugging Face Hub at a pinned commit."""

from pathlib import Path
from typing import NamedTuple

from ..annotations import InputError


class Pin(NamedTuple):
    """A model's revision, and those of its files that are needed."""

    revision: str
    files: tuple[str, ...] = ('config.json', 'model.safetensors')


SAM = 'facebook/sam2.1-hiera-tiny'
PINS = {
    'facebook/dinov2-small': Pin('ed25f3a31f01632728cabb09d1542f84ab7b0056'),
    SAM: Pin('de431c4043854a71d8101e17995dfe596bf101a5'),
    'google/owlvit-base-patch32': Pin(
        'cbc355fb364588351c5d51c7f74465e8e7ec6f72',
        (
            *('config.json', 'model.safetensors', 'preprocessor_config.json'),
            *('merges.txt', 'special_tokens_map.json', 'tokenizer_config.json', 'vocab.json'),
        ),
    ),
    'timm/resnet18.a1_in1k': Pin(
        '491b427b45c94c7fb0e78b5474cc919aff584bbf', ('model.safetensors',)
    ),
    'timm/resnet50.a1_in1k': Pin(
        '767268603ca0cb0bfe326fa87277f19c419566ef', ('model.safetensors',)
    ),
}
# Any other model stays as it was when it first came into the cache.
_UNPINNED = Pin('main')


def model_folder(name: str) -> Path:
    """The folder of a model, which ``name`` either is or names on the Hub."""
    if Path(name).is_dir():
        return Path(name)
    first, *_ = [hub_file(name, file) for file in PINS.get(name, _UNPINNED).files]
    return first.parent


def model_identity(name: str) -> str:
    """Text that changes when the model's weights do. Nothing is read or downloaded for it."""
    if Path(name).is_dir():
        files = sorted((path.name, path.stat()) for path in Path(name).iterdir() if path.is_file())
        return repr([Path(name).resolve(), *((n, s.st_size, s.st_mtime_ns) for n, s in files)])
    return f'{name}@{PINS.get(name, _UNPINNED).revision}'


def hub_file(name: str, file: str) -> Path:
    """One file of a model on the Hub. The network is used only if the cache lacks it."""
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    revision = PINS.get(name, _UNPINNED).revision
    try:
        cached = try_to_load_from_cache(name, file, revision=revision)
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(name, file, revision=revision)
        )
    except Exception as error:  # the HTTP client's errors share no base, and vary by its version
        raise InputError(
            f'Cannot load {name!r}: it is no folder, and its {file} is not in '
            f'{constants.HF_HUB_CACHE} and could not be downloaded. Without a connection to '
            'huggingface.co, run `python -m mmcompletr.cli.download` on another machine, and copy '
            f'that folder from there. The cause: {type(error).__name__}: {error}'
        ) from error
