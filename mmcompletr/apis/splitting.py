"""Making a validation split, and keeping validation and test images honest."""

from collections.abc import Iterator

import numpy as np

from ..annotations import Annotations, Boxes
from ..annotations.joining import join_subsets
from ..annotations.problems import counted
from ..annotations.splits import hold_out


def with_validation(labels: Annotations, share: float | None) -> Annotations:
    """Hold out ``share`` of the labelled images, with their duplicates, and say so in the notes."""
    if share is None:
        return labels
    from ..formats.duplicates import photo_ids  # SciPy is slow to import

    return hold_out(labels, share, photo_ids(labels.images))


def with_held_out(trained_on: Annotations, held_out: Annotations) -> Annotations:
    """Put back the images that were left out of a run. The others keep their positions."""
    if not held_out.images:
        return trained_on
    joined = join_subsets({'train': trained_on, 'held out': held_out.replace(notes=(), sources=())})
    return joined.noting(
        f'Left {counted(len(held_out.images), "image")} of validation and test out of training '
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
