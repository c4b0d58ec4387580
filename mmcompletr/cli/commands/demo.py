"""Complete a photo of 24 coins from four drawn boxes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..summary import print_completion


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('--out', type=Path, default='demo', metavar='DIR', help='(default: demo)')


def run(args: Namespace) -> None:
    from ...apis.demo import demo

    print_completion(demo(args.out), args.out, args.out / 'input')
