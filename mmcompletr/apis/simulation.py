"""Making a simulated crowd's label file from clean labels."""

from collections.abc import Sequence
from pathlib import Path

from .. import formats
from ..annotations import Annotations
from ..formats.loading import StrPath, load_labels
from ..fusion.simulation import SETTINGS, Team, simulate_crowd
from .outputs import protect_inputs


def simulate(
    labels: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    teams: Sequence[Team] = SETTINGS['full'],
    share: float = 1.0,
    seed: int = 0,
    images: StrPath | None = None,
    format: str | None = None,
) -> Annotations:
    """Write what ``teams`` would draw to the COCO file ``out``, and return it.

    Args:
        share: Of the objects on an image, how many each annotator is asked for.
        images: The folder of images, for their sizes.
        format: The format of ``labels``, instead of the one that it is recognised as.
    """
    clean = load_labels(labels, images, format)
    protect_inputs([Path(out)], clean.input_files)
    crowd = simulate_crowd(clean, teams, share, seed).labels
    return crowd.noting(*formats.write(crowd, Path(out), 'coco'))
