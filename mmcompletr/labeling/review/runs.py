"""Reading a review, on top of the decisions that a run folder has kept."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...annotations import Annotations, Image, InputError
from ...annotations.checks import check_boxes
from ...annotations.joining import match_images
from ...annotations.problems import raise_errors, warning_notes
from ...formats import read
from ...formats.archives import is_zip
from ...formats.files import json_bytes, read_json, write_atomically
from ...formats.image_folder import ImageFolder
from ...formats.loading import StrPath
from ...formats.recognition import recognise
from ...formats.registry import examine
from ...formats.values import expect, text, whole
from .answers import decisions_in
from .applying import Reviewed, apply_decisions
from .decisions import Decisions, ImageDecisions, Offer, merged
from .exports import Comparison, as_offer, compare
from .journal import JOURNAL_FILE, Edit, Journal
from .kept_thresholds import KeptThreshold, read_thresholds
from .review_file import VERSION_KEY, from_json, to_json

DECISIONS_FILE = 'decisions.json'


class Kept(NamedTuple):
    """A run's ``decisions.json``, which takes in the first ``answers`` entries of its journal.

    ``joined`` are photos that the labels lacked. If new/1.jpg is gone, it is still not 1.jpg.
    """

    decisions: Decisions
    offers: list[Offer]
    answers: int
    joined: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: Path, labels: Annotations, journal: Journal) -> Kept:
        if not path.exists():
            return cls({}, [], 0)
        entries, offers = from_json(data := read_json(path), path)
        answers = whole(data.get('answers', 0), f'{path}: answers')
        where = f'{path}: joined'
        joined = tuple(text(name, where) for name in expect(data.get('joined', []), list, where))
        entries = _renamed(entries, labels, _exact_names(joined, journal))
        return cls(merged(entries), offers, answers, joined)

    @classmethod
    def to_go_on_from(cls, path: Path, labels: Annotations, journal: Journal) -> Kept:
        """For whoever will add to the journal. If that was deleted, its new entries must count."""
        kept = cls.read(path, labels, journal)
        if kept.answers > len(journal.entries):
            kept = kept._replace(answers=len(journal.entries))
            kept.write(path)
        return kept

    def write(self, path: Path) -> None:
        more = {key: value for key in ('answers', 'joined') if (value := getattr(self, key))}
        write_atomically(path, json_bytes(to_json(self.decisions, self.offers) | more))

    def with_answers(self, journal: Journal) -> Decisions:
        return merged(self.decisions.items(), decisions_in(journal, self.answers))


def apply_review(
    labels: Annotations,
    path: StrPath | None,
    images: StrPath | None = None,
    *,
    run: StrPath | None = None,
    output: str = 'completed.json',
    joined: Sequence[str] = (),
) -> Reviewed:
    """Correct ``labels`` by a review. Nothing is written.

    Args:
        path: The file saved from a report, or the corrected export of a labelling tool.
        images: The folder in which to look for an export's images.
        run: The run folder. The decisions that it keeps hold unless the review overrules them,
            and its file ``output`` tells what was deleted from an export.
        joined: Those of the labels' images that came with a review, and not with a label file.
    """
    decisions: Decisions = {}
    offers: list[Offer] = []
    answers, exact = 0, set(joined)
    if run is not None:
        journal, kept = Journal(Path(run, JOURNAL_FILE)), Path(run, DECISIONS_FILE)
        stored = Kept.read(kept, labels, journal)
        decisions, offers = stored.with_answers(journal), stored.offers
        answers, joined = len(journal.entries), sorted({*stored.joined, *joined})
        exact = _exact_names(joined, journal)
        if files := [str(file) for file in (kept, journal.path) if file.exists()]:
            labels = labels.noting(
                f'The earlier decisions in {" and ".join(files)} apply. '
                f'Delete {"it" if len(files) == 1 else "both"} to start afresh.'
            )

    if path is not None:
        format, path = recognise(Path(path))
        labels = labels.replace(sources=(*labels.sources, path))
        if (entries := _saved_from_report(path, format)) is not None:
            entries = _renamed(entries, labels, exact)
            if entries and {im.file_name for im in labels.images}.isdisjoint(dict(entries)):
                raise InputError(
                    f'{path} has none of the images of the labels. For new photos to join a run '
                    'of `complete`, put them into its folder of images.'
                )
        else:
            completed = None if run is None else Path(run, output)
            compared = _read_export(path, format, labels, images, completed, decisions, offers)
            entries, offers = list(compared.decisions.items()), compared.offers
            labels = labels.noting(*compared.notes)
        decisions = merged(decisions.items(), entries)

    reviewed = apply_decisions(labels, decisions)
    if decisions:
        places = [str(path or kept)] * len(reviewed.labels.boxes)
        raise_errors(check_boxes(reviewed.labels, places))
    return replace(reviewed, offers=offers, answers=answers, joined=tuple(joined))


def keep_review(reviewed: Reviewed, run: StrPath) -> None:
    """Store the decisions in the run folder, where they bind every later run."""
    path = Path(run, DECISIONS_FILE)
    if not path.exists() and not reviewed.decisions and not reviewed.offers:
        return
    if path.exists() and any(map(path.samefile, reviewed.labels.sources)):
        return
    Kept(reviewed.decisions, list(reviewed.offers), reviewed.answers, reviewed.joined).write(path)


def images_in(path: StrPath) -> list[str]:
    """Those that a file saved from a report decides on."""
    format, path = recognise(Path(path))
    return [name for name, _ in _saved_from_report(path, format) or ()]


def thresholds_in(path: StrPath) -> list[KeptThreshold]:
    """Those that a file saved from a report keeps."""
    format, path = recognise(Path(path))
    if _saved_from_report(path, format) is None:
        return []
    return read_thresholds(read_json(path), path)


def _saved_from_report(path: Path, format: str) -> list[tuple[str, ImageDecisions]] | None:
    several_splits = path.is_dir() or is_zip(path)
    data = read_json(path) if format == 'coco' and not several_splits else None
    if isinstance(data, dict) and (VERSION_KEY in data or 'annotations' not in data):
        return from_json(data, path)[0]
    return None


def _exact_names(joined: Sequence[str], journal: Journal) -> set[str]:
    """Those that were read from the folder of images. The studio edits photos before they join."""
    return {*joined, *(edit.file_name for edit in journal.all(Edit))}


def _renamed(
    entries: Sequence[tuple[str, ImageDecisions]], labels: Annotations, exact: Collection[str]
) -> list[tuple[str, ImageDecisions]]:
    """With each image's name as the labels spell it, unless it is known to be ``exact``."""
    listed = {image.file_name for image in labels.images}
    named = [Image(name, name) for name in dict(entries) if name in listed or name not in exact]
    matches = match_images(named, labels.images)
    spelling = {named[i].file_name: labels.images[j].file_name for i, j in matches.items()}
    return [(spelling.get(name, name), decided) for name, decided in entries]


def _read_export(
    path: Path,
    format: str,
    labels: Annotations,
    images: StrPath | None,
    completed: Path | None,
    earlier: Decisions,
    offers: Sequence[Offer],
) -> Comparison:
    folder = None if images is None else ImageFolder(Path(images))
    export, problems = examine(path, folder, format, answers_only=True)
    raise_errors(problems)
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
