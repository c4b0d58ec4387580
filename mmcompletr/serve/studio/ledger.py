"""All that people have said. It is on the disk before anyone is told that it is saved."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from ...annotations import Annotations
from ...labeling.review.answers import decisions_in
from ...labeling.review.decisions import Decisions, ImageDecisions, NamedBox, merged
from ...labeling.review.journal import Edit, Entry, Journal
from ...labeling.review.review_file import Json, box_json, image_json
from ...labeling.review.runs import Kept
from .folder import StudioFolder

Vouched = Mapping[str, frozenset[NamedBox]]


@dataclass(frozen=True, eq=False)
class Said:
    """What the journal's first so many ``entries`` amount to.

    Attributes:
        vouched: By photo, the boxes that were accepted only by declaring it complete.
    """

    entries: int
    decisions: Decisions
    vouched: Vouched

    def entry(self, name: str) -> Json:
        """As in a review file."""
        decided, vouched = self.decisions.get(name, ImageDecisions()), self.vouched.get(name, ())
        boxes = [
            box_json(box, verdict=verdict, vouched=box in vouched)
            for box, verdict in decided.verdicts.items()
        ]
        return dict(image_json(name, replace(decided, verdicts={})), boxes=boxes)


class Ledger:
    """Writing to it never waits for a model."""

    def __init__(self, folder: StudioFolder, labels: Annotations) -> None:
        self.journal = journal = Journal(folder.journal)
        decisions = Kept.to_go_on_from(folder.decisions, labels, journal).with_answers(journal)
        self.said = Said(len(journal.entries), decisions, _vouched({}, journal.all(Edit)))
        self._writing = threading.Lock()

    def append(self, *entries: Entry) -> None:
        with self._writing:
            said, journal = self.said, self.journal
            try:
                for entry in entries:
                    journal.append(entry)
            finally:  # a full disk may have taken some
                self.said = Said(
                    len(journal.entries),
                    merged(said.decisions.items(), decisions_in(journal, said.entries)),
                    _vouched(said.vouched, journal.all(Edit, said.entries)),
                )


def _vouched(earlier: Vouched, edits: Iterable[Edit]) -> Vouched:
    vouched = dict(earlier)
    for edit in edits:
        decided, boxes = edit.decided, vouched.get(edit.file_name, frozenset())
        declares = decided.complete or any(decided.complete_classes.values())
        vouched[edit.file_name] = (boxes.union if declares else boxes.difference)(decided.verdicts)
    return vouched
