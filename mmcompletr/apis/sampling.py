"""Making partial labels from full ones."""

from collections.abc import Sequence
from pathlib import Path

from ..annotations import Annotations, sampling
from ..formats.loading import StrPath, load_labels
from .exporting import export


def sample(
    labels: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    share: float,
    protocol: sampling.Protocol = 'partial-annotations',
    seed: int = 0,
    images: StrPath | None = None,
    format: str | None = None,
) -> Annotations:
    """Write a random ``share`` of the boxes, or of the images' boxes, to the COCO file ``out``."""
    full = load_labels(labels, images, format)
    return export(sampling.sample(full, share, protocol, seed), Path(out))
