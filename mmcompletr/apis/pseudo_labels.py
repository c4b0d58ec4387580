"""Labelling a detector's training set again, with that detector."""

from pathlib import Path

import numpy as np
from mmengine.config import Config

from .. import formats
from ..annotations import Annotations, Boxes, Origin
from ..engine.access import training_set
from ..engine.runner import build_runner
from ..engine.search import detect_in
from ..formats.loading import StrPath
from ..labeling.merging import distinct, is_new
from ..runs.outputs import protect_inputs

PSEUDO_LABEL_THRESHOLD = 0.7


def pseudo_label(
    cfg: Config,
    checkpoint: StrPath,
    out: Path,
    *,
    threshold: float = PSEUDO_LABEL_THRESHOLD,
    device: str | None = None,
) -> Annotations:
    """Write a detector's training set as the COCO file ``out``, with its confident boxes added.

    They take the place of boxes that an earlier stage completed. Drawn boxes stay, and nothing is
    added to an image that is declared complete or was sampled with all its boxes.
    """
    runner = build_runner(cfg, device)
    dataset = training_set(runner)
    labels = dataset.labels
    protect_inputs([out], [*labels.input_files, Path(checkpoint)])
    runner.load_checkpoint(str(checkpoint))

    drawn = labels.boxes[labels.boxes.origin != Origin.COMPLETED]
    found = Boxes.concatenate([*detect_in(runner, dataset.all_tiles).values()]).bare
    found = distinct(found[found.score >= threshold])
    keep = is_new(found, drawn) & dataset.reviewed.allows(found)
    if (dataset.sampling or {}).get('protocol') == 'partial-images':
        keep &= ~np.isin(found.image, drawn[~drawn.crowd].image)
    labels = labels.replace(boxes=Boxes.concatenate([drawn, found[keep]]))
    if not runner.rank:
        formats.write(labels, out, 'coco')
    return labels
