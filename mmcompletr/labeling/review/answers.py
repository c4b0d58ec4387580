"""Turning the entries of a journal into decisions and evidence."""

from collections.abc import Iterator
from dataclasses import replace

from boltons.iterutils import bucketize

from ...annotations import Annotations, Boxes
from ..merging import is_new
from .applying import Reviewed, apply_decisions
from .decisions import (
    ACCEPTED,
    REJECTED,
    UNDECIDED,
    Decisions,
    ImageDecisions,
    NamedBox,
    as_boxes,
    merged,
    positions_by_name,
)
from .disagreements import prevailing
from .journal import Answer, Edit, Journal, RegionReport

# A box on an image, by which the answers on it are grouped.
Subject = tuple[str, NamedBox | None]


def decisions_in(journal: Journal, start: int = 0) -> Iterator[tuple[str, ImageDecisions]]:
    """Those that the entries from ``start`` make, each in the light of the whole journal."""
    by_subject = bucketize(journal.all(Answer), _subject)
    last_word = dict(zip(by_subject, prevailing(by_subject.values()), strict=True))
    reports = bucketize(journal.all(RegionReport), _region)
    for entry in journal.entries[start:]:
        if isinstance(entry, Answer):
            answers = by_subject[_subject(entry)]
            yield entry.file_name, _decided(answers, last_word[_subject(entry)])
        elif isinstance(entry, RegionReport):
            earlier = (box for report in reports[_region(entry)] for box in report.new)
            verdicts = dict.fromkeys(earlier, UNDECIDED) | dict.fromkeys(entry.new, ACCEPTED)
            yield entry.file_name, ImageDecisions(verdicts)
        elif isinstance(entry, Edit):
            yield entry.file_name, entry.decided


def evidence_from(labels: Annotations, decisions: Decisions, journal: Journal) -> Reviewed:
    """With what only the journal knows: the audited regions, and which boxes were corrected."""
    reviewed = apply_decisions(labels, decisions)
    moved = (
        (answer.file_name, answer.said._replace(xywh=answer.shown.xywh))
        for answer in {_subject(answer): answer for answer in journal.all(Answer)}.values()
        if answer.shown and answer.said and answer.shown.xywh != answer.said.xywh
        if answer.said in decisions.get(answer.file_name, ImageDecisions()).verdicts
    )
    corrected = as_boxes(reviewed.labels, moved)
    return replace(
        reviewed,
        rejected=reviewed.rejected[is_new(reviewed.rejected, corrected)],
        complete_regions=regions_of(latest_reports(journal), labels),
        corrected=corrected,
    )


def latest_reports(journal: Journal, start: int = 0) -> list[RegionReport]:
    """One for each region."""
    return list({_region(report): report for report in journal.all(RegionReport, start)}.values())


def regions_of(reports: list[RegionReport], labels: Annotations) -> Boxes:
    images = positions_by_name(labels)
    listed = [report for report in reports if report.file_name in images]
    return Boxes.of([r.xywh for r in listed], image=[images[r.file_name] for r in listed])


def for_training(labels: Annotations, decisions: Decisions, journal: Journal) -> Decisions:
    """Those on these images, less the audit's, which could not judge a model that knew them."""
    withdrawn = (
        (report.file_name, ImageDecisions(dict.fromkeys(report.new, UNDECIDED)))
        for report in latest_reports(journal)
    )
    listed = positions_by_name(labels)
    return {name: d for name, d in merged(decisions.items(), withdrawn).items() if name in listed}


def _subject(answer: Answer) -> Subject:
    return answer.file_name, answer.shown or answer.said


def _region(report: RegionReport) -> tuple:
    return report.file_name, report.xywh


def _decided(answers: list[Answer], last_word: Answer) -> ImageDecisions:
    verdicts = {box: UNDECIDED for each in answers for box in (each.shown, each.said) if box}
    # A candidate that was only renamed or corrected must not become a negative example.
    if last_word.shown and (answers[0].standing or not last_word.said):
        verdicts[last_word.shown] = REJECTED
    if last_word.said:
        verdicts[last_word.said] = ACCEPTED
    return ImageDecisions(verdicts)
