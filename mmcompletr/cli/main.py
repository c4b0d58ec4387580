"""Draw a few boxes, get a complete and clean detection dataset."""

import argparse
import importlib
import io
import pkgutil
import sys
from collections.abc import Callable, Sequence

from ..annotations import InputError
from ..version import __version__
from . import commands

BAD_INPUT = 2
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    return exit_status(lambda: args.run(args))


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog='mmcompletr', description=__doc__)
    parser.add_argument('--version', action='version', version=__version__)
    subparsers = parser.add_subparsers(metavar='COMMAND', required=True)
    for module in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f'{commands.__name__}.{module.name}')
        subparser = subparsers.add_parser(
            module.name, help=command.__doc__, description=command.__doc__
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def exit_status(job: Callable[[], object]) -> int:
    """Run ``job``; what the user can mend becomes a message instead of a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='backslashreplace')  # for names that a pipe cannot encode
    try:
        job()
    except (InputError, OSError) as error:
        print(f'error: {error}', file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0
