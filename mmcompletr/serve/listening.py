"""Running an app on a port, behind the guard, until the user stops it."""

import errno
import os
import re
import secrets
import signal
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from ..annotations import InputError
from .guard import MAX_REQUEST_BYTES, Guard, is_loopback

LOOPBACK = '127.0.0.1'
TOKEN_VARIABLE = 'MMCOMPLETR_TOKEN'
_SECONDS_TO_FINISH_REQUESTS = 5


class Listener:
    """A bound port and its token.

    Binding comes apart from serving, so that a taken port is refused before any slow work::

        with Listener(port=0) as listener:
            listener.serve(app)

    The token is random, unless the environment variable ``MMCOMPLETR_TOKEN`` or ``token`` sets it.

    Args:
        token_in_path: For a client that appends paths to the address, and so would lose a query.
    """

    def __init__(
        self,
        host: str = LOOPBACK,
        port: int = 0,
        *,
        token_in_path: bool = False,
        token: str | None = None,
    ) -> None:
        self.token = _choose_token(token)
        self._path = f'/{self.token}/' if token_in_path else f'/?token={self.token}'
        self._socket = _bind(host, port)
        self.host, self.port = self._socket.getsockname()[:2]

    def __enter__(self) -> 'Listener':
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    @property
    def is_exposed(self) -> bool:
        """Whether other machines can reach it."""
        return not is_loopback(self.host)

    @property
    def origin(self) -> str:
        host = socket.gethostname() if self.host in ('0.0.0.0', '::') else self.host
        return f'http://[{host}]:{self.port}' if ':' in host else f'http://{host}:{self.port}'

    @property
    def address(self) -> str:
        return self.origin + self._path

    def serve(
        self,
        app: ASGIApp,
        *,
        guests: Mapping[str, str] | None = None,
        when_ready: Callable[[str], object] | None = None,
        when_refused: Callable[[int], object] = lambda status: None,
        max_bytes: int = MAX_REQUEST_BYTES,
    ) -> None:
        """Answer requests, and return after Ctrl-C or SIGTERM.

        Args:
            guests: Further tokens, by their holders' names.
            when_ready: Called with the address once that is printed. Requests wait meanwhile.
            max_bytes: The largest body that a request may have.
        """

        def announce() -> None:
            print(self.address, flush=True)
            if when_ready:
                when_ready(self.address)

        config = uvicorn.Config(
            Guard(
                app,
                self.token,
                guests=guests,
                any_host=self.is_exposed,
                max_bytes=max_bytes,
                when_refused=when_refused,
            ),
            log_config=None,  # logging then shows warnings and errors only
            access_log=False,
            proxy_headers=False,
            lifespan='off',  # the guard knows only HTTP requests
            ws='none',
            timeout_graceful_shutdown=_SECONDS_TO_FINISH_REQUESTS,
        )
        _Server(config, announce).run([self._socket])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, announce: Callable[[], None]) -> None:
        super().__init__(config)
        self._announce = announce

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            self._announce()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Uvicorn's raises the signal again at the end, which would leave no time to save."""
        signals = signal.SIGINT, signal.SIGTERM
        handlers = {number: signal.signal(number, self.handle_exit) for number in signals}
        try:
            yield
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)


def new_token() -> str:
    return secrets.token_urlsafe(24)


def _choose_token(kept: str | None) -> str:
    token = os.environ.get(TOKEN_VARIABLE) or kept or new_token()
    if not re.fullmatch(r'[\w-]{16,}', token, re.ASCII):
        raise InputError(f'{TOKEN_VARIABLE} must be 16 or more letters, digits, - or _')
    return token


def _bind(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f'there is no port {port}: choose one up to 65535, or 0 for any free one')
    family = socket.AF_INET6 if ':' in host else socket.AF_INET
    try:
        bound = socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(
                f'port {port} is taken: choose another with --port, or --port 0 for any free one'
            ) from None
        raise InputError(f'cannot listen on {host}, port {port}: {error.strerror}') from None
    # Connections inherit this. Without it, each small response waits 40 ms for an acknowledgement.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound
