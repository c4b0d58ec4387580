"""Completing a partly labelled dataset."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from typing_extensions import Unpack

from ..annotations import Annotations, Image, InputError
from ..annotations.problems import counted
from ..annotations.splits import check_share
from ..formats.loading import StrPath, label_paths, load_labels
from ..formats.reading import Choices
from ..fusion import build_aggregator
from ..labeling.assessment import Assessment
from ..labeling.events import Event
from ..labeling.findings import Findings
from ..labeling.identity import Classes, measured, removed_photos
from ..labeling.log import EventLog
from ..labeling.result import Completion
from ..labeling.review.files import ReviewFile
from ..labeling.thresholds import check_threshold
from ..runs.folder import RunFolder, fingerprint
from ..runs.migrations import photos_spoken_of
from ..runs.outputs import protect_inputs
from ..runs.photos import PhotoFolder, joined_by, with_digests
from ..runs.publishing import writing
from ..runs.reviews import apply_review
from .completer_training import completer_config, search_new_photos, train_completer
from .configs import (
    check_seed,
    config_path,
    load_config,
    save_config,
    write_detector_config,
)
from .outlining import Outlining
from .results import write_assessment, write_completion
from .splitting import with_held_out, with_validation
from .work_folders import fit_to_checkpoint

if TYPE_CHECKING:
    from mmengine.config import Config


def complete(
    labels: StrPath | Sequence[StrPath],
    images: StrPath,
    out: StrPath,
    *,
    seed: int | None = None,
    threshold: float | None = None,
    config: StrPath | None = None,
    device: str | None = None,
    coverage: str | None = None,
    review: StrPath | None = None,
    format: str | None = None,
    to: str | None = None,
    val: float | None = None,
    only_train: bool = True,
    outlines: bool | None = None,
    pixel_size: str | None = None,
    pictures: bool = False,
    **choices: Unpack[Choices],
) -> Completion:
    """Train on the drawn boxes, and write ``completed.json`` and ``candidates.json`` into ``out``.

    Work that an earlier call left in ``out`` is reused, if labels, images and config are the same.
    An earlier result there stays whole until this one is.

    Args:
        labels: Label files or folders. Several annotators' boxes are fused while training.
        images: The folder of images.
        seed: Instead of the config's, which is 0.
        threshold: One score from which boxes are accepted, instead of an estimate for each class.
        config: Instead of the default preset. The data that it names is replaced.
        device: Such as 'cpu' or 'cuda:1'. By default CUDA, if there is one.
        coverage: Whether annotators were asked for every object ('full') or some ('partial').
        review: Decisions saved from a report, or a corrected export of an earlier result. They
            rescore the other boxes without training, and stay in force for later runs into the
            same folder.
        format: The format of ``labels``, instead of the one that each is recognised as.
        to: A second format for the completed labels.
        val: The share of the completed images to hold out for validation.
        only_train: Neither learn from validation and test images, nor add boxes to them.
        outlines: Give each object an outline. By default as before in ``out``, and else if the
            labels have any.
        pixel_size: Such as '0.2 mm', for the sizes in ``objects.csv``. It stays for later runs.
        pictures: Also write each photo with its boxes drawn on it, into ``pictures``.
    """
    folder = RunFolder(Path(out))
    check_threshold(threshold)
    check_share(val)
    check_seed(seed)
    outlining = Outlining.checked(outlines, pixel_size, device, to)
    drawn = with_digests(load_labels(labels, images, format, **choices))
    drawn = with_validation(drawn, None) if val is None else drawn  # tells of copies across splits
    spared = only_train and bool(drawn.held_out.any())
    if spared and drawn.held_out.all():
        raise InputError(
            'All images are in validation or test, which are left as they are. To complete them, '
            'give --no-only-train.'
        )
    cfg = _configure(config, seed, coverage, several=len(drawn.annotators) > 1)

    outputs = [*folder.all_of_a_run(to), *[folder.pictures] * pictures]
    with writing(folder, 'complete', outputs, [*drawn.input_files, Path(cfg.filename)]):
        kept, photos = _kept_findings(folder), PhotoFolder(Path(images))
        log = EventLog(folder.events)
        wanted = photos_spoken_of(folder, log) + (
            ReviewFile.open(Path(review)).photos if review else []
        )
        new_photos = _new_photos(drawn, photos, kept, wanted)
        reviewing = partial(
            apply_review,
            drawn.replace(images=(*drawn.images, *new_photos)),
            images=images,
            run=folder.root,
            detections=kept.detections if kept else None,
            log=log,
        )
        earlier = reviewing(None).events
        # The log takes it in at once, so that no answer is lost with a training that fails.
        reviewed = reviewing(review)
        protect_inputs(outputs, reviewed.given.input_files)

        made_from, trained_on = _made_from(drawn, cfg, spared), None
        if kept and kept.made_from == made_from and all(map(Path.exists, folder.model_files())):
            findings, model = _on_these_files(kept, drawn, photos), folder
        else:
            left_out = drawn.held_out & spared | removed_photos(drawn.images, reviewed.events)
            training, taught = drawn.select_images(~left_out), reviewed.without_reports().events
            trained_on, model = fingerprint(training, cfg.to_dict(), taught), folder.draft
            _fill_in(cfg, label_paths(labels), Path(images), format, folder, spared)
            work_dir = folder.train_on(trained_on)
            findings = train_completer(cfg, training, taught, work_dir, model, threshold, device)
            save_config(cfg, model.config)
            findings = _of_all(findings, drawn, left_out, reviewed.classes, coverage)
            if kept:
                findings = findings.with_ids_of(kept)
        if trained_on or threshold is not None:
            findings = findings.without_thresholds(earlier)
        paths = {image.path for image in findings.given.images}
        findings = joined_by([photo for photo in new_photos if photo.path not in paths], findings)
        if found := search_new_photos(findings, folder, model, device, config):
            findings = findings.with_detections(found)
        findings = replace(
            findings,
            fixed=threshold,
            images=Path(images).resolve(),
            made_from=made_from,
        )

        findings = _with_validation(findings, reviewed.events, val)
        assessment = Assessment.of(_as_told(findings, reviewed.given, new_photos), reviewed.events)
        findings.placing(assessment.chosen.values()).save(folder.draft.findings)
        write_detector_config(assessment.labels, Path(images), folder, into=folder.draft)
        return write_assessment(assessment, folder, to, trained_on, outlining, pictures)


def complete_from_checkpoint(
    cfg: Config,
    checkpoint: StrPath,
    out: StrPath,
    *,
    threshold: float | None = None,
    device: str | None = None,
    to: str | None = None,
) -> Completion:
    """Complete the config's training set with a model that is already trained."""
    from ..engine.access import training_set
    from ..engine.completion import complete_training_set, load_trained
    from ..engine.runner import build_runner

    folder = RunFolder(Path(out))
    check_threshold(threshold)
    metainfo = fit_to_checkpoint(cfg, Path(checkpoint))
    cfg.train_dataloader.dataset.metainfo = metainfo
    with build_runner(cfg, device) as runner, contextlib.ExitStack() as held:
        reviewed = training_set(runner).reviewed
        if not runner.rank:
            inputs = [*reviewed.labels.input_files, Path(checkpoint)]
            held.enter_context(writing(folder, 'tools/complete.py', folder.results(to), inputs))
        load_trained(runner, str(checkpoint))
        completion, consensus = complete_training_set(runner, threshold)
        if runner.rank:
            return completion
        return write_completion(completion, folder, to, consensus, reviewed)


def _configure(
    config: StrPath | None, seed: int | None, coverage: str | None, several: bool
) -> Config:
    """All settings but the places of files. ``several`` annotators are fused while training."""
    cfg = completer_config(config, seed)
    if several and all(hook['type'] != 'BDCHook' for hook in cfg.custom_hooks):
        cfg.custom_hooks = [*cfg.custom_hooks, load_config(config_path('bdc/completr')).bdc_hook]
    for hook in cfg.custom_hooks:
        if coverage and hook['type'] == 'BDCHook':
            hook['coverage'] = coverage
    return cfg


def _fill_in(
    cfg: Config,
    labels: list[Path],
    images: Path,
    format: str | None,
    folder: RunFolder,
    only_train: bool,
) -> None:
    cfg.train_dataloader.dataset.update(
        ann_file=[str(path.absolute()) for path in labels],
        data_prefix=dict(img=str(images.resolve())),
        format=format,
        review=str(folder.events.resolve()) if folder.events.exists() else None,
        sampling=dict(share=1.0, only_train=True) if only_train else None,
    )
    cfg.work_dir = str(folder.work_dir.resolve())


def _made_from(drawn: Annotations, cfg: Config, only_train: bool) -> str:
    """Of all that the findings hold or depend on. Decisions only rescore them."""
    carried = drawn.categories, drawn.extra, drawn.boxes.extra.tolist(), drawn.boxes.score.tolist()
    return fingerprint(drawn, (cfg.to_dict(), only_train and drawn.held_out.tolist(), carried))


def _kept_findings(folder: RunFolder) -> Findings | None:
    """Damaged ones are made again."""
    try:
        return Findings.load(folder.findings)
    except InputError:
        return None


def _new_photos(
    drawn: Annotations,
    photos: PhotoFolder,
    kept: Findings | None,
    spoken_of: list[tuple[str, str | None]],
) -> list[Image]:
    """Those that the labels lack, and that people have spoken of or that joined earlier."""
    joined, earlier = (set(kept.joined), kept.given.images) if kept else (set(), ())
    wanted = [(i.file_name, i.digest) for i in earlier if i.file_name in joined] + spoken_of
    readable = []
    for photo in photos.unlisted(drawn.images, wanted):
        with contextlib.suppress(InputError):  # what was said of it is then noted to have no effect
            readable.append(measured(photo))
    return readable


def _on_these_files(kept: Findings, drawn: Annotations, photos: PhotoFolder) -> Findings:
    """With the images as they are listed now, wherever they lie."""
    kept, listed = photos.locate(kept), {image.file_name: image for image in drawn.images}
    images = tuple(listed.get(image.file_name, image) for image in kept.given.images)
    return replace(kept, given=kept.given.replace(images=images, sources=drawn.sources))


def _of_all(
    trained: Findings,
    drawn: Annotations,
    left_out: np.ndarray,
    classes: Classes,
    coverage: str | None,
) -> Findings:
    """With the images that training left out after the others, and the classes as they were given.

    Annotators are fused on those images without the detector.
    """
    class_ids = tuple(map(classes.id_for, trained.given.class_names))
    given, others = drawn.select_images(~left_out), drawn.select_images(left_out)
    if trained.consensus:
        pairs = zip(trained.given.categories, class_ids, strict=True)
        given = trained.given.replace(categories=tuple(replace(c, name=id) for c, id in pairs))
        if others.images:
            others = build_aggregator('bdc', coverage or 'auto').fuse(others).fused
    given = with_held_out(given.replace(notes=trained.given.notes), others)
    return replace(trained, given=given, class_ids=class_ids)


def _with_validation(findings: Findings, events: list[Event], share: float | None) -> Findings:
    """The split goes by the completed labels, and is then kept with the findings."""
    if share is None:
        return findings
    labels = Assessment.of(findings, events).labels
    split = with_validation(labels.replace(notes=()), share)
    splits = {image.file_name: image.split for image in split.images}
    images = (replace(i, split=splits.get(i.file_name, i.split)) for i in findings.given.images)
    notes = tuple(dict.fromkeys([*findings.given.notes, *split.notes]))
    return replace(findings, given=findings.given.replace(images=tuple(images), notes=notes))


def _as_told(findings: Findings, reviewed: Annotations, new_photos: list[Image]) -> Findings:
    """With the notes and the sources of this call, which are not kept."""
    given = findings.given.replace(sources=reviewed.sources).noting(*reviewed.notes)
    if new_photos:
        more = counted(len(new_photos), 'image')
        given = given.noting(f'Added {more} that a review names and the labels do not list.')
    return replace(findings, given=given)
