"""The sessions that the studio and its trainer open, both under the studio's lock."""

from dataclasses import replace
from pathlib import Path

from ...annotations import Annotations, Image
from ...apis.locking import borrowed
from ...apis.new_photos import joined_by
from ...apis.session import Session
from ...completion.assessment import Assessment, Assessor
from ...completion.review.journal import Entry
from .ledger import Ledger


class StudioSession(Session):
    def __init__(self, run: Path, images: Path, annotator: str = '') -> None:
        with borrowed(run):
            super().__init__(run, images=images, annotator=annotator)

    @property
    def given(self) -> Annotations:
        """The run's images, classes and boxes, before any decision."""
        return self._findings.given

    @property
    def drawn(self) -> Annotations:
        """Likewise, before any fusion."""
        consensus = self._findings.consensus
        return consensus.labels if consensus else self.given

    def admit(self, photos: list[Image], device: str | None) -> None:
        """Let the model search new photos, which then belong to the run."""
        joined = joined_by(photos, self._findings, self._folder, device)
        self._adopt(Assessor(replace(joined, joined=self._findings.joined + joined.joined)))
        self._forget('_audit')
        self.save()


class LiveSession(StudioSession):
    """It shares the ledger's journal, and learns of the edits there when it catches up."""

    def follow(self, ledger: Ledger) -> None:
        self._ledger, self._journal, self._revision = ledger, ledger.journal, -1

    def catch_up(self) -> None:
        if (revision := self._ledger.revision) != self._revision:
            self._revision, self._unsaved = revision, revision != self._kept.answers
            self._forget('_decisions', '_assessment', '_audit', '_quality')

    @property
    def assessment(self) -> Assessment:
        return self._assessment

    def abandon(self) -> None:
        """Close without saving, as the folder has a newer result."""
        self._unsaved = False
        self.close()

    def _record(self, entry: Entry) -> None:
        self._ledger.append(entry)
        self.catch_up()
