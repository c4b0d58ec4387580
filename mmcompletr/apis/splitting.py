"""Making a validation split, and keeping validation and test images honest."""

from collections.abc import Iterator

import numpy as np

from ..annotations import Annotations, Boxes
from ..annotations.joining import join_subsets
from ..annotations.problems import counted
from ..annotations.splits import hold_out, leaked


def with_validation(labels: Annotations, share: float | None) -> Annotations:
    """Hold out ``share`` of the labelled images, with their duplicates, and say so in the notes.

    Without a share, the splits stay as they are, and a note tells of copies across them.
    """
    if share is None and (labels.held_out.all() or not labels.held_out.any()):
        return labels
    from ..formats.duplicates import photo_ids  # SciPy is slow to import

    photos = photo_ids(labels.images)
    if share is not None:
        return hold_out(labels, share, photos)
    if not (copies := leaked(labels, photos)):
        return labels
    copy, original = (labels.images[i] for i in min(copies.items()))
    return labels.noting(
        f'Training has {counted(len(copies), "image")} that validation or test has too, which '
        f'flatters scores: {copy.file_name} is a copy of {original.file_name}. --val moves them.'
    )


def with_held_out(trained_on: Annotations, held_out: Annotations) -> Annotations:
    """Put back the images that were left out of a run. The others keep their positions."""
    if not held_out.images:
        return trained_on
    joined = join_subsets({'train': trained_on, 'held out': held_out.replace(notes=(), sources=())})
    if not (count := int(held_out.held_out.sum())):
        return joined
    return joined.noting(
        f'Left {counted(count, "image")} of validation and test out of training '
        'and completion. --no-only-train completes them too.'
    )


def added_to_held_out(labels: Annotations, added: Boxes) -> Iterator[str]:
    """A note, if some of the ``added`` boxes lie on validation or test images."""
    if len(images := added.image[labels.held_out[added.image]]):
        yield (
            f'Added {counted(len(images), "box")} to {counted(len(np.unique(images)), "image")} of '
            'validation or test, so scores there also measure agreement with this model. Review '
            'those images before you trust such scores.'
        )
