"""Making partial labels from full ones."""

from collections.abc import Sequence
from pathlib import Path

from typing_extensions import Unpack

from ..annotations import Annotations, sampling
from ..formats.loading import StrPath, load_labels
from ..formats.reading import Choices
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
    **choices: Unpack[Choices],
) -> Annotations:
    """Write a random ``share`` of the boxes, or of the images' boxes, to the COCO file ``out``."""
    full = load_labels(labels, images, format, **choices)
    return export(sampling.sample(full, share, protocol, seed), Path(out))
