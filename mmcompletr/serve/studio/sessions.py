"""The sessions that the studio and its trainer open, both under the studio's lock."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ...annotations import Annotations, Image
from ...apis.locking import borrowed
from ...apis.new_photos import joined_by
from ...apis.session import Session
from ...completion.assessment import Assessment, Assessor
from ...completion.auditing import plan_audit
from ...completion.regions import Region
from ...completion.review.journal import Entry
from .ledger import Ledger, Said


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

    def has_decided_on(self, photo: Image) -> bool:
        return photo.file_name in self._decisions

    def admit(self, photos: list[Image], device: str | None) -> None:
        """Let the model search new photos, which then belong to the run."""
        joined = joined_by(photos, self._findings, self._folder, device)
        self._adopt(Assessor(replace(joined, joined=self._findings.joined + joined.joined)))
        self._forget('_audit')
        self.save()


class LiveSession(StudioSession):
    """It shares the ledger's journal, and learns of what is new there when it catches up."""

    def follow(self, ledger: Ledger) -> None:
        self._ledger, self._journal = ledger, ledger.journal

    def catch_up(self, said: Said) -> None:
        self._forget('_assessment', '_audit', '_quality', 'advice')
        self._decisions = said.decisions

    @cached_property
    def advice(self) -> str:
        return super().advice

    @property
    def assessment(self) -> Assessment:
        return self._assessment

    def audit(self, count: int = 20) -> list[Region]:
        """A look at the audit does not start it: it is planned anew until a region is reported."""
        audit = self._audit
        if audit and not audit.reports and audit.plan.decisions != self._decisions:
            self._record(plan_audit(self._assessment, self._seed))
        return super().audit(count)

    def abandon(self) -> None:
        """Close without saving. The journal holds all that was said."""
        self._unsaved = False
        self.close()

    def _record(self, entry: Entry) -> None:
        self._ledger.append(entry)
        self._forget('_audit')
