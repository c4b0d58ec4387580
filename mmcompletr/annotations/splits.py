"""Training, validation and test images."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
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

    Each class keeps a training image, even if validation then gets less than its share.

    Args:
        photos: For each image, a value that it shares with its duplicates. These move together.
    """
    check_share(share)
    images, boxed = labels.images, set(labels.boxes.image.tolist())
    labelled = {i for i, image in enumerate(images) if image.complete or i in boxed}
    had = sum(images[i].split == 'val' for i in labelled)
    wanted = max(round(share * len(labelled)), 1) - had
    if wanted <= 0:
        return labels.noting(f'Validation keeps its {counted(had, "image")}, which is enough.')

    held_out, order = labels.held_out, _preference(labels)
    groups = bucketize(range(len(images)), lambda i: photos[i]).values()
    free = [g for g in groups if labelled.intersection(g) and not held_out[g].any()]
    free.sort(key=lambda group: min(order[i] for i in group))
    sizes = [len(labelled.intersection(group)) for group in free]
    picked = _pick(sizes, _classes_in(free, labels), wanted) if len(free) > 1 else []
    if not picked:
        return labels.noting(
            'No image was held out for validation, as training needs each labelled photo in order '
            'to see every class.'
        )
    chosen = {i for position in picked for i in free[position]}

    split = tuple(
        replace(image, split='val' if i in chosen else image.split or 'train')
        for i, image in enumerate(images)
    )
    vouched = sum(images[i].complete for i in chosen)
    labels = labels.replace(images=split).noting(
        f'Held out {counted(len(chosen), "image")} for validation, '
        f'of which people have marked {vouched:,} as complete.'
    )
    return labels.noting(*_on_classes_without_validation(labels))


def _classes_in(groups: Sequence[Sequence[int]], labels: Annotations) -> list[set[int]]:
    objects = labels.boxes[~labels.boxes.crowd]
    rows = objects.rows_by_image()
    return [{label for i in group for label in objects.label[rows[i]].tolist()} for group in groups]


def _pick(sizes: Sequence[int], classes: Sequence[set[int]], wanted: int) -> list[int]:
    """The first photos that fit into ``wanted`` images or, if none fits, the smallest."""
    left = Counter(label for present in classes for label in present)

    def can_go(photo: int) -> bool:
        return all(left[label] > 1 for label in classes[photo])

    picked: list[int] = []
    for photo, size in enumerate(sizes):
        if size <= wanted and can_go(photo) and len(picked) < len(sizes) - 1:
            picked.append(photo)
            left.subtract(classes[photo])
            wanted -= size
    return picked or sorted(filter(can_go, range(len(sizes))), key=sizes.__getitem__)[:1]


def _on_classes_without_validation(labels: Annotations) -> Iterator[str]:
    objects = labels.boxes[~labels.boxes.crowd]
    in_val = np.array([image.split == 'val' for image in labels.images])[objects.image]
    if names := [labels.class_names[i] for i in np.setdiff1d(objects.label, objects.label[in_val])]:
        yield f'Validation has no box of {", ".join(names)}, so it says nothing about those.'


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
