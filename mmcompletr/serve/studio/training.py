"""Starting the trainer, and saying how far it is."""

import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ...annotations import InputError

_TRAINER = f'{__package__}.trainer'
# Starts each of the trainer's lines that the user should still see when it is done.
NOTE = 'note: '
_STAGE = re.compile(r'^(.+): (\d+) of ([1-9]\d*) after', re.MULTILINE)


class Training:
    """One run of the trainer. It counts as running until ``when_done`` has returned.

    Attributes:
        problem: What went wrong, if anything.
    """

    def __init__(
        self, title: str, arguments: Sequence[str], log: Path, when_done: Callable[[], None]
    ) -> None:
        self._title, self._log, self._start = title, log, time.monotonic()
        self.problem, self._stopped = '', False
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
    def running(self) -> bool:
        return self._waiter.is_alive()

    @property
    def progress(self) -> str:
        minutes = int(time.monotonic() - self._start) // 60
        spent = f'{self._title} for {minutes} min' if minutes else self._title
        if not (stages := _STAGE.findall(self._printed)):
            return spent
        stage, done, total = stages[-1]
        return f'{spent} ({stage.lower()}: {int(done) / int(total):.0%})'

    @property
    def notes(self) -> list[str]:
        lines = self._printed.splitlines()
        return [line.removeprefix(NOTE) for line in lines if line.startswith(NOTE)]

    def stop(self) -> None:
        self._stopped = True
        self._process.kill()
        self._waiter.join()

    @property
    def _printed(self) -> str:
        return self._log.read_text('utf-8', 'replace') if self._log.exists() else ''

    def _wait(self, when_done: Callable[[], None]) -> None:
        with self._process:
            failed = self._process.wait()
        if self._stopped:
            return
        if failed:
            last = self._printed.strip().rpartition('\n')[2]
            self.problem = f'{self._title} failed, and your boxes are safe. {last} See {self._log}.'
        try:
            when_done()
        except (InputError, OSError) as error:
            self.problem = self.problem or str(error)
