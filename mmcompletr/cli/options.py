"""Arguments and output that several commands share."""

import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterable
from pathlib import Path

from ..formats.reading import EMPTY_FILES, Choices
from ..formats.registry import FORMATS, READERS


def add_labels(parser: ArgumentParser, *, images_required: bool = False) -> None:
    """Add ``LABELS... --images --format`` and the other arguments of ``load_labels``."""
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
    add_choices(parser)


def add_choices(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--empty-files',
        choices=EMPTY_FILES,
        help='what an empty label file means (default: checked, unless most are empty)',
    )
    parser.add_argument(
        '--skip-missing', action='store_true', help='leave out the images that cannot be found'
    )
    parser.add_argument(
        '--trust-predictions',
        action='store_true',
        help='boxes with a score and no origin were checked by people, and count as drawn',
    )


def choices(args: Namespace) -> Choices:
    return Choices(
        empty_files=args.empty_files,
        skip_missing=args.skip_missing,
        trust_predictions=args.trust_predictions,
    )


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--device', metavar='D', help='such as cpu or cuda:1 (default: CUDA if any)'
    )


def add_trusted_config(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--config',
        type=Path,
        metavar='FILE',
        help='run this config, for a model with other modules',
    )


def add_launcher(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--launcher',
        choices=('none', 'pytorch', 'slurm', 'mpi'),
        default='none',
        help='share the work among the processes that torchrun, srun or mpirun has started',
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


def add_outlines(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--outlines',
        action=BooleanOptionalAction,
        help='give each object a mask, by SAM 2.1 (default: if the labels have outlines)',
    )
    parser.add_argument(
        '--pixel-size', metavar='SIZE', help='such as "0.2 mm", for sizes in real units'
    )


def add_pictures(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--pictures', action='store_true', help='also write each photo with its boxes drawn on it'
    )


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
