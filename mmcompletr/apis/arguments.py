"""A call as the command line would spell it."""

from collections.abc import Sequence
from pathlib import Path

from ..formats.loading import StrPath, label_paths


def as_arguments(labels: StrPath | Sequence[StrPath], **options: object) -> tuple[str, ...]:
    """Paths become absolute, so that they hold from any folder."""
    words = [str(path.absolute()) for path in label_paths(labels)]
    for name, value in options.items():
        flag = f'--{name.replace("_", "-")}'
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words += [flag, str(value.absolute() if isinstance(value, Path) else value)]
    return tuple(words)
