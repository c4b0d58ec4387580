"""Applying a finished run to new images."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..annotations import Annotations, Boxes, InputError
from ..annotations.problems import counted
from ..features.photo import Photo
from ..formats.image_folder import ImageFolder
from ..formats.images import measure_image
from ..formats.loading import StrPath, unlabelled_images
from ..labeling.assessment import Assessment
from ..labeling.findings import Findings
from ..labeling.log import EventLog
from ..labeling.merging import distinct
from ..labeling.result import Completion
from ..runs.detection_log import DetectionLog
from ..runs.folder import RunFolder
from ..runs.photos import with_digests
from ..runs.publishing import writing
from .completer import Completer
from .methods import pretrained_in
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
    pictures: bool = False,
    config: StrPath | None = None,
) -> Completion:
    """Find the objects in every image below ``images``, and write them into ``out``.

    A call that was stopped goes on where it was. An image that cannot be read is left out of the
    results, and named in their ``notes``.

    Args:
        run: Whatever :class:`Completer` takes: a finished run, a detector or a work folder.
        threshold: One score from which boxes are accepted, instead of the run's.
        device: Such as 'cpu' or 'cuda:1'. By default CUDA, if there is one.
        to: A second format for the labels.
        outlines: Give each object an outline. By default if the run's objects have them.
        pixel_size: Such as '0.2 mm', for the sizes in ``objects.csv``.
        pictures: Also write each photo with its boxes drawn on it, into ``pictures``.
        config: For a run with modules that are not mmcompletr's. Unlike the run's own, it is run.
    """
    folder, source = RunFolder(Path(out)), ImageFolder(Path(images))
    if not source.files:
        raise InputError(f'{images} holds no image.')
    outlining = Outlining.checked(outlines, pixel_size, device, to, run)
    completer = Completer(run, threshold=threshold, device=device, config=config)
    paths = [source.root / file for file in source.files]
    outputs = [*folder.results(to), folder.findings, *[folder.pictures] * pictures]
    with (
        writing(folder, 'predict', outputs, paths),
        DetectionLog.until_done(folder, completer.model.digest) as log,
    ):
        photos, seen = _searched(completer, source, log)
        given = with_digests(photos.replace(categories=completer.categories))
        found = completer.scored(seen)
        findings = Findings(given, found, completer.thresholds, images=Path(images).resolve())
        findings = replace(findings, pretrained=pretrained_in(RunFolder(Path(run)).config))
        findings.save(folder.draft.findings)
        said = EventLog(folder.events).standing
        assessment = Assessment.of(findings, said)
        return write_assessment(assessment, folder, to, outlining=outlining, pictures=pictures)


def _searched(
    completer: Completer, source: ImageFolder, log: DetectionLog
) -> tuple[Annotations, Boxes]:
    """The images that can be read, with a note on the others, and one box for each object."""
    import torch

    from ..engine.progress import progress
    from ..engine.search import in_order, search

    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        checks = threads.map(_error_in, (source.root / file for file in source.files))
        checks = progress(checks, 'Reading', total=len(source.files), leave=False, delay=2)
        errors = {file: error for file, error in zip(source.files, checks, strict=True) if error}
    problems, objects = [*errors.values()], {}
    if len(errors) < len(source.files):
        listed = unlabelled_images(source.root, without=errors)
        photos = [Photo.listed(image, index) for index, image in enumerate(listed.images)]
        for photo, found in search(completer.model, photos, log):
            if isinstance(found, Boxes):
                objects[photo] = distinct(found)
            else:
                problems.append(str(found))
    lines = ''.join(f'\n  {problem}' for problem in problems)
    if not objects:
        raise InputError(f'None of the images can be read:{lines}')

    done = np.isin(np.arange(len(photos)), [photo.index for photo in objects])
    seen, listed = in_order(objects), listed.select_images(done)
    if problems:
        listed = listed.noting(f'Left out {counted(len(problems), "image")}, with no count:{lines}')
    return listed, seen.replace(image=(done.cumsum() - 1)[seen.image])


def _error_in(path: Path) -> str | None:
    try:
        measure_image(path)
    except InputError as error:
        return str(error)
    return None
