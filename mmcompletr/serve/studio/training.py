"""Running a long job in a process of its own, and saying how far it is."""

import multiprocessing
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

from ...annotations import InputError
from ...apis.session import Session
from ...apis.startup import prepare_process
from ...runs.detection_log import DetectionLog
from ...runs.locking import borrowed

# Starts each of a job's lines that the user should still see when it is done.
NOTE = 'note: '
_STAGE = re.compile(r'^(.+): (\d+) of ([1-9]\d*) after .*, about ([\d:]+) left$', re.MULTILINE)
_NICENESS = 10


class Training:
    """One run of a ``job``, which must pickle. It runs until ``when_done`` has returned.

    Attributes:
        problem: What went wrong, if anything.
    """

    def __init__(
        self, title: str, job: Callable[[], None], log: Path, when_done: Callable[[], None]
    ) -> None:
        self._title, self._log, self._start = title, log, time.monotonic()
        self.problem, self._stopped = '', False
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_bytes(b'')
        self._process = multiprocessing.get_context('spawn').Process(target=_work, args=(job, log))
        self._process.start()
        self._waiter = threading.Thread(target=self._wait, args=[when_done], daemon=True)
        self._waiter.start()

    @property
    def running(self) -> bool:
        return self._waiter.is_alive()

    @property
    def progress(self) -> str:
        if not (stages := _STAGE.findall(self._printed)):
            minutes = int(time.monotonic() - self._start) // 60
            return f'{self._title} for {minutes} min' if minutes else self._title
        stage, done, total, left = stages[-1]
        seconds = sum(int(part) * 60**i for i, part in enumerate(reversed(left.split(':'))))
        return (
            f'{stage}: {int(done) / int(total):.0%}, about {max(round(seconds / 60), 1)} min left'
        )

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
        self._process.join()
        if self._stopped:
            return
        if self._process.exitcode:
            last = self._printed.strip().rpartition('\n')[2]
            self.problem = f'{self._title} failed, and your boxes are safe. {last} See {self._log}.'
        try:
            when_done()
        except (InputError, OSError) as error:
            self.problem = self.problem or str(error)


class Search:
    """Passes on to a session what its first model, or a search of new photos, has found so far."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._log: DetectionLog | None = None
        if session.trained:
            self._class_ids = session.learn().findings.class_ids
        else:
            self._class_ids = session.evidence.class_ids
            self._log = DetectionLog(session.folder.detections)

    def follow(self) -> bool:
        """Whether there was anything new."""
        self._log = self._log or DetectionLog.under_way(self._session.folder)
        found = self._log.new(self._session.photos) if self._log else {}
        # A stopped training may have left some that have other classes.
        count = len(self._class_ids)
        found = {name: b for name, b in found.items() if b.class_probs.shape[1] in (0, count)}
        if found:
            self._session.add_detections(found, self._class_ids)
        return bool(found)


def work_on(
    run: Path, images: Path, config: Path | None, device: str | None, only_search: bool
) -> None:
    """The job that trains or searches. It only reads the log, to which the studio adds."""
    prepare_process(own_config=bool(config))
    with borrowed(run):
        session = Session.start(run, images, device=device)
        if only_search:
            session.search(config=config, device=device)
        elif not session.train(config=config, device=device):
            print(f'{NOTE}The new model agreed less with your boxes, so the earlier one stays.')


def _work(job: Callable[[], None], log: Path) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the studio, which then stops this
    threading.Thread(target=_end_with_the_studio, daemon=True).start()
    if sys.platform != 'win32':
        os.nice(_NICENESS)
    sys.stdout = sys.stderr = log.open('a', buffering=1, encoding='utf-8', errors='replace')
    for descriptor in (1, 2):  # for workers and compiled libraries
        os.dup2(sys.stderr.fileno(), descriptor)
    try:
        job()
    except (InputError, OSError) as error:
        sys.exit(' '.join(str(error).split()))


def _end_with_the_studio() -> None:
    """Whose lock this works under. On Windows, waiting on stdin would hold up every worker."""
    studio = multiprocessing.parent_process()
    assert studio
    studio.join()
    os._exit(1)
