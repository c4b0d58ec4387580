"""Turning a session's answers into decisions, and weighing people who disagree."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from boltons.iterutils import bucketize

from ...annotations import Annotations, Boxes, Category, Image
from ...fusion.class_model import fit_classes
from ...fusion.votes import Votes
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
from .journal import Answer, Edit, Journal, RegionReport

# Between people whom nothing else tells apart, the later one has these odds.
_LATER_ODDS = 2

# A box on an image, by which the answers on it are grouped.
Subject = tuple[str, NamedBox | None]


def decisions_in(journal: Journal, start: int = 0) -> Iterator[tuple[str, ImageDecisions]]:
    """Those that the entries from ``start`` make, each in the light of the whole journal."""
    by_subject = bucketize(journal.all(Answer), _subject)
    prevailing, reports = _prevailing(by_subject), bucketize(journal.all(RegionReport), _region)
    for entry in journal.entries[start:]:
        if isinstance(entry, Answer):
            answers = by_subject[_subject(entry)]
            yield entry.file_name, _decided(answers, prevailing[_subject(entry)])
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


def _decided(answers: list[Answer], prevailing: Answer) -> ImageDecisions:
    verdicts = {box: UNDECIDED for each in answers for box in (each.shown, each.said) if box}
    # A candidate that was only renamed or corrected must not become a negative example.
    if prevailing.shown and (answers[0].standing or not prevailing.said):
        verdicts[prevailing.shown] = REJECTED
    if prevailing.said:
        verdicts[prevailing.said] = ACCEPTED
    return ImageDecisions(verdicts)


def _prevailing(by_subject: Mapping[Subject, list[Answer]]) -> dict[Subject, Answer]:
    """Each person's last word counts. Between people, BDC's model of confusions decides."""
    last_words = [
        [answer for answer in answers if answer is {a.by: a for a in answers}[answer.by]]
        for answers in by_subject.values()
    ]
    if any(len(set(map(_class_name, answers))) > 1 for answers in last_words):
        last_words = list(_likeliest(last_words))
    return {subject: answers[-1] for subject, answers in zip(by_subject, last_words, strict=True)}


def _likeliest(groups: list[list[Answer]]) -> Iterator[list[Answer]]:
    """Of each box's answers, those that name its likeliest class. No object is a class too."""
    answers = [answer for group in groups for answer in group]
    names, labels = np.unique([_class_name(answer) for answer in answers], return_inverse=True)
    people, annotators = np.unique([answer.by for answer in answers], return_inverse=True)
    members = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    # Each box stands for an image of its own, which only those who answered have seen.
    ballots = Annotations(
        tuple(Image(i, str(i)) for i in range(len(groups))),
        tuple(map(Category, range(len(names)), names)),
        Boxes.of(np.ones((len(answers), 4)), image=members, label=labels, annotator=annotators),
        tuple(people),
    )
    hint = np.full((len(groups), len(names)), -np.inf)
    hint[members, labels] = 0
    last = np.flatnonzero(np.diff(members, append=-1))
    hint[members[last], labels[last]] = np.log(_LATER_ODDS)
    chances, _ = fit_classes(Votes.of(ballots), members, np.ones(len(groups)), hint)
    for group, name in zip(groups, names[chances.argmax(axis=1)], strict=True):
        yield [answer for answer in group if _class_name(answer) == name]


def _class_name(answer: Answer) -> str:
    return answer.said.class_name if answer.said else ''
