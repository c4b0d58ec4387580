"""Training, validation and test images."""

import hashlib
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from boltons.iterutils import bucketize

from .boxes import Origin
from .dataset import Annotations
from .errors import InputError
from .problems import counted

# Beside the squared error of each class's share of boxes: a class that validation lacks is as bad
# as one that is off by a half, and labels that a model added as one that is off by a tenth.
_COST_OF_ABSENCE, _COST_OF_RANK = 0.5**2, 0.1**2
# So many photos compete for each place, which keeps the time linear.
_POOL = 100


class _Photo(NamedTuple):
    """The images that are copies of one photo, how many are labelled, and their boxes by class."""

    rank: tuple[int, bytes]
    images: list[int]
    size: int
    boxes: Counter[int]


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
    labels = _with_copies_held_out(labels, photos)
    images, boxed = labels.images, set(labels.boxes.image.tolist())
    labelled = {i for i, image in enumerate(images) if image.complete or i in boxed}
    had = [i for i in labelled if images[i].split == 'val']
    wanted = max(round(share * len(labelled)), 1)
    if wanted <= len(had):
        note = f'Validation keeps its {counted(len(had), "image")}, which is enough.'
        return labels.noting(note, *_on_validation(labels))

    objects = labels.boxes[~labels.boxes.crowd]
    rows, held_out, order = objects.rows_by_image(), labels.held_out, _preference(labels)

    def as_photo(group: list[int]) -> _Photo:
        boxes = Counter(label for i in group for label in objects.label[rows[i]].tolist())
        rank = min((order[i] for i in group), default=(0, b''))
        return _Photo(rank, group, len(labelled.intersection(group)), boxes)

    groups = bucketize(range(len(images)), lambda i: photos[i]).values()
    free = sorted(as_photo(g) for g in groups if labelled.intersection(g) and not held_out[g].any())
    picked = _pick(free, as_photo(had), wanted)
    if not (chosen := {i for photo in picked for i in photo.images}):
        return labels.noting(
            'No image was held out for validation, as training needs each labelled photo in order '
            'to see every class.'
        )
    split = tuple(
        replace(image, split='val' if i in chosen else image.split or 'train')
        for i, image in enumerate(images)
    )
    labels = labels.replace(images=split)
    note = f'Held out {counted(len(chosen), "image")} for validation.'
    return labels.noting(note, *_on_validation(labels))


def leaked(labels: Annotations, photos: Sequence[Hashable]) -> dict[int, int]:
    """For each training image that is a copy of a validation or test image, that image."""
    held_out = {photos[i]: i for i in np.flatnonzero(labels.held_out).tolist()}
    training = np.flatnonzero(~labels.held_out).tolist()
    return {i: held_out[photos[i]] for i in training if photos[i] in held_out}


def _with_copies_held_out(labels: Annotations, photos: Sequence[Hashable]) -> Annotations:
    if not (copies := leaked(labels, photos)):
        return labels
    images = list(labels.images)
    for copy, original in copies.items():
        images[copy] = replace(images[copy], split=images[original].split)
    return labels.replace(images=tuple(images)).noting(
        f'Moved {counted(len(copies), "image")} out of training, such as '
        f'{images[copy].file_name}, which is a copy of {images[original].file_name} in '
        f'{images[original].split}.'
    )


def _pick(free: list[_Photo], had: _Photo, wanted: int) -> list[_Photo]:
    """One photo at a time, the one that leaves each class closest to its share of boxes."""
    photos_with = Counter(label for photo in free for label in photo.boxes)
    totals, in_val, size = had.boxes.copy(), had.boxes.copy(), had.size
    for photo in free:
        totals.update(photo.boxes)
    all_images = size + sum(photo.size for photo in free)

    def can_go(photo: _Photo) -> bool:
        return len(free) > 1 and all(photos_with[label] > 1 for label in photo.boxes)

    def cost(photo: _Photo) -> tuple[bool, float]:
        share, change = (size + photo.size) / all_images, _COST_OF_RANK * photo.rank[0]
        for label, count in photo.boxes.items():
            before, after = in_val[label] / totals[label], (in_val[label] + count) / totals[label]
            change += (after - share) ** 2 - (before - share) ** 2 - _COST_OF_ABSENCE * (not before)
        return photo.rank[0] > 0, change  # only complete images can be validated on in full

    picked = []
    while fitting := list(
        islice((p for p in free if size + p.size <= wanted and can_go(p)), _POOL)
    ):
        picked.append(best := min(fitting, key=cost))
        free.remove(best)
        photos_with.subtract(best.boxes.keys())
        in_val.update(best.boxes)
        size += best.size
    return picked or sorted(filter(can_go, free), key=lambda photo: photo.size)[:1]


def _on_validation(labels: Annotations) -> Iterator[str]:
    """What scores on the validation images cannot tell."""
    objects = labels.boxes[~labels.boxes.crowd]
    is_val = np.array([image.split == 'val' for image in labels.images])
    unchecked = is_val & [not image.complete for image in labels.images]
    if unchecked.any():
        added = np.count_nonzero(unchecked[objects.image] & (objects.origin == Origin.COMPLETED))
        yield (
            f'Validation has {counted(unchecked.sum(), "image")} of {is_val.sum():,} that nobody '
            'has marked as complete'
            + (f', with {counted(added, "unchecked box")} from a model' if added else '')
            + '. Scores there are only as right as those labels.'
        )
    absent = np.setdiff1d(objects.label, objects.label[is_val[objects.image]])
    if names := [labels.class_names[i] for i in absent]:
        yield f'Validation has no box of {", ".join(names)}, so it says nothing about those.'


def _preference(labels: Annotations) -> list[tuple[int, bytes]]:
    """Sort keys for the images: first those that people completed, then those they alone drew on.

    The rest of the order comes from the names, so that it is the same on every run.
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
