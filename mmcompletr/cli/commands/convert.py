"""Write labels in another format."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...annotations.problems import counted
from ...apis.conversion import convert
from ...formats import FORMATS
from ..options import add_labels, add_val, choices, print_notes


def add_arguments(parser: ArgumentParser) -> None:
    add_labels(parser)
    parser.add_argument('--to', choices=FORMATS, required=True, help='the format to write')
    parser.add_argument(
        '--out', type=Path, required=True, metavar='PATH', help='a file; for YOLO and VOC, a folder'
    )
    add_val(parser)


def run(args: Namespace) -> None:
    labels = convert(
        args.labels, args.to, args.out, args.images, args.format, val=args.val, **choices(args)
    )
    print_notes(labels.notes)
    boxes, images = counted(len(labels.boxes), 'box'), counted(len(labels.images), 'image')
    print(f'Wrote {boxes} on {images} to {args.out}')
