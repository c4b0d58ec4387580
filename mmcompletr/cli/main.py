"""Draw a few boxes, get a complete and clean detection dataset."""

import argparse
import importlib
import io
import os
import pkgutil
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from importlib import metadata

from ..annotations import InputError
from ..apis.startup import prepare_process
from ..formats.shell import shell_line
from ..version import __version__
from . import commands

BAD_INPUT = 2
INTERRUPTED = 130
BROKEN_PIPE = 141

_DESKTOP_LIBRARY = re.compile(r'(lib(GL|glib|gthread|xcb|X11|Xext|SM)[\w.-]*): cannot open shared')


def main(argv: Sequence[str] | None = None) -> int:
    def run() -> None:
        args = build_parser().parse_args(argv)
        if argv is None:
            prepare_process(own_config=bool(getattr(args, 'config', None)))
        args.run(args)

    return exit_status(run)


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
        try:
            job()
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # `head` has read enough; the flush at exit must not fail as well
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except (InputError, OSError) as error:
        print(f'error: {error}', file=sys.stderr)
        return BAD_INPUT
    except ImportError as error:
        if not (lacking := _DESKTOP_LIBRARY.search(''.join(traceback.format_exception(error)))):
            raise
        print(f'error: OpenCV needs {lacking[1]}. {_headless_opencv()}', file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def _headless_opencv() -> str:
    """MMDetection installs both builds of OpenCV into one folder, where the last one wins."""
    desktop = next(iter(metadata.distributions(name='opencv-python')), None)
    wanted = 'opencv-python-headless' + (f'=={desktop.version}' if desktop else '')
    pip = sys.executable, '-m', 'pip', 'install', '--force-reinstall', '--no-deps', wanted
    return f'Its build for servers does not, and this installs it:\n  {shell_line(*pip)}'
