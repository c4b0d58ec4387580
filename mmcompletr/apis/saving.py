"""Bringing a finished run's outputs up to date with what people have said."""

from ..formats.files import write_atomically
from ..labeling.result import Completion
from ..labeling.situation import Situation
from ..runs.folder import RunFolder
from .configs import write_detector_config
from .results import write_assessment


def save_situation(
    situation: Situation, folder: RunFolder, *, with_findings: bool, trained_on: str | None = None
) -> Completion:
    """Complete the draft of a folder that we are ``writing``, and publish it.

    Args:
        with_findings: They differ from those in the folder.
        trained_on: The fingerprint of the training behind the draft's model, if it has one.
    """
    findings, labels = situation.findings, situation.assessment.labels
    if with_findings:
        findings.save(folder.draft.findings)
    if not findings.consensus and folder.annotators.exists():  # of an earlier release's run
        write_atomically(folder.draft.annotators, folder.annotators.read_bytes())
    if findings.images and labels.class_names != findings.given.class_names:
        write_detector_config(labels, findings.images, folder, into=folder.draft)
    return write_assessment(situation.assessment, situation.journal, folder, fingerprint=trained_on)
