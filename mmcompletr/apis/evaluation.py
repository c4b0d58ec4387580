"""Scoring one label file against another."""

from dataclasses import replace
from pathlib import Path

from ..annotations import InputError
from ..evaluation import Scores, score
from ..formats.coco_results import is_results_list, read_results
from ..formats.loading import StrPath, load_labels
from ..formats.recognition import find_sources


def evaluate(found: StrPath, truth: StrPath, *, images: StrPath | None = None) -> Scores:
    """Either file may be in any format. YOLO needs ``images``, for their sizes.

    ``found`` may also be a list of COCO results, with the ids of a COCO file ``truth``.
    """
    full = load_labels(truth, images, empty_files='checked')
    if not is_results_list(Path(found)):
        boxes = load_labels(found, images, empty_files='checked', trust_predictions=True)
    elif [source.format for source in find_sources(Path(truth))] == ['coco']:
        boxes = read_results(Path(found), full)
    else:
        raise InputError(
            f'{found} is a list of COCO results, whose ids mean nothing in {truth}. Give as the '
            'truth the one COCO file that the results were made for.'
        )
    scores = score(boxes, full)
    return replace(scores, notes=boxes.notes + full.notes + scores.notes)
