"""Making a simulated crowd's label file from clean labels."""

from collections.abc import Sequence
from pathlib import Path

from typing_extensions import Unpack

from ..annotations import Annotations
from ..formats.loading import StrPath, load_labels
from ..formats.reading import Choices
from ..fusion.simulation import SETTINGS, Team, simulate_crowd
from .exporting import export


def simulate(
    labels: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    teams: Sequence[Team] = SETTINGS['full'],
    share: float = 1.0,
    seed: int = 0,
    images: StrPath | None = None,
    format: str | None = None,
    **choices: Unpack[Choices],
) -> Annotations:
    """Write what ``teams`` would draw to the COCO file ``out``, and return it.

    Args:
        share: Of the objects on an image, how many each annotator is asked for.
        images: The folder of images, for their sizes.
        format: The format of ``labels``, instead of the one that it is recognised as.
    """
    clean = load_labels(labels, images, format, **choices)
    return export(simulate_crowd(clean, teams, share, seed).labels, Path(out))
