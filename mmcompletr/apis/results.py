"""Writing a completion into a run folder."""

import hashlib
from dataclasses import replace

from ..annotations import Boxes
from ..formats.files import MANIFEST, write_atomically
from ..formats.pictures import write_pictures
from ..fusion import Consensus
from ..labeling.advice import next_step
from ..labeling.assessment import Assessment
from ..labeling.estimates import quality_of
from ..labeling.evidence import Evidence
from ..labeling.learned import Learned, read_about
from ..labeling.log import EventLog
from ..labeling.questions import doubt_ahead
from ..labeling.result import Completion
from ..runs.folder import RunFolder
from ..runs.outputs import write_result
from ..runs.publishing import draft_labels, lend_to_draft, publish
from ..web import write_report
from .configs import write_detector_config
from .counts import counts_table, write_estimates
from .fusion import write_annotators
from .methods import methods_text, pretrained_in
from .outlining import Outlining, objects_table
from .splitting import added_to_held_out


def write_assessment(
    assessment: Assessment,
    folder: RunFolder,
    to: str | None = None,
    fingerprint: str | None = None,
    outlining: Outlining | None = None,
    pictures: bool = False,
) -> Completion:
    """As :func:`write_completion`, with what the audit measured and what the model has learned.

    Once a run has ``pictures``, they follow its labels until they are deleted.
    """
    findings, evidence, quality = assessment.findings, assessment.evidence, quality_of(assessment)
    has_model = folder.read_record().get('command') == 'complete'
    completion = replace(assessment.completion, trained=has_model)
    completion, outlines = (outlining or Outlining()).apply(
        completion, folder, assessment.detections, retrained=bool(fingerprint)
    )
    outlines.draft_in(folder)
    if pictures or (folder.pictures / MANIFEST).exists():
        lend_to_draft(folder, folder.pictures)
        write_pictures(completion.completed, folder.draft.pictures)
    if has_model:
        _write_model(assessment, folder)
        completion = _noting(
            completion, [*added_to_held_out(completion.given, completion.accepted)]
        )
    if quality or completion.answers:
        step = next_step(quality, doubt_ahead(assessment))
        completion = replace(completion, quality=quality, next_step=step.text)
    if chosen := [completion.given.class_names[label] for label in sorted(assessment.chosen)]:
        completion = _noting(completion, [f'The threshold of {", ".join(chosen)} was set by hand.'])
    models = findings.pretrained or pretrained_in(folder.draft.config, folder.config)
    write_atomically(folder.draft.methods, methods_text(completion, evidence, models))
    if findings.consensus:
        write_annotators(findings.consensus, folder.draft.annotators)
    elif folder.annotators.exists() and not fingerprint:  # its votes are not at hand
        write_atomically(folder.draft.annotators, folder.annotators.read_bytes())
    # The annotators' boxes have the labels of the given classes.
    labels = evidence.classes.labels_of(findings.given.class_names)
    consensus = findings.consensus if labels.tolist() == [*range(len(labels))] else None
    return write_completion(
        completion, folder, to, consensus, evidence, fingerprint, assessment.detections
    )


def write_completion(
    completion: Completion,
    folder: RunFolder,
    to: str | None,
    consensus: Consensus | None = None,
    evidence: Evidence | None = None,
    fingerprint: str | None = None,
    detections: Boxes | None = None,
) -> Completion:
    """Add the labels and the report to the draft of a folder that we are ``writing``; publish it.

    Args:
        fingerprint: Of the training behind the model, if the draft holds one.
        detections: The model's, including those that people have settled.

    Returns:
        The completion, with notes on what the formats could not hold and on what was replaced.
    """
    draft, inputs = folder.draft, completion.given.input_files
    notes = draft_labels(folder, completion.completed, 'completed', to, inputs)
    notes += write_result(completion.candidates, draft.root, 'candidates')
    write_atomically(draft.counts, counts_table(completion.completed))
    write_atomically(draft.objects, objects_table(completion))
    if completion.quality:
        write_estimates(completion.quality, draft.estimates, draft.totals)
    if consensus and not draft.annotators.exists():
        write_annotators(consensus, draft.annotators)
    completion = _noting(completion, notes)
    lend_to_draft(folder, folder.report)
    write_report(
        draft.root,
        completion=completion,
        consensus=consensus,
        evidence=evidence,
        detections=detections,
        log=EventLog(folder.events),
        home=folder.root,
    )
    shows = state_of(evidence) if evidence else None
    return _noting(completion, publish(folder, fingerprint, shows))


def state_of(evidence: Evidence) -> str:
    """Changes with the events in force, and with the photos in the run."""
    photos = [(image.file_name, image.digest) for image in evidence.given.images]
    state = [event.id for event in evidence.events], photos
    return hashlib.sha256(ascii(state).encode()).hexdigest()


def _write_model(assessment: Assessment, folder: RunFolder) -> None:
    """With what it has learned. The config for a detector follows the classes."""
    draft, learned, images = folder.draft, Learned.of(assessment), assessment.findings.images
    model = draft.weights if (is_new := draft.weights.exists()) else folder.weights
    about = read_about(model)
    before = tuple(each['name'] for each in about.get('learned', about)['categories'])
    learned.write(model, draft.weights)
    outdated = is_new or before != assessment.labels.class_names
    if images and outdated and not draft.detector_config.exists():
        write_detector_config(assessment.labels, images, folder, into=draft)


def _noting(completion: Completion, notes: list[str]) -> Completion:
    return replace(completion, given=completion.given.noting(*notes))
