"""Reading a review, on top of the decisions that a run folder has kept."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...annotations import Annotations, Image, InputError
from ...annotations.checks import check_boxes
from ...annotations.joining import match_images
from ...annotations.problems import raise_errors, warning_notes
from ...formats import read
from ...formats.files import json_bytes, read_json, write_atomically
from ...formats.image_folder import ImageFolder
from ...formats.loading import StrPath
from ...formats.recognition import recognise
from ...formats.registry import examine
from .applying import Reviewed, apply_decisions
from .decisions import Decisions, ImageDecisions, Offer, merged
from .exports import Comparison, as_offer, compare
from .review_file import VERSION_KEY, from_json, to_json

DECISIONS_FILE, _COMPLETED_FILE = 'decisions.json', 'completed.json'


def apply_review(
    labels: Annotations,
    path: StrPath | None,
    images: StrPath | None = None,
    *,
    run: StrPath | None = None,
) -> Reviewed:
    """Correct ``labels`` by a review. Nothing is written.

    Args:
        path: The file saved from a report, or the corrected export of a labelling tool.
        images: The folder in which to look for an export's images.
        run: The run folder. The decisions that it keeps hold unless the review overrules them,
            and its ``completed.json`` tells what was deleted from an export.
    """
    decisions: Decisions = {}
    offers: list[Offer] = []
    if run is not None and (kept := Path(run, DECISIONS_FILE)).exists():
        entries, offers = from_json(read_json(kept), kept)
        decisions = merged(_renamed(entries, labels))
        labels = labels.noting(f'The earlier decisions in {kept} apply. Delete it to start afresh.')

    if path is not None:
        format, path = recognise(Path(path))
        labels = labels.replace(sources=(*labels.sources, path))
        data = read_json(path) if format == 'coco' else None
        if isinstance(data, dict) and (VERSION_KEY in data or 'annotations' not in data):
            entries = _renamed(from_json(data, path)[0], labels)
            if entries and {im.file_name for im in labels.images}.isdisjoint(dict(entries)):
                raise InputError(f'{path} has none of the images of the labels.')
        else:
            compared = _read_export(path, format, labels, images, run, decisions, offers)
            entries, offers = list(compared.decisions.items()), compared.offers
            labels = labels.noting(*compared.notes)
        decisions = merged(decisions.items(), entries)

    reviewed = apply_decisions(labels, decisions)
    if decisions:
        places = [str(path or kept)] * len(reviewed.labels.boxes)
        raise_errors(check_boxes(reviewed.labels, places))
    return replace(reviewed, offers=offers)


def keep_review(reviewed: Reviewed, run: StrPath) -> None:
    """Store the decisions in the run folder, where they bind every later run."""
    path = Path(run, DECISIONS_FILE)
    if not path.exists() and not reviewed.decisions and not reviewed.offers:
        return
    if path.exists() and any(map(path.samefile, reviewed.labels.sources)):
        return
    write_atomically(path, json_bytes(to_json(reviewed.decisions, reviewed.offers)))


def _renamed(
    entries: Sequence[tuple[str, ImageDecisions]], labels: Annotations
) -> list[tuple[str, ImageDecisions]]:
    """With each image's name as the labels spell it."""
    named = [Image(name, name) for name in dict(entries)]
    matches = match_images(named, labels.images)
    spelling = {named[i].file_name: labels.images[j].file_name for i, j in matches.items()}
    return [(spelling.get(name, name), decided) for name, decided in entries]


def _read_export(
    path: Path,
    format: str,
    labels: Annotations,
    images: StrPath | None,
    run: StrPath | None,
    earlier: Decisions,
    offers: Sequence[Offer],
) -> Comparison:
    folder = None if images is None else ImageFolder(Path(images))
    export, problems = examine(path, folder, format, answers_only=True)
    raise_errors(problems)
    completed = None if run is None else Path(run, _COMPLETED_FILE)
    if completed and completed.exists() and completed.samefile(path):
        raise InputError(f'{path} is the output of this run. Correct a copy of it, and give that.')
    compared = compare(
        export,
        labels,
        path,
        kept=offers,
        latest=as_offer(read(completed), labels) if completed and completed.exists() else None,
        earlier=earlier,
        all_seen=format == 'label-studio',
    )
    return compared._replace(notes=[*export.notes, *warning_notes(problems), *compared.notes])
