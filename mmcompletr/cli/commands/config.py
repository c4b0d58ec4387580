"""Print the path of an installed config, for the _base_ of your own."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('name', metavar='NAME', help='such as completr/default')


def run(args: Namespace) -> None:
    from ...apis.configs import config_path

    print(config_path(args.name))
