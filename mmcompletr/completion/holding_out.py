"""Choosing what to hide from training, so that a model can be judged on it."""

import numpy as np

from ..annotations import Boxes
from .calibration import MIN_EVIDENCE
from .evidence import Evidence
from .merging import is_new
from .yardstick import images_to_spare

_KEPT_OF_EACH_CLASS = 2


def hold_out(
    drawn: Boxes, unreviewed: Boxes, evidence: Evidence, share: float, rng: np.random.Generator
) -> tuple[Boxes, tuple[int, ...]]:
    """This share of each class's boxes, and some of the images that are declared complete."""
    complete = [index for index, image in enumerate(evidence.labels.images) if image.complete]
    spared = images_to_spare(rng.permutation(complete).tolist(), drawn)
    # A box hidden on a complete image would be taught as certain background. And what a reviewer
    # accepted is no sample of the objects: it is what the model doubted.
    drawn = drawn[~evidence.complete_classes[drawn.image, drawn.label] & ~is_new(drawn, unreviewed)]
    drawn = drawn[rng.permutation(len(drawn))]
    counts, ranks = np.bincount(drawn.label)[drawn.label], np.zeros(len(drawn))
    for label in np.unique(drawn.label):
        ranks[drawn.label == label] = np.arange(np.sum(drawn.label == label)) + 1
    hidden = ranks <= share * counts
    if hidden.sum() < share * len(drawn) / 2:  # most classes are too small to give their share
        hidden = (ranks <= np.ceil(share * counts)) & (counts - ranks >= _KEPT_OF_EACH_CLASS)
    return drawn[hidden & (hidden.sum() >= MIN_EVIDENCE)], spared
