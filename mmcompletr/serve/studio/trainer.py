"""The process that trains for the studio. What it prints is shown on the page."""

import os
import sys
import threading
from argparse import ArgumentParser, Namespace
from contextlib import closing
from pathlib import Path

from ...annotations import Image, InputError
from ...apis.completion import complete
from ...apis.locking import borrowed
from ...formats import coco
from .folder import StudioFolder
from .photos import Photos, measured, with_classes
from .sessions import StudioSession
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
        (_go_on if folder.trained else _begin)(folder, args)
    except (InputError, OSError) as error:
        sys.exit(' '.join(str(error).split()))


def _begin(folder: StudioFolder, args: Namespace) -> None:
    given = folder.read_given()
    images = (*given.images, *_readable(Photos(args.images, given).unlisted))
    coco.write(with_classes(given.replace(images=images), folder.read_classes()), folder.labels)
    with borrowed(folder.root):
        complete(folder.labels, args.images, folder.root, config=args.config, device=args.device)


def _go_on(folder: StudioFolder, args: Namespace) -> None:
    with closing(StudioSession(folder.root, args.images)) as session:
        new = Photos(args.images, session.given).unlisted
        wanted = [photo for photo in new if args.only_admit or session.has_decided_on(photo)]
        if photos := _readable(wanted):
            session.admit(photos, args.device)
        if not args.only_admit and not session.retrain(device=args.device):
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
