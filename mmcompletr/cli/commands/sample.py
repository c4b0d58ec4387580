"""Make partial labels from full ones, by either of the CompleTR paper's protocols."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...annotations.problems import counted
from ...annotations.sampling import PROTOCOLS
from .. import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_labels(parser)
    parser.add_argument('--out', type=Path, required=True, metavar='FILE', help='COCO to write')
    parser.add_argument('--share', type=float, required=True, help='to keep, such as 0.05')
    parser.add_argument(
        '--protocol',
        choices=PROTOCOLS,
        default=PROTOCOLS[0],
        help="keep single boxes (the default), or whole images' boxes",
    )
    parser.add_argument('--seed', type=int, default=0, metavar='N', help='(default: 0)')


def run(args: Namespace) -> None:
    from ...apis.conversion import sample

    partial = sample(
        args.labels,
        args.out,
        share=args.share,
        protocol=args.protocol,
        seed=args.seed,
        images=args.images,
        format=args.format,
        **options.choices(args),
    )
    options.print_notes(partial.notes)
    boxed = len(set(partial.boxes.image.tolist()))
    print(
        f'Kept {counted(len(partial.boxes), "box")}, on {boxed:,} of '
        f'{counted(len(partial.images), "image")}: {args.out}'
    )
