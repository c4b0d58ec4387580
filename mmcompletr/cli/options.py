"""Arguments and output that several commands share."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path

from ..formats.registry import FORMATS, READERS


def add_labels(parser: ArgumentParser, *, images_required: bool = False) -> None:
    """Add ``LABELS... --images --format``, the arguments of ``load_labels``."""
    parser.add_argument(
        'labels',
        type=Path,
        nargs='+',
        metavar='LABELS',
        help='label files, folders or zip files: one for each split, or one for each annotator',
    )
    parser.add_argument(
        '--images', type=Path, required=images_required, metavar='DIR', help='the folder of images'
    )
    parser.add_argument(
        '--format', choices=READERS, help='the format of LABELS (default: recognise it)'
    )


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--device', metavar='D', help='such as cpu or cuda:1 (default: CUDA if any)'
    )


def add_review(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--review',
        type=Path,
        metavar='FILE',
        help='decisions saved from the report, or a corrected export from Label Studio or CVAT',
    )


def add_to(parser: ArgumentParser) -> None:
    parser.add_argument('--to', choices=FORMATS, help='write the result in this format as well')


def add_val(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--val',
        type=float,
        metavar='SHARE',
        help='hold out this share of the images for validation',
    )


def print_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        print(f'note: {note}', file=sys.stderr)
