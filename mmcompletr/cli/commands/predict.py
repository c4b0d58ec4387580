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
    options.add_trusted_config(parser)
    options.add_device(parser)
    options.add_launcher(parser)
    options.add_to(parser)
    options.add_outlines(parser)
    options.add_pictures(parser)


def run(args: Namespace) -> None:
    from ...apis.launching import launched
    from ...apis.prediction import predict

    with launched(args.launcher, args.device) as device:
        found = predict(
            args.source,
            args.images,
            args.out,
            threshold=args.threshold,
            device=device,
            to=args.to,
            outlines=args.outlines,
            pixel_size=args.pixel_size,
            pictures=args.pictures,
            config=args.config,
        )
    print_completion(found, args.out)
