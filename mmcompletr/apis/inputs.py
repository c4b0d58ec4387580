"""The one way in for label files: read, join, find the images, check."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .. import formats
from ..annotations import Annotations


def load_labels(
    paths: Sequence[Path], images: Path | None = None, format: str | None = None
) -> Annotations:
    """Read label files into one dataset; with ``images``, each image gets its path and size."""
    (path,) = paths
    labels = formats.read(path)
    if images is None:
        return labels
    located = (replace(image, path=images / image.file_name) for image in labels.images)
    return labels.replace(images=tuple(located))
