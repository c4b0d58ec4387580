"""Starting the trainer, and saying how far it is."""

import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

_TRAINER = f'{__package__}.trainer'
# Starts each of the trainer's lines that the user should still see when it is done.
NOTE = 'note: '
_FORECAST = re.compile(r'should take (about .*)\.')


class Training:
    """One run of the trainer. ``when_done`` is called in a thread, with whether it succeeded."""

    def __init__(
        self, title: str, arguments: Sequence[str], log: Path, when_done: Callable[[bool], None]
    ) -> None:
        self._title, self._log, self._start = title, log, time.monotonic()
        self._stopped = False
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open('wb') as output:
            self._process = subprocess.Popen(
                [sys.executable, '-u', '-X', 'utf8', '-m', _TRAINER, *arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Ctrl-C is for the studio, which then stops it
            )
        self._waiter = threading.Thread(target=self._wait, args=[when_done], daemon=True)
        self._waiter.start()

    @property
    def progress(self) -> str:
        minutes = int(time.monotonic() - self._start) // 60
        spent = f'{minutes} min so far' if minutes else 'just started'
        forecast = _FORECAST.search(self._printed)
        return f'{self._title}: {spent}' + (f', {forecast[1]} in all' if forecast else '')

    @property
    def notes(self) -> list[str]:
        lines = self._printed.splitlines()
        return [line.removeprefix(NOTE) for line in lines if line.startswith(NOTE)]

    @property
    def failure(self) -> str:
        last = self._printed.strip().rpartition('\n')[2]
        return f'{self._title} failed, and your boxes are safe. {last} (See {self._log}.)'

    @property
    def _printed(self) -> str:
        return self._log.read_text('utf-8', 'replace')

    def stop(self) -> None:
        self._stopped = True
        self._process.kill()
        self._waiter.join()

    def _wait(self, when_done: Callable[[bool], None]) -> None:
        status = self._process.wait()
        assert self._process.stdin
        self._process.stdin.close()
        if not self._stopped:
            when_done(status == 0)
