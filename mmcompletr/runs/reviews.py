"""Taking a review into a run's log."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from pydantic import TypeAdapter

from ..annotations import Annotations, Boxes, Image, InputError, Origin
from ..annotations.problems import raise_errors, warning_notes
from ..formats import read
from ..formats.files import json_bytes, read_json, write_atomically
from ..formats.image_folder import ImageFolder
from ..formats.loading import StrPath
from ..formats.registry import examine
from ..labeling.events import Event, PhotoEvent, validated
from ..labeling.evidence import Evidence
from ..labeling.log import EventLog
from ..labeling.review.decisions import DecisionsFile, Offer, decisions_in, offers_json
from ..labeling.review.exports import Comparison, as_offer, compare
from ..labeling.review.files import ReviewFile, as_listed, events_for, photos_in, thresholds_in
from ..labeling.statements import admitted
from .folder import RunFolder
from .migrations import migrate


def apply_review(
    labels: Annotations,
    path: StrPath | None,
    images: StrPath | None = None,
    *,
    run: StrPath | None = None,
    output: str = 'completed.json',
    detections: Boxes | None = None,
    log: EventLog | None = None,
) -> Evidence:
    """``labels`` under a review, on top of all that a run's log holds.

    Args:
        path: The file saved from a report, or the corrected export of a labelling tool.
        images: The folder in which to look for an export's images.
        run: A folder that we are ``writing``, whose log takes the review in. Its file ``output``
            tells what was deleted from an export.
        detections: The run's, to tell those that were accepted from boxes that were drawn.
        log: The run's, if it has been read already.
    """
    folder, detections = RunFolder(Path(run)) if run else None, detections or Boxes.of()
    # People judge the fused boxes, which may not be there yet, and not the annotators' own.
    is_crowd = len(set(labels.boxes.annotator[labels.boxes.origin == Origin.DRAWN].tolist())) > 1
    judged = labels.replace(boxes=Boxes.of()) if is_crowd else labels
    log = log or EventLog(folder.events if folder else None)
    if folder:
        migrate(folder, log, judged, detections)
    if folder and log.events:
        files = [str(file) for file in folder.files_of_events() if file.exists()]
        labels = labels.noting(
            f'What people said before applies. To start afresh, delete {" and ".join(files)}.'
        )
    if path is None:
        return Evidence(labels, log.standing)

    review, before = ReviewFile.open(Path(path)), Evidence(judged, log.standing)
    labels, offers = labels.replace(sources=(*labels.sources, review.path)), None
    events: Iterable[Event]
    if review.content is None:
        shown = Evidence(labels, log.standing).unreviewed
        compared = _read_export(review, shown, before, images, folder, output)
        events = events_for(compared.decisions.items(), log, judged, detections)
        labels, offers = labels.noting(*compared.notes), compared.offers
    elif isinstance(review.content, DecisionsFile):
        exact = {name for name, _ in photos_in(log.events)}
        entries = as_listed([entry.decided for entry in review.content.images], labels, exact)
        _require_any([(name, None) for name, _ in entries], before, review.path)
        events = events_for(entries, log, judged, detections)
        events += thresholds_in(review.content, before)
    else:
        _require_any(review.photos, before, review.path)
        events = (event for event in review.content if event.id not in log)

    def photo_of(event: PhotoEvent) -> Image | None:
        image = before.photos.find(event.photo, event.digest)
        return None if image is None else labels.images[image]

    try:
        log.append(admitted(events, before, photo_of))
    except InputError as error:
        raise InputError(f'{review.path}, {error}') from error
    if folder and offers:
        write_atomically(folder.exported, json_bytes(offers_json(offers)))
    return Evidence(labels, log.standing)


def _require_any(photos: list[tuple[str, str | None]], evidence: Evidence, path: Path) -> None:
    if photos and all(evidence.photos.find(*photo) is None for photo in photos):
        raise InputError(
            f'{path} has none of the images of the labels. For new photos to join a run of '
            '`complete`, put them into its folder of images.'
        )


def _read_export(
    review: ReviewFile,
    labels: Annotations,
    before: Evidence,
    images: StrPath | None,
    folder: RunFolder | None,
    output: str,
) -> Comparison:
    photos = None if images is None else ImageFolder(Path(images))
    export, problems = examine(review.path, photos, review.format, answers_only=True)
    raise_errors(problems)
    latest = None
    if folder and (completed := folder.root / output).exists():
        if completed.samefile(review.path):
            raise InputError(
                f'{review.path} is the output of this run. Correct a copy of it, and give that.'
            )
        latest = as_offer(read(completed), labels)
    compared = compare(
        export,
        labels,
        review.path,
        kept=_kept_offers(folder) if folder else [],
        latest=latest,
        earlier=decisions_in(before),
        all_seen=review.format == 'label-studio',
    )
    return compared._replace(notes=[*export.notes, *warning_notes(problems), *compared.notes])


def _kept_offers(folder: RunFolder) -> list[Offer]:
    path = next(filter(Path.exists, (folder.exported, folder.old_decisions)), None)
    return validated(TypeAdapter(DecisionsFile), read_json(path), str(path)).offers if path else []
