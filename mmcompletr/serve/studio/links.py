"""The private links with which people open the studio."""

import html
import tempfile
import threading
import time
import webbrowser
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from ...annotations import InputError
from ...formats.files import json_bytes, read_json, write_atomically
from ...formats.values import expect, whole
from ..listening import new_token

VERSION_KEY, VERSION = 'mmcompletr_links', 1
_SECONDS_TO_START_A_BROWSER = 120


class Invitations:
    """The guests of this start. Each gets the same link as before, unless it was withdrawn.

    The tokens are kept among the user's own files, since a run's folder gets passed around.

    Attributes:
        tokens: By name. The guard reads this very dict.
    """

    def __init__(self, run_key: str, names: Sequence[str]) -> None:
        self._path = platformdirs.user_state_path('mmcompletr') / 'links' / f'{run_key}.json'
        self._kept = self._read() if names and self._path.exists() else {}
        self.tokens = {name: self._kept.setdefault(name, new_token()) for name in names}
        if names:
            self._write()

    @property
    def links(self) -> dict[str, str]:
        """From the server's root."""
        return {name: f'/?token={token}' for name, token in self.tokens.items()}

    def withdraw(self, name: str) -> None:
        if self.tokens.pop(name, None):
            del self._kept[name]
            self._write()

    def _read(self) -> dict[str, str]:
        stored = expect(read_json(self._path), dict, str(self._path))
        if whole(stored.get(VERSION_KEY), f'{self._path}: {VERSION_KEY}') > VERSION:
            raise InputError(f'{self._path} is from a newer mmcompletr: upgrade to open it.')
        return expect(stored.get('tokens'), dict, f'{self._path}: tokens')

    def _write(self) -> None:
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        write_atomically(self._path, json_bytes({VERSION_KEY: VERSION, 'tokens': self._kept}))


def check_names(owner: str, guests: Sequence[str]) -> None:
    names = [name.strip().casefold() for name in (owner or 'Owner', *guests)]
    if not all(names[1:]) or len(set(names)) < len(names):
        raise InputError('--invite needs a different name for each person, and none that is yours.')


def open_in_browser(address: str) -> threading.Thread:
    """Through a private page that redirects, since every user can read a command line."""

    def visit() -> None:
        # Browsers in a sandbox, as Ubuntu's are, see neither the temporary nor hidden folders.
        with tempfile.TemporaryDirectory(prefix='mmcompletr-', dir=Path.home()) as folder:
            page = Path(folder, 'studio.html')
            page.write_text(f'<meta http-equiv="refresh" content="0; url={html.escape(address)}">')
            webbrowser.open(page.as_uri())
            time.sleep(_SECONDS_TO_START_A_BROWSER)

    # Some browsers return only when they close.
    (thread := threading.Thread(target=visit, daemon=True)).start()
    return thread
