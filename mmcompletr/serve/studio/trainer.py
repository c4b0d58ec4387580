"""What the studio's trainer does. What it prints is shown on the page."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...annotations import Image, InputError
from ...apis.completion import complete
from ...apis.new_photos import joined_by
from ...apis.reopening import open_findings
from ...apis.saving import save_situation
from ...apis.session import Session
from ...formats import coco
from ...labeling.review.journal import Journal
from ...labeling.review.runs import Kept
from ...labeling.situation import Situation
from ...runs.locking import borrowed
from .folder import StudioFolder
from .photos import Photos, measured, with_classes
from .training import NOTE


class Job(NamedTuple):
    run: Path
    images: Path
    config: Path | None
    device: str | None
    only_admit: bool = False

    def __call__(self) -> None:
        folder = StudioFolder(self.run)
        with borrowed(folder.root):
            if not folder.trained:
                _train(folder, self)
                return
            _admit_photos(folder, self)
            if not self.only_admit:
                _train_further(folder, self)


def _train(folder: StudioFolder, job: Job) -> None:
    given = folder.read_given()
    images = (*given.images, *_readable(Photos(job.images, given).unlisted))
    coco.write(with_classes(given.replace(images=images), folder.read_classes()), folder.labels)
    complete(folder.labels, job.images, folder.root, config=job.config, device=job.device)


def _admit_photos(folder: StudioFolder, job: Job) -> None:
    """The model searches new photos, which then belong to the run. To train, the edited ones do."""
    findings, journal = open_findings(folder, job.images), Journal(folder.journal)
    photos = Photos(job.images, findings.given)
    decisions = Kept.read(folder.decisions, photos.labels, journal).with_answers(journal)
    wanted = [photo for photo in photos.unlisted if job.only_admit or photo.file_name in decisions]
    if readable := _readable(wanted):
        more = joined_by(readable, findings, folder, job.device)
        more = replace(more, joined=findings.joined + more.joined)
        save_situation(Situation.of(more, journal, decisions), folder, with_findings=True)


def _train_further(folder: StudioFolder, job: Job) -> None:
    with Session(folder.root, images=job.images) as session:
        if not session.retrain(device=job.device):
            print(f'{NOTE}The new model agreed less with your boxes, so the earlier one stays.')


def _readable(images: list[Image]) -> list[Image]:
    kept = []
    for image in images:
        try:
            kept.append(measured(image))
        except InputError as error:
            print(f'{NOTE}Left out of the run: {error}.')
    return kept
