"""Converting labels from one format to another."""

from collections.abc import Sequence
from pathlib import Path

from typing_extensions import Unpack

from ..annotations import Annotations
from ..annotations.splits import check_share
from ..formats.loading import StrPath, load_labels
from ..formats.reading import Choices
from .exporting import export
from .splitting import with_validation


def convert(
    labels: StrPath | Sequence[StrPath],
    to: str,
    out: StrPath,
    images: StrPath | None = None,
    format: str | None = None,
    *,
    val: float | None = None,
    **choices: Unpack[Choices],
) -> Annotations:
    """Write label files as one file, or for YOLO and VOC one folder, of the format ``to``.

    Args:
        val: The share of the labelled images to hold out for validation.

    Returns:
        The labels, whose ``notes`` also say what the format cannot hold.
    """
    check_share(val)
    loaded = with_validation(load_labels(labels, images, format, **choices), val)
    return export(loaded, Path(out), to)
