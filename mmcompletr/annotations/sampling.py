"""The two ways to spend a labelling budget that the CompleTR paper compares (section 4.2)."""

from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from .dataset import Annotations
from .errors import InputError

Protocol = Literal['partial-annotations', 'partial-images']
PROTOCOLS = get_args(Protocol)


def sample(
    labels: Annotations,
    share: float,
    protocol: Protocol = 'partial-annotations',
    seed: int = 0,
    *,
    only_train: bool = False,
) -> Annotations:
    """Keep each box, or each image's boxes together, with probability ``share``.

    Every image stays listed, and so does every crowd box, which marks a region and not an object.
    Under one seed, a smaller share is a subset of a larger one.

    Args:
        only_train: Leave out the validation and test images first.
    """
    if not 0 < share <= 1:
        raise InputError(f'The share must be above 0 and at most 1 (0.05 is 5%), not {share}.')
    if protocol not in PROTOCOLS:
        raise InputError(f'Unknown protocol {protocol!r}: choose from {", ".join(PROTOCOLS)}.')
    if seed < 0:
        raise InputError(f'The seed must not be negative, as {seed} is.')
    if only_train:
        labels = labels.select_images(~labels.held_out)
    rng = np.random.default_rng(seed)
    boxes = labels.boxes
    if protocol == 'partial-annotations':
        draws = rng.random(len(boxes))
    else:
        draws = rng.random(len(labels.images))[boxes.image]
    keep = (draws < share) | boxes.crowd
    thinned = set(boxes.image[~keep].tolist())
    images = tuple(
        replace(image, complete=False) if index in thinned else image
        for index, image in enumerate(labels.images)
    )
    return labels.replace(images=images, boxes=boxes[keep])
