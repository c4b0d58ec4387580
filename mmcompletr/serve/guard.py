"""Deciding which requests reach an app."""

import base64
import ipaddress
import secrets
from collections.abc import Callable, Iterator, Mapping
from urllib.parse import SplitResult, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 8 * 2**20
# Browsers send the cookie from pages on other ports too: keep those from embedding ours.
_RESPONSE_HEADERS = {
    'Cross-Origin-Resource-Policy': 'same-origin',
    'Referrer-Policy': 'same-origin',
    'X-Content-Type-Options': 'nosniff',
    'X-Frame-Options': 'DENY',
}


class Guard:
    """ASGI middleware that lets in only requests that hold a token and come from no other site.

    The token may come as ``?token=``, which also sets a cookie that holds it, as
    ``Authorization: Bearer``, as the password of HTTP basic authentication, or as the first part
    of the path, which the app then takes for its root.

    Args:
        guests: Further tokens, by their holders' names. It may change while the app is served.
            ``request.user`` is that name, or None for the holder of ``token``.
        any_host: Answer to every name. Otherwise only to those of the loopback interface, so that
            a web site cannot reach the app by pointing its own name there.
        max_bytes: The largest body that a request may have.
        when_refused: Told the status of each refusal.
    """

    def __init__(
        self,
        app: ASGIApp,
        token: str,
        *,
        guests: Mapping[str, str] | None = None,
        any_host: bool = False,
        max_bytes: int = MAX_REQUEST_BYTES,
        when_refused: Callable[[int], object] = lambda status: None,
    ) -> None:
        self.app, self.when_refused = app, when_refused
        self.token = token
        self.guests = {} if guests is None else guests
        self.any_host = any_host
        self.max_bytes = max_bytes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope)
        try:
            self._check(request)
            user, token = self._identify(request)
        except HTTPException as refusal:
            self.when_refused(refusal.status_code)
            response = PlainTextResponse(refusal.detail, refusal.status_code, _RESPONSE_HEADERS)
            await response(scope, receive, send)
            return
        scope = {**scope, 'user': user}
        if _first_part(request) == token:
            scope['root_path'] = f'/{token}'
        await self.app(scope, self._limited(receive), _with_headers(send, request, token))

    def _check(self, request: HTTPConnection) -> None:
        host = _host_of(request)
        if not (self.any_host or is_loopback(host.hostname or '')):
            raise HTTPException(400, 'This server answers only to localhost.')
        own_origins = (f'http://{host.netloc}', f'https://{host.netloc}')
        if request.headers.get('origin', own_origins[0]) not in own_origins:
            raise HTTPException(403, 'This server takes no requests from other sites.')
        length = request.headers.get('content-length', '')
        self._check_size(int(length) if length.isdecimal() else 0)

    def _identify(self, request: HTTPConnection) -> tuple[str | None, str]:
        holders: list[tuple[str | None, str]] = [(None, self.token), *self.guests.items()]
        for offered in _credentials(request):
            for name, token in holders:
                if secrets.compare_digest(offered.encode(), token.encode()):
                    return name, token
        raise HTTPException(401, 'Open the whole address that was printed, with its token.')

    def _check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise HTTPException(413, f'A request may hold at most {self.max_bytes:,} bytes.')

    def _limited(self, receive: Receive) -> Receive:
        """A body that comes in chunks states no length beforehand."""
        size = 0

        async def counting() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get('body', b''))
            self._check_size(size)
            return message

        return counting


def _with_headers(send: Send, request: HTTPConnection, token: str) -> Send:
    async def adding(message: Message) -> None:
        if message['type'] == 'http.response.start':
            headers = MutableHeaders(scope=message)
            headers.update(_RESPONSE_HEADERS)
            if 'token' in request.query_params:
                # A strict cookie is not sent on reloading a page that a mail's link has opened.
                cookie = f'{_cookie_name(request)}={token}; Path=/; HttpOnly; SameSite=Lax'
                headers.append('Set-Cookie', cookie)
        await send(message)

    return adding


def is_loopback(host: str) -> bool:
    try:
        return host == 'localhost' or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _host_of(request: HTTPConnection) -> SplitResult:
    try:
        return urlsplit(f'//{request.headers.get("host", "")}')
    except ValueError:
        raise HTTPException(400, 'The Host header names no host.') from None


def _cookie_name(request: HTTPConnection) -> str:
    """Servers on one host share their cookies, so each port gets a name of its own."""
    port = _host_of(request).netloc.rpartition(':')[2]
    return f'mmcompletr-{port if port.isdecimal() else 80}'


def _first_part(request: HTTPConnection) -> str:
    return request.scope['path'].removeprefix('/').partition('/')[0]


def _credentials(request: HTTPConnection) -> Iterator[str]:
    """Everything in the request that could be the token."""
    if 'token' in request.query_params:  # a withdrawn link must not open as the cookie's holder
        yield request.query_params['token']
        return
    yield _first_part(request)
    yield request.cookies.get(_cookie_name(request), '')
    scheme, _, value = request.headers.get('authorization', '').partition(' ')
    if scheme.lower() == 'bearer':
        yield value
    elif scheme.lower() == 'basic':
        try:
            yield base64.b64decode(value).decode().partition(':')[2]
        except ValueError:
            return
