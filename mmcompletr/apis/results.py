"""Writing a completion into a run folder."""

from dataclasses import replace

import numpy as np

from ..annotations import Annotations, InputError
from ..completion.result import Completion
from ..completion.review import Reviewed
from ..formats.files import csv_bytes, write_atomically
from ..formats.table import as_text
from ..fusion import Consensus
from ..report import write_report
from .fusion import write_annotators
from .outputs import write_result
from .run_folder import RunFolder


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f'The threshold is a score from 0 to 1, not {threshold}.')


def write_completion(
    completion: Completion,
    folder: RunFolder,
    to: str | None,
    consensus: Consensus | None = None,
    reviewed: Reviewed | None = None,
) -> Completion:
    """Returns the completion, with notes on what the formats could not hold."""
    notes = write_result(completion.completed, folder.root, 'completed', to)
    notes += write_result(completion.candidates, folder.root, 'candidates')
    write_atomically(folder.counts, _counts_table(completion.completed))
    if consensus:
        write_annotators(consensus, folder.annotators)
    else:
        folder.annotators.unlink(missing_ok=True)
    completion = replace(completion, given=completion.given.noting(*notes))
    write_report(folder.root, completion=completion, consensus=consensus, reviewed=reviewed)
    return completion


def _counts_table(labels: Annotations) -> bytes:
    objects = labels.boxes[~labels.boxes.crowd]
    counts = np.zeros((len(labels.images), len(labels.categories)), int)
    np.add.at(counts, (objects.image, objects.label), 1)
    rows = (
        [as_text(image.file_name), *row]
        for image, row in zip(labels.images, counts.tolist(), strict=True)
    )
    # This table is for spreadsheets, and Excel knows UTF-8 only by its byte order mark.
    return csv_bytes([['image', *map(as_text, labels.class_names)], *rows], 'utf-8-sig')
