"""Making a validation split."""

from ..annotations import Annotations
from ..annotations.splits import hold_out


def with_validation(labels: Annotations, share: float | None) -> Annotations:
    """Hold out ``share`` of the labelled images, with their duplicates, and say so in the notes."""
    if share is None:
        return labels
    from ..formats.duplicates import photo_ids  # SciPy is slow to import

    return hold_out(labels, share, photo_ids(labels.images))
