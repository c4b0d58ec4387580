"""Writing a completion into a run folder."""

from collections.abc import Sequence
from dataclasses import replace

from ..formats.files import write_atomically
from ..fusion import Consensus
from ..labeling.advice import next_step
from ..labeling.assessment import Assessment
from ..labeling.auditing import Audit
from ..labeling.learned import Learned
from ..labeling.questions import doubt_ahead
from ..labeling.result import Completion
from ..labeling.review import Reviewed
from ..labeling.review.journal import Journal
from ..runs.folder import RunFolder
from ..runs.outputs import write_result
from ..runs.publishing import lend_to_draft, publish
from ..web import write_report
from .counts import counts_table, write_estimates
from .fusion import write_annotators
from .label_drafts import draft_labels
from .splitting import added_to_held_out


def write_assessment(
    assessment: Assessment,
    journal: Journal,
    folder: RunFolder,
    to: str | None = None,
    fingerprint: str | None = None,
) -> Completion:
    """As :func:`write_completion`, with what the audit measured and what the model has learned."""
    completion, audit = assessment.completion, Audit.under_way(journal, assessment.labels)
    quality = audit.quality(assessment, journal) if audit else None
    completion = _noting(completion, [*added_to_held_out(completion.given, completion.accepted)])
    if quality or completion.answers:
        step = next_step(quality, doubt_ahead(assessment))
        completion = replace(completion, quality=quality, next_step=step.text)
    model = folder.draft.weights if folder.draft.weights.exists() else folder.weights
    Learned.of(assessment).write(model, folder.draft.weights)
    findings, evidence = assessment.assessor.findings, assessment.evidence
    if findings.chosen:
        note = f"The threshold of {', '.join(findings.chosen)} was set with the report's slider."
        completion = _noting(completion, [note])
    return write_completion(
        completion, folder, to, findings.consensus, evidence, fingerprint, findings.arguments
    )


def write_completion(
    completion: Completion,
    folder: RunFolder,
    to: str | None,
    consensus: Consensus | None = None,
    reviewed: Reviewed | None = None,
    fingerprint: str | None = None,
    arguments: Sequence[str] = (),
) -> Completion:
    """Add the labels and the report to the draft of a folder that we are ``writing``; publish it.

    Args:
        fingerprint: Of the training behind the model, if the draft holds one.
        arguments: Those with which the command would make this again.

    Returns:
        The completion, with notes on what the formats could not hold and on what was replaced.
    """
    draft, inputs = folder.draft, (reviewed.labels if reviewed else completion.given).input_files
    notes = draft_labels(folder, completion.completed, 'completed', to, inputs)
    notes += write_result(completion.candidates, draft.root, 'candidates')
    write_atomically(draft.counts, counts_table(completion.completed))
    if completion.quality:
        write_estimates(completion.quality, draft.estimates, draft.totals)
    if consensus:
        write_annotators(consensus, draft.annotators)
    completion = _noting(completion, notes)
    lend_to_draft(folder, folder.report)
    write_report(
        draft.root,
        completion=completion,
        consensus=consensus,
        reviewed=reviewed,
        home=folder.root,
        arguments=arguments,
    )
    return _noting(completion, publish(folder, fingerprint))


def _noting(completion: Completion, notes: list[str]) -> Completion:
    return replace(completion, given=completion.given.noting(*notes))
