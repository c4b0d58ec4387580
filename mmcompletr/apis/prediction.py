"""Applying a finished run to new images."""

from pathlib import Path

from ..formats.loading import StrPath, unlabelled_images
from ..labeling.assessment import Assessment
from ..labeling.findings import Findings
from ..labeling.result import Completion
from ..runs.folder import RunFolder
from ..runs.migrations import open_log
from ..runs.photos import with_digests
from ..runs.publishing import writing
from .completer import Completer
from .outlining import Outlining
from .results import write_assessment


def predict(
    run: StrPath,
    images: StrPath,
    out: StrPath,
    *,
    threshold: float | None = None,
    device: str | None = None,
    to: str | None = None,
    outlines: bool | None = None,
    pixel_size: str | None = None,
) -> Completion:
    """Find the objects in every image below ``images``, and write them into ``out``.

    Args:
        run: Whatever :class:`Completer` takes: a finished run, a detector or a work folder.
        threshold: One score from which boxes are accepted, instead of the run's.
        device: Such as 'cpu' or 'cuda:1'. By default CUDA, if there is one.
        to: A second format for the labels.
        outlines: Give each object an outline. By default if the run's objects have them.
        pixel_size: Such as '0.2 mm', for the sizes in ``objects.csv``.
    """
    folder, photos = RunFolder(Path(out)), unlabelled_images(images)
    outlining = Outlining.checked(outlines, pixel_size, device, run)
    completer = Completer(run, threshold=threshold, device=device)
    paths = [image.path for image in photos.images if image.path]
    with writing(folder, 'predict', [*folder.results(to), folder.findings], paths):
        given = with_digests(photos.replace(categories=completer.categories))
        found = completer.candidates(paths)
        findings = Findings(given, found, completer.thresholds, images=Path(images).resolve())
        findings.save(folder.draft.findings)
        said = open_log(folder, given, findings.detections).standing
        return write_assessment(Assessment.of(findings, said), folder, to, outlining=outlining)
