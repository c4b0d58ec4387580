"""The process that trains for the studio. What it prints is shown on the page."""

import os
import sys
import threading
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from ...annotations import Image, InputError
from ...apis.completion import complete
from ...apis.locking import borrowed
from ...apis.new_photos import joined_by
from ...apis.reopening import open_findings
from ...apis.saving import save_situation
from ...apis.session import Session
from ...formats import coco
from ...labeling.review.journal import Journal
from ...labeling.review.runs import Kept
from ...labeling.situation import Situation
from .folder import StudioFolder
from .photos import Photos, measured, with_classes
from .training import NOTE

_NICENESS = 10


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument('--run', type=Path, required=True)
    parser.add_argument('--images', type=Path, required=True)
    parser.add_argument('--config', type=Path)
    parser.add_argument('--device')
    parser.add_argument('--only-admit', action='store_true', help='new photos, with no training')
    args = parser.parse_args()
    threading.Thread(target=_end_with_the_studio, daemon=True).start()
    if sys.platform != 'win32':
        os.nice(_NICENESS)
    folder = StudioFolder(args.run)
    try:
        with borrowed(folder.root):
            if not folder.trained:
                _train(folder, args)
                return
            _admit_photos(folder, args)
            if not args.only_admit:
                _train_further(folder, args)
    except (InputError, OSError) as error:
        sys.exit(' '.join(str(error).split()))


def _train(folder: StudioFolder, args: Namespace) -> None:
    given = folder.read_given()
    images = (*given.images, *_readable(Photos(args.images, given).unlisted))
    coco.write(with_classes(given.replace(images=images), folder.read_classes()), folder.labels)
    complete(folder.labels, args.images, folder.root, config=args.config, device=args.device)


def _admit_photos(folder: StudioFolder, args: Namespace) -> None:
    """The model searches new photos, which then belong to the run. To train, the edited ones do."""
    findings, journal = open_findings(folder, args.images), Journal(folder.journal)
    photos = Photos(args.images, findings.given)
    decisions = Kept.read(folder.decisions, photos.labels, journal).with_answers(journal)
    wanted = [photo for photo in photos.unlisted if args.only_admit or photo.file_name in decisions]
    if readable := _readable(wanted):
        more = joined_by(readable, findings, folder, args.device)
        more = replace(more, joined=findings.joined + more.joined)
        save_situation(Situation.of(more, journal, decisions), folder, with_findings=True)


def _train_further(folder: StudioFolder, args: Namespace) -> None:
    with Session(folder.root, images=args.images) as session:
        if not session.retrain(device=args.device):
            print(f'{NOTE}The new model agreed less with your boxes, so the earlier one stays.')


def _readable(images: list[Image]) -> list[Image]:
    kept = []
    for image in images:
        try:
            kept.append(measured(image))
        except InputError as error:
            print(f'{NOTE}Left out of the run: {error}.')
    return kept


def _end_with_the_studio() -> None:
    """Its lock ends with it, and so does this pipe. A run may be stopped at any point."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == '__main__':
    main()
