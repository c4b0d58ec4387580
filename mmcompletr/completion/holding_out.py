"""Choosing what to hide from training, so that a model can be judged on it."""

import numpy as np

from ..annotations import Boxes
from .calibration import MIN_EVIDENCE
from .evidence import Evidence
from .merging import is_new
from .yardstick import images_to_spare


def hold_out(
    drawn: Boxes, unreviewed: Boxes, evidence: Evidence, share: float, rng: np.random.Generator
) -> tuple[Boxes, tuple[int, ...]]:
    """This share of each class's boxes, and some of the images that are declared complete."""
    complete = [index for index, image in enumerate(evidence.labels.images) if image.complete]
    spared = images_to_spare(rng.permutation(complete).tolist(), drawn)
    # A box hidden on a complete image would be taught as certain background. And what a reviewer
    # accepted is no sample of the objects: it is what the model doubted.
    drawn = drawn[~evidence.complete_classes[drawn.image, drawn.label] & ~is_new(drawn, unreviewed)]
    hidden = np.zeros(len(drawn), bool)
    for label in np.unique(drawn.label):
        rows = np.flatnonzero(drawn.label == label)
        hidden[rng.choice(rows, int(share * len(rows)), replace=False)] = True
    return drawn[hidden & (hidden.sum() >= MIN_EVIDENCE)], spared
