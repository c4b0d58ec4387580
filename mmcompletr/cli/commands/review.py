"""Apply a review to a folder that `complete` or `predict` wrote."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..options import print_notes
from ..summary import print_completion


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        'review',
        type=Path,
        metavar='FILE',
        help='saved from the report, or a corrected export from Label Studio or CVAT',
    )
    parser.add_argument('--out', type=Path, required=True, metavar='DIR', help="the run's folder")
    parser.add_argument(
        '--images', type=Path, metavar='DIR', help='the folder of images, if it has moved'
    )


def run(args: Namespace) -> None:
    from ...apis.session import Session

    with Session(args.out, images=args.images) as session:
        notes = session.review(args.review)
        print_completion(session.save(), args.out)
    print_notes(notes)
