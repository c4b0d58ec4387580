"""Fuse several annotators' boxes into one set of labels, and rate the annotators."""

import gc
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...annotations.problems import counted
from .. import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_labels(parser)
    parser.add_argument('--out', type=Path, required=True, metavar='DIR', help='for the results')
    parser.add_argument(
        '--method',
        choices=('bdc', 'bdc-paper', 'mv', 'wbf', 'none'),
        default='bdc',
        help='BDC (the default), BDC as published, majority vote, weighted boxes fusion, or none',
    )
    parser.add_argument(
        '--coverage',
        choices=('auto', 'partial', 'full'),
        default='auto',
        help='whether people were asked for some objects or for all (default: go by their overlap)',
    )
    parser.add_argument(
        '--weights', type=Path, metavar='FILE', help='for wbf: JSON such as {"ann": 2, "bob": 0.5}'
    )
    options.add_review(parser)
    options.add_to(parser)


def run(args: Namespace) -> None:
    # Searching SciPy's modules for garbage, as they load and at exit, is a fifth of a small run.
    gc.disable()
    from ...apis.fusion import fuse

    gc.freeze()
    gc.enable()

    consensus = fuse(
        args.labels,
        args.out,
        images=args.images,
        method=args.method,
        coverage=args.coverage,
        weights=args.weights,
        format=args.format,
        to=args.to,
        review=args.review,
        **options.choices(args),
    )
    options.print_notes(consensus.notes)
    drawn, kept = consensus.labels, len(consensus.fused.boxes)
    print(
        f'Fused {counted(len(drawn.boxes), "box")} by '
        f'{counted(len(drawn.annotators) or 1, "annotator")} into {counted(kept, "object")}: '
        f'{args.out / "fused.json"}'
    )
    if rejected := int((~consensus.accepted).sum()):
        print(f'Rejected {counted(rejected, "more candidate")}: {args.out / "candidates.json"}')
    print(f'Whom to trust: {args.out / "annotators.csv"}')
    print(f'See the result: {args.out / "report.html"}')
