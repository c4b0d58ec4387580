"""Finding, loading and saving configs."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ..annotations import InputError
from ..formats.files import write_atomically
from ..formats.loading import StrPath

if TYPE_CHECKING:
    from mmengine.config import Config

_PACKAGE = Path(__file__).resolve().parents[1]
# Inside the package once installed, and beside it in a checkout.
CONFIGS = _PACKAGE / 'configs' if (_PACKAGE / 'configs').is_dir() else _PACKAGE.parent / 'configs'
MAX_SEED = 2**31 - 1


def config_path(name: str) -> Path:
    """The file of an installed config, such as ``completr/default``, for a user's ``_base_``."""
    paths = {p.relative_to(CONFIGS).with_suffix('').as_posix(): p for p in CONFIGS.rglob('*.py')}
    wanted = name.removeprefix('configs/').removesuffix('.py')
    if wanted not in paths:
        listed = '\n  '.join(sorted(known for known in paths if not known.startswith('_')))
        raise InputError(f'There is no config {name!r}. Choose from:\n  {listed}')
    return paths[wanted]


def load_config(path: StrPath, options: dict | None = None) -> Config:
    """``options`` override settings, by their dotted keys."""
    from mmengine.config import Config

    try:
        cfg = Config.fromfile(str(path), import_custom_modules=False)
    except Exception as error:  # a config is a program, and can fail in any way
        raise InputError(f'{path}: {type(error).__name__}: {error}') from error
    cfg.merge_from_dict(options or {})
    _import_modules(cfg)
    return cfg


def parse_config(text: str, source: Path) -> Config:
    """A whole config, such as the one that the checkpoint ``source`` holds."""
    from mmengine.config import Config

    try:
        return Config.fromstring(_without_templates(text), '.py')
    except Exception as error:
        raise InputError(f'The config in {source}: {type(error).__name__}: {error}') from error


def check_seed(seed: int | None) -> None:
    if seed is not None and not 0 <= seed <= MAX_SEED:
        raise InputError(f'The seed must be from 0 to {MAX_SEED}, not {seed}.')


def training_set_type(cfg: Config) -> str | None:
    """None for a config that trains on nothing."""
    return (cfg.get('train_dataloader') or {}).get('dataset', {}).get('type')


def set_for_training(cfg: Config, seed: int | None, skipped: tuple[str, ...]) -> None:
    """Put in the seed, if there is one, and take out the loops that are ``skipped``."""
    if seed is not None:
        cfg.merge_from_dict({'randomness.seed': seed})
    for loop in skipped:
        for part in ('dataloader', 'evaluator', 'cfg'):
            cfg[f'{loop}_{part}'] = None


def without_layout(cfg: Config) -> Config:
    """A copy that prints at once. Laying a config out takes a second, for each checkpoint."""
    return type(cfg)(cfg.to_dict(), format_python_code=False)


def save_config(cfg: Config, path: Path, epilogue: str = '') -> None:
    """``epilogue`` is code to put after the settings."""
    write_atomically(path, (_without_templates(cfg.pretty_text) + epilogue).encode())


def _without_templates(text: str) -> str:
    """MMEngine fills in {{templates}} before it parses, even in a string that is a user's path."""
    return re.sub(r'\{(?=\{)', r'\\x7b', text)


def _import_modules(cfg: Config) -> None:
    from mmengine.utils import import_modules_from_strings

    # MMDetection prints a line for each optional package that it does not find.
    with contextlib.redirect_stdout(None):
        import_modules_from_strings(**cfg.get('custom_imports', dict(imports=[])))
