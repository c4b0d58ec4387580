"""Completing a partly labelled dataset."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from typing_extensions import Unpack

from ..annotations import Annotations, InputError
from ..annotations.splits import check_share
from ..formats.loading import StrPath, label_paths, load_labels
from ..formats.reading import Choices
from ..fusion import build_aggregator
from ..labeling.assessment import Assessment, Assessor
from ..labeling.findings import Findings
from ..labeling.result import Completion
from ..labeling.review import Reviewed, apply_review, keep_review
from ..labeling.review.answers import evidence_from, for_training
from ..labeling.review.journal import Journal
from ..labeling.review.kept_thresholds import KeptThreshold, placed
from ..labeling.review.runs import thresholds_in
from ..labeling.thresholds import check_threshold
from ..runs.folder import RunFolder, fingerprint
from ..runs.outputs import protect_inputs
from ..runs.publishing import writing
from .arguments import as_arguments
from .completer_training import train_completer
from .configs import (
    check_seed,
    config_path,
    load_config,
    save_config,
    set_for_training,
    training_set_type,
    write_detector_config,
)
from .new_photos import joined_by, new_photos, with_photos
from .results import write_assessment, write_completion
from .splitting import with_held_out, with_validation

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
    """
    folder = RunFolder(Path(out))
    check_threshold(threshold)
    check_share(val)
    check_seed(seed)
    drawn = load_labels(labels, images, format, **choices)
    spared = only_train and bool(drawn.held_out.any())
    training = drawn.select_images(~drawn.held_out) if spared else drawn
    if not training.images:
        raise InputError(
            'All images are in validation or test, which are left as they are. To complete them, '
            'give --no-only-train.'
        )
    cfg = _configure(config, seed, coverage, several=len(drawn.annotators) > 1)
    sliders = thresholds_in(review) if review else []
    arguments = as_arguments(
        labels,
        images=Path(images),
        config=config and Path(config),
        seed=seed,
        threshold=threshold,
        device=device,
        coverage=coverage,
        format=format,
        val=val,
        no_only_train=not only_train,
        **choices,
    )

    outputs = folder.all_of_a_run(to)
    with writing(folder, 'complete', outputs, [*drawn.input_files, Path(cfg.filename)]):
        kept = Findings.load(folder.findings)
        photos = new_photos(drawn, Path(images), review, kept.joined if kept else ())
        joined = [photo.file_name for photo in photos]
        reviewed = apply_review(
            with_photos(drawn, photos), review, images, run=folder.root, joined=joined
        )
        protect_inputs(outputs, reviewed.labels.input_files)
        # At once, so that no answer is lost with a training that fails.
        keep_review(reviewed, folder.root)
        journal = Journal(folder.journal)

        made_from, trained_on = _made_from(drawn, cfg, spared), None
        if kept and kept.made_from == made_from and all(map(Path.exists, folder.model_files())):
            findings, model = _on_these_files(kept, drawn), folder
        else:
            trained_on, model = fingerprint(training, cfg.to_dict(), folder.decisions), folder.draft
            _fill_in(cfg, label_paths(labels), Path(images), format, folder, spared)
            taught = for_training(training, reviewed.decisions, journal)
            work_dir = folder.train_on(trained_on)
            findings = train_completer(cfg, drawn, taught, work_dir, model, threshold, device)
            save_config(cfg, model.config)
            if spared:
                given = with_held_out(findings.given, _held_out(drawn, coverage))
                findings = replace(findings, given=given)
        findings = replace(
            joined_by(photos, findings, model, device),
            fixed=threshold,
            images=Path(images).resolve(),
            made_from=made_from,
            chosen=findings.chosen if threshold is None else {},
            arguments=arguments,
        )

        assessment = _assess(findings, reviewed, journal, sliders, val)
        assessment.assessor.findings.save(folder.draft.findings)
        write_detector_config(assessment.labels, Path(images), folder, into=folder.draft)
        return write_assessment(assessment, journal, folder, to, trained_on)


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
    from ..engine.checkpoints import require_whole
    from ..engine.completion import complete_training_set, load_trained
    from ..engine.hooks.training_meta import checkpoint_metainfo
    from ..engine.runner import build_runner

    folder = RunFolder(Path(out))
    check_threshold(threshold)
    require_whole(Path(checkpoint))
    cfg.train_dataloader.dataset.metainfo = checkpoint_metainfo(Path(checkpoint))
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
    cfg = load_config(config or config_path('completr/default'))
    if training_set_type(cfg) != 'CompletionDataset':
        raise InputError(
            f'{config} does not train on a CompletionDataset. Give it as its _base_ the file that '
            '`mmcompletr config completr/default` prints.'
        )
    set_for_training(cfg, seed, skipped=('val', 'test'))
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
        review=str(folder.decisions.resolve()) if folder.decisions.exists() else None,
        sampling=dict(share=1.0, only_train=True) if only_train else None,
    )
    cfg.work_dir = str(folder.work_dir.resolve())


def _made_from(drawn: Annotations, cfg: Config, only_train: bool) -> str:
    """Of all that the findings hold or depend on. Decisions only rescore them."""
    carried = drawn.categories, drawn.extra, drawn.boxes.extra.tolist(), drawn.boxes.score.tolist()
    return fingerprint(drawn, (cfg.to_dict(), only_train and drawn.held_out.tolist(), carried))


def _on_these_files(kept: Findings, drawn: Annotations) -> Findings:
    """With the images as they are listed now, wherever they lie, and without any that joined."""
    listed = {image.file_name: image for image in drawn.images}
    images = tuple(listed[image.file_name] for image in kept.given.images[: len(listed)])
    given = kept.given.replace(images=images, sources=drawn.sources)
    return replace(kept, given=given, seen=kept.seen[kept.seen.image < len(images)])


def _held_out(drawn: Annotations, coverage: str | None) -> Annotations:
    """The validation and test images, on which annotators are fused without the detector."""
    labels = drawn.select_images(drawn.held_out)
    if len(labels.annotators) > 1:
        return build_aggregator('bdc', coverage or 'auto').fuse(labels).fused
    return labels


def _assess(
    findings: Findings,
    reviewed: Reviewed,
    journal: Journal,
    sliders: Sequence[KeptThreshold],
    val: float | None,
) -> Assessment:
    """A validation split goes by the completed labels, and is then kept with the findings."""
    given = findings.given.replace(sources=reviewed.labels.sources)
    evidence = evidence_from(given.noting(*reviewed.labels.notes), reviewed.decisions, journal)
    assessment = Assessor(findings).assess(evidence)
    if sliders:
        chosen = placed(
            sliders, assessment.boxes[assessment.unsettled], evidence.labels.class_names
        )
        findings = replace(findings, chosen={**findings.chosen, **chosen})
        assessment = Assessor(findings).assess(evidence)
    if val is None:
        return assessment
    split = with_validation(assessment.labels, val)
    pairs = zip(findings.given.images, split.images, strict=True)
    given = findings.given.replace(images=tuple(replace(a, split=b.split) for a, b in pairs))
    evidence = replace(evidence, labels=split.replace(boxes=evidence.labels.boxes))
    return Assessor(replace(findings, given=given)).assess(evidence)
