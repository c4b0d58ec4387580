"""Choosing what to hide from training, so that a model can be judged on it."""

from collections.abc import Iterable

import numpy as np

from ..annotations import Boxes
from .calibration import MIN_EVIDENCE
from .evidence import Evidence
from .merging import is_new

_KEPT_OF_EACH_CLASS = 2


def hold_out(
    drawn: Boxes, unreviewed: Boxes, evidence: Evidence, share: float, rng: np.random.Generator
) -> tuple[Boxes, tuple[int, ...]]:
    """This share of each class's boxes, and some of the images that are declared complete."""
    complete = [index for index, image in enumerate(evidence.labels.images) if image.complete]
    hidden_images = images_to_hide(rng.permutation(complete).tolist(), drawn)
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
    return drawn[hidden & (hidden.sum() >= MIN_EVIDENCE)], hidden_images


def images_to_hide(complete: Iterable[int], drawn: Boxes) -> tuple[int, ...]:
    """Half of the complete images, rounded up, as far as half of each class is left to train on."""
    complete = list(complete)
    budget = np.bincount(drawn.label) / 2
    hidden: list[int] = []
    for image in complete:
        cost = np.bincount(drawn.label[drawn.image == image], minlength=len(budget))
        if (cost <= budget).all() and len(hidden) < len(complete) / 2:
            hidden.append(image)
            budget -= cost
    return tuple(sorted(hidden))
