"""Converting labels from one format to another."""

from collections.abc import Sequence
from pathlib import Path

from .. import formats
from ..annotations import Annotations
from ..formats.loading import StrPath, load_labels
from .outputs import protect_inputs


def convert(
    labels: StrPath | Sequence[StrPath],
    to: str,
    out: StrPath,
    images: StrPath | None = None,
    format: str | None = None,
) -> Annotations:
    """Write label files as one file, or for YOLO and VOC one folder, of the format ``to``.

    Returns:
        The labels, whose ``notes`` also say what the format cannot hold.
    """
    loaded = load_labels(labels, images, format)
    protect_inputs([Path(out)], loaded.input_files)
    return loaded.noting(*formats.write(loaded, Path(out), to))
