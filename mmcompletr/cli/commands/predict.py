"""Apply a finished run or a detector to new images."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from .. import options
from ..summary import print_completion


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        'source',
        type=Path,
        metavar='RUN',
        help='a folder written by `complete`, `train` or tools/train.py, or a checkpoint',
    )
    parser.add_argument('--images', type=Path, required=True, metavar='DIR', help='the new images')
    parser.add_argument('--out', type=Path, required=True, metavar='DIR', help='for the results')
    parser.add_argument('--threshold', type=float, metavar='X', help="instead of the run's")
    options.add_device(parser)
    options.add_to(parser)
    options.add_outlines(parser)


def run(args: Namespace) -> None:
    from ...apis.prediction import predict

    found = predict(
        args.source,
        args.images,
        args.out,
        threshold=args.threshold,
        device=args.device,
        to=args.to,
        outlines=args.outlines,
        pixel_size=args.pixel_size,
    )
    print_completion(found, args.out)
