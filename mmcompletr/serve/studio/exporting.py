"""Writing the labels as they stand into the run's folder of exports."""

from dataclasses import replace

import numpy as np

from ...annotations import Annotations, InputError
from ...annotations.problems import counted
from ...annotations.splits import check_share
from ...apis.counts import counts_table
from ...apis.exporting import export
from ...apis.splitting import with_validation
from ...formats.files import write_atomically
from ...formats.registry import module_of
from ...labeling.review.review_file import Json
from .folder import StudioFolder
from .photos import measured


def export_labels(
    labels: Annotations,
    searched: int,
    folder: StudioFolder,
    format: str,
    val: float | None,
) -> Json:
    """A model has ``searched`` the first so many images. Returns what the page says of it."""
    check_share(val)
    suffix = module_of(format).SUFFIX
    if not len(labels.boxes):
        raise InputError('There is no box to export yet.')
    labels = with_validation(_without_untouched(labels.replace(notes=()), searched), val)
    labels = export(labels, path := folder.exports / f'labels-{format}{suffix}', format)
    write_atomically(counts := folder.exports / 'counts.csv', counts_table(labels))

    boxes, splits = labels.boxes, np.array([image.split or 'train' for image in labels.images])
    return dict(
        labels=str(path.resolve()),
        counts=str(counts.resolve()),
        notes=labels.notes,
        classes=labels.class_names,
        splits=[
            dict(
                name=split,
                photos=int(np.sum(splits == split)),
                boxes=np.bincount(
                    boxes.label[splits[boxes.image] == split], minlength=len(labels.categories)
                ).tolist(),
            )
            for split in ('train', 'val', 'test')
            if split in splits
        ],
    )


def _without_untouched(labels: Annotations, searched: int) -> Annotations:
    """A detector would learn from them that their objects are background."""
    keep = np.array([image.complete for image in labels.images])
    keep[:searched] = keep[labels.boxes.image] = True
    labels = labels.select_images(keep)
    images = (image if image.size else measured(image) for image in labels.images)
    labels = replace(labels, images=tuple(images))
    if keep.all():
        return labels
    return labels.noting(
        f'Left out {counted(np.count_nonzero(~keep), "photo")} with no box, which nobody has '
        'marked as complete.'
    )
