"""Label a folder of photos in the browser, with suggestions from the first box on."""

import sys
import threading
import webbrowser
from argparse import ArgumentParser, Namespace
from pathlib import Path

from .. import options

PORT = 8731


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('images', type=Path, metavar='IMAGES', help='the folder of photos')
    parser.add_argument(
        '--out',
        type=Path,
        required=True,
        metavar='DIR',
        help='a new folder, or a run to go on with',
    )
    parser.add_argument(
        '--labels', type=Path, nargs='+', default=(), metavar='FILE', help='boxes to start from'
    )
    parser.add_argument('--annotator', default='', metavar='NAME', help='is kept with each edit')
    parser.add_argument(
        '--port', type=int, default=PORT, metavar='N', help=f'0 for any free one (default: {PORT})'
    )
    parser.add_argument('--no-browser', action='store_true', help='only print the address')
    parser.add_argument('--config', type=Path, metavar='FILE', help='instead of the default preset')
    options.add_device(parser)


def run(args: Namespace) -> None:
    from ...serve.listening import Listener
    from ...serve.studio.app import build_app
    from ...serve.studio.studio import Studio

    def when_ready(address: str) -> None:
        print('Open that address. Your work is saved as you go; Ctrl-C ends.', file=sys.stderr)
        if not args.no_browser:  # in a thread, as some browsers return only when they close
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with (
        Listener(port=args.port) as listener,
        Studio(
            args.images,
            args.out,
            labels=args.labels,
            annotator=args.annotator,
            config=args.config,
            device=args.device,
        ) as studio,
    ):
        listener.serve(build_app(studio), when_ready=when_ready)
        print('Closing.', file=sys.stderr)
    if studio.folder.trained:
        print(f'Labels: {args.out / "completed.json"}')
    print(f'Your work is in {args.out}. The same command goes on with it.')
