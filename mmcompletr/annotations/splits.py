"""Training, validation and test images."""

import hashlib
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from boltons.iterutils import bucketize

from .boxes import Origin
from .dataset import Annotations
from .errors import InputError
from .problems import counted


def check_share(share: float | None) -> None:
    if share is not None and not 0 < share < 1:
        raise InputError(f'--val is a share above 0 and below 1 (0.2 is 20%), not {share}.')


def hold_out(labels: Annotations, share: float, photos: Sequence[Hashable]) -> Annotations:
    """Move training images to validation, until that has ``share`` of the labelled images.

    Args:
        photos: For each image, a value that it shares with its duplicates. These move together.
    """
    check_share(share)
    images, boxed = labels.images, set(labels.boxes.image.tolist())
    labelled = {i for i, image in enumerate(images) if image.complete or i in boxed}
    had = sum(images[i].split == 'val' for i in labelled)
    wanted = max(round(share * len(labelled)), 1) - had
    if wanted <= 0:
        return labels.noting(f'--val changes nothing: validation has {counted(had, "image")}.')

    held_out, order = labels.held_out, _preference(labels)
    groups = bucketize(range(len(images)), lambda i: photos[i]).values()
    free = [g for g in groups if labelled.intersection(g) and not held_out[g].any()]
    free.sort(key=lambda group: min(order[i] for i in group))
    if len(free) < 2:
        raise InputError('--val needs at least two different labelled photos to choose from.')
    chosen: set[int] = set()
    for group in free[:-1]:  # one is left to train on
        if (size := len(labelled.intersection(group))) <= wanted:
            chosen.update(group)
            wanted -= size
    chosen = chosen or set(min(free, key=len))

    split = tuple(
        replace(image, split='val' if i in chosen else image.split or 'train')
        for i, image in enumerate(images)
    )
    vouched = sum(images[i].complete for i in chosen)
    return labels.replace(images=split).noting(
        f'Held out {counted(len(chosen), "image")} for validation, '
        f'of which people have marked {vouched:,} as complete.'
    )


def _preference(labels: Annotations) -> list[tuple[int, bytes]]:
    """Sort keys for the images: first those that people completed, then those they alone drew on.

    The rest of the order comes from the names, so that it survives when images are added.
    """
    boxes = labels.boxes
    boxed = np.bincount(boxes.image, minlength=len(labels.images)) > 0
    by_people = boxed.copy()
    by_people[boxes.image[boxes.origin == Origin.COMPLETED]] = False
    return [
        (
            0 if image.complete and boxed[i] else 1 if by_people[i] else 2,
            hashlib.sha256(ascii(image.file_name).encode()).digest(),
        )
        for i, image in enumerate(labels.images)
    ]
