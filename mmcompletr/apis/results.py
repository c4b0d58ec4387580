"""Writing a completion into a run folder."""

from dataclasses import replace

import numpy as np

from ..annotations import Annotations
from ..completion.result import Completion
from ..completion.review import Reviewed
from ..formats.files import csv_bytes, write_atomically
from ..formats.table import as_text
from ..fusion import Consensus
from ..report import write_report
from .exports import draft_labels
from .fusion import write_annotators
from .outputs import write_result
from .publishing import lend_to_draft, publish
from .run_folder import RunFolder


def write_completion(
    completion: Completion,
    folder: RunFolder,
    to: str | None,
    consensus: Consensus | None = None,
    reviewed: Reviewed | None = None,
    fingerprint: str | None = None,
) -> Completion:
    """Add the labels and the report to the draft of a folder that we are ``writing``; publish it.

    Args:
        fingerprint: Of the training behind the model, if the draft holds one.

    Returns:
        The completion, with notes on what the formats could not hold and on what was replaced.
    """
    draft, inputs = folder.draft, (reviewed.labels if reviewed else completion.given).input_files
    notes = draft_labels(folder, completion.completed, 'completed', to, inputs)
    notes += write_result(completion.candidates, draft.root, 'candidates')
    write_atomically(draft.counts, _counts_table(completion.completed))
    if consensus:
        write_annotators(consensus, draft.annotators)
    completion = _noting(completion, notes)
    lend_to_draft(folder, folder.report)
    write_report(draft.root, completion=completion, consensus=consensus, reviewed=reviewed)
    return _noting(completion, publish(folder, fingerprint))


def _noting(completion: Completion, notes: list[str]) -> Completion:
    return replace(completion, given=completion.given.noting(*notes))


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
