"""How a run stands between two answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from ..annotations import InputError
from .advice import Step, next_step
from .assessment import Assessment, Assessor
from .audit import Region
from .auditing import Audit
from .doubts import Reason, doubts_on_given
from .findings import Findings
from .quality import Quality
from .questions import Question, choose, doubt_ahead
from .review import Decisions
from .review.answers import evidence_from
from .review.journal import Journal, RegionReport
from .review.statements import Speaker


@dataclass(frozen=True, eq=False)
class Situation:
    """What follows from a run's findings and from what people have said. It writes nothing.

    Each part is worked out once, when it is first needed. Whoever adds an entry to the journal
    therefore goes on with the situation :meth:`after` it.

    Attributes:
        decisions: Those that the run folder keeps, with the journal's on top.
        doubts: Gives those on the given boxes, which no answer changes.
    """

    assessor: Assessor
    journal: Journal
    decisions: Decisions
    doubts: Callable[[], dict[Reason, np.ndarray]]

    @classmethod
    def of(cls, findings: Findings, journal: Journal, decisions: Decisions) -> Situation:
        assessor = Assessor(findings)
        return cls(assessor, journal, decisions, cache(partial(doubts_on_given, assessor)))

    def after(self, decisions: Decisions) -> Situation:
        return replace(self, decisions=decisions)

    @property
    def findings(self) -> Findings:
        return self.assessor.findings

    @cached_property
    def assessment(self) -> Assessment:
        evidence = evidence_from(self.findings.given, self.decisions, self.journal)
        return self.assessor.assess(evidence)

    @cached_property
    def audit(self) -> Audit | None:
        return Audit.under_way(self.journal, self.findings.given)

    @cached_property
    def quality(self) -> Quality | None:
        return self.audit.quality(self.assessment, self.journal) if self.audit else None

    @cached_property
    def advice(self) -> Step:
        return next_step(self.quality, doubt_ahead(self.assessment))

    def questions(self, count: int) -> list[Question]:
        return choose(self.assessment, self.doubts(), count)

    def speaker(self, name: str) -> Speaker:
        return Speaker(name, self.findings.given, self.decisions)

    def report(self, by: str, region: Region, objects: object) -> RegionReport:
        """The journal's entry for the ``objects`` in one of the audit's regions."""
        audit = self.audit
        if not audit or not isinstance(region, Region) or region not in audit.plan.regions:
            raise InputError(f'Report on one of the regions from `audit`, not {region!r}.')
        earlier = audit.brought_in_by(region)
        return self.speaker(by).report(region.file_name, region.bbox, objects, earlier)
