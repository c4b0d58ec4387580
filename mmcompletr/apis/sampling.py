"""Making partial labels from full ones."""

from collections.abc import Sequence
from pathlib import Path

from .. import formats
from ..annotations import Annotations, sampling
from ..formats.loading import StrPath, load_labels
from .outputs import protect_inputs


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
    protect_inputs([Path(out)], full.input_files)
    partial = sampling.sample(full, share, protocol, seed)
    return partial.noting(*formats.write(partial, Path(out), 'coco'))
