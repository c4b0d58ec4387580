"""Label a folder of photos in the browser, with suggestions from the first box on."""

import sys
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
        help='a new folder, or a run or a prediction to go on with',
    )
    parser.add_argument(
        '--labels', type=Path, nargs='+', default=(), metavar='FILE', help='boxes to start from'
    )
    parser.add_argument('--annotator', default='', metavar='NAME', help='is kept with each edit')
    parser.add_argument(
        '--invite', nargs='+', default=(), metavar='NAME', help='print a private link for each'
    )
    parser.add_argument(
        '--host',
        default='127.0.0.1',
        metavar='H',
        help='the address to listen on (default: 127.0.0.1, which only this machine can reach)',
    )
    parser.add_argument(
        '--port', type=int, default=PORT, metavar='N', help=f'0 for any free one (default: {PORT})'
    )
    parser.add_argument('--no-browser', action='store_true', help='only print the address')
    parser.add_argument('--config', type=Path, metavar='FILE', help='instead of the default preset')
    options.add_outlines(parser)
    options.add_choices(parser)
    options.add_device(parser)


def run(args: Namespace) -> None:
    from ...serve.listening import Listener
    from ...serve.studio.app import build_app
    from ...serve.studio.links import open_in_browser
    from ...serve.studio.studio import Studio

    def when_ready(address: str) -> None:
        for name, link in studio.invitations.links.items():
            print(f'{name}: {listener.origin}{link}', flush=True)
        print('Open the first address. Work is saved as you go; Ctrl-C ends.', file=sys.stderr)
        if listener.is_exposed:
            print(_EXPOSED, file=sys.stderr)
        elif args.invite:
            print(_ON_LOOPBACK, file=sys.stderr)
        if not args.no_browser:
            open_in_browser(address)

    with (
        Listener(args.host, args.port) as listener,
        Studio(
            args.images,
            args.out,
            labels=args.labels,
            owner=args.annotator,
            guests=args.invite,
            config=args.config,
            device=args.device,
            outlines=args.outlines,
            pixel_size=args.pixel_size,
            **options.choices(args),
        ) as studio,
    ):
        app = build_app(studio, listener.origin)
        listener.serve(app, guests=studio.invitations.tokens, when_ready=when_ready)
        print('Closing.', file=sys.stderr)
    if studio.session.trained:
        print(f'Labels: {args.out / "completed.json"}')
    print(f'Your work is in {args.out}. The same command goes on with it.')


_EXPOSED = (
    'Other machines can reach this studio. Whoever has a link sees all photos and can change the '
    'labels. Nothing is encrypted, so anyone who can watch the network can read the links too: use '
    'this only on a network that you trust.'
)
_ON_LOOPBACK = 'The links work on this machine only. Forward the port with ssh, or give --host.'
