"""Be a Label Studio ML backend: predict boxes, and learn from what people submit."""

from argparse import ArgumentParser, Namespace
from contextlib import closing
from functools import cache
from http import HTTPStatus
from pathlib import Path

from .. import options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument('source', type=Path, metavar='RUN', help='a finished run')
    parser.add_argument(
        '--images',
        type=Path,
        required=True,
        metavar='DIR',
        help="the images of the project's tasks",
    )
    parser.add_argument(
        '--port', type=int, default=9090, metavar='N', help='0 picks a free one (default: 9090)'
    )
    parser.add_argument(
        '--host',
        default='127.0.0.1',
        metavar='H',
        help='the address to listen on (default: 127.0.0.1, which only this machine can reach)',
    )
    options.add_trusted_config(parser)
    options.add_device(parser)


def run(args: Namespace) -> None:
    from ...formats.label_studio import MODEL_VERSION
    from ...serve.label_studio import LOCAL_BACKEND, LabelStudioBackend
    from ...serve.label_studio_app import MAX_REQUEST_BYTES, build_app
    from ...serve.listening import Listener
    from ...serve.served_run import ServedRun, token_of

    @cache  # Label Studio repeats its requests, and each note is worth reading once
    def note(message: str) -> None:
        options.print_notes([message])

    def explain(address: str) -> None:
        print(
            'Start Label Studio with these settings, under which it may call this machine:\n'
            f'  {" ".join(f"{name}={value}" for name, value in LOCAL_BACKEND.items())}\n'
            f'Under Settings, Model, connect this address by the name {MODEL_VERSION}. It stays '
            'the same after a restart. Ctrl-C saves and stops.',
            flush=True,
        )

    def warn(status: int) -> None:
        if status == HTTPStatus.UNAUTHORIZED:
            note(
                'A request came with another token, so annotations may not be arriving. In Label '
                'Studio, put this address under Settings, Model and under Settings, Webhooks.'
            )

    # Label Studio's webhook, which brings the annotations, carries no credentials but its address.
    with (
        Listener(args.host, args.port, token_in_path=True, token=token_of(args.source)) as listener,
        closing(ServedRun(args.source, args.images, args.device, args.config)) as served,
    ):
        backend = LabelStudioBackend(served, note)
        app = build_app(backend)
        listener.serve(app, when_ready=explain, when_refused=warn, max_bytes=MAX_REQUEST_BYTES)
        backend.save()
        if served.revision:
            print(f'Labels: {args.source / "completed.json"}')
