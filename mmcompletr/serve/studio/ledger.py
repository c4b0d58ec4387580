"""All that people have said. It is on the disk before anyone is told that it is saved."""

import threading
from collections import defaultdict

from ...annotations import Annotations
from ...completion.review.answers import decisions_in
from ...completion.review.decisions import ImageDecisions, NamedBox, merged
from ...completion.review.journal import Edit, Entry, Journal
from ...completion.review.review_file import Json, box_json, image_json
from ...completion.review.runs import Kept
from .folder import StudioFolder


class Ledger:
    """Writing to it never waits for a model.

    Attributes:
        revision: How many entries of the journal the ``decisions`` take in, at least.
    """

    def __init__(self, folder: StudioFolder, labels: Annotations) -> None:
        self.journal, kept = Journal(folder.journal), Kept.read(folder.decisions, labels)
        self.decisions, self.revision = kept.with_answers(self.journal), len(self.journal.entries)
        if kept.answers > self.revision:  # the journal was deleted
            kept._replace(answers=self.revision).write(folder.decisions)
        self._vouched: dict[str, frozenset[NamedBox]] = defaultdict(frozenset)
        for edit in self.journal.all(Edit):
            self._note_vouching(edit)
        self._writing = threading.Lock()

    def append(self, *entries: Entry) -> None:
        with self._writing:
            try:
                for entry in entries:
                    self.journal.append(entry)
            finally:
                for edit in self.journal.all(Edit, self.revision):
                    self._note_vouching(edit)
                later = decisions_in(self.journal, self.revision)
                self.decisions = merged(self.decisions.items(), later)
                self.revision = len(self.journal.entries)

    def entry(self, name: str) -> Json:
        """As in a review file. A box is ``vouched`` if only a declaration accepted it."""
        decided, vouched = self.decisions.get(name, ImageDecisions()), self._vouched[name]
        boxes = [
            box_json(box, verdict=verdict, vouched=box in vouched)
            for box, verdict in decided.verdicts.items()
        ]
        return image_json(name, ImageDecisions({}, decided.complete, decided.complete_classes)) | {
            'boxes': boxes
        }

    def _note_vouching(self, edit: Edit) -> None:
        decided, vouched = edit.decided, self._vouched[edit.file_name]
        declares = decided.complete or any(decided.complete_classes.values())
        change = vouched.union if declares else vouched.difference
        self._vouched[edit.file_name] = change(decided.verdicts)
