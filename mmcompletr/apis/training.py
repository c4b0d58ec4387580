"""From finished labels to a small, fast detector."""

from __future__ import annotations

import contextlib
import copy
import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from typing_extensions import Unpack

from ..annotations import Annotations, Boxes, InputError
from ..annotations.outlines import peoples_outlines
from ..evaluation import score
from ..features.outline_style import Style
from ..formats.files import json_bytes, write_atomically
from ..formats.loading import StrPath
from ..formats.reading import Choices
from ..labeling.thresholds import Thresholds
from ..labeling.training_labels import added
from ..labeling.trial import Outcome
from ..runs.folder import RunFolder
from ..runs.publishing import publish, writing
from .configs import (
    check_seed,
    config_path,
    fit_to_labels,
    load_config,
    save_config,
    set_for_training,
    training_set_type,
    without_layout,
)
from .outlining import Record
from .training_data import DetectorData

if TYPE_CHECKING:
    from mmengine.config import Config

    from ..engine.completer import TrainedCompleter
    from ..engine.weights import Weights

VALIDATION_FORMAT = 1
_COMPLETERS = 'CompleTR', 'FewShotCompleTR'


@dataclass(frozen=True)
class Validation:
    """A detector's scores, from 0 to 1, on images that people labelled in full.

    Attributes:
        objects: How many the people boxed; ``found`` is how many boxes the detector returned.
        precision: At the detector's thresholds and IoU 0.5; likewise ``recall``.
    """

    images: int
    objects: int
    found: int
    ap50: float
    ap: float
    precision: float
    recall: float
    ap50_by_class: dict[str, float]

    @classmethod
    def of(cls, model: TrainedCompleter, truth: Annotations) -> Validation:
        thresholds = model.weights.thresholds
        boxes = model(image.path for image in truth.images if image.path).bare
        found = truth.replace(categories=model.weights.categories, boxes=boxes)
        accepted = found.replace(boxes=boxes[thresholds.accepts(boxes)])
        ranking, at_thresholds = score(found, truth), score(accepted, truth)
        return cls(
            len(truth.images),
            int(np.count_nonzero(~truth.boxes.crowd)),
            len(accepted.boxes),
            ranking.ap50,
            ranking.ap,
            at_thresholds.precision,
            at_thresholds.recall,
            ranking.ap50_by_class,
        )


@dataclass(frozen=True, eq=False)
class Training:
    """The outcome of training a detector.

    Attributes:
        labels: What it learned from. An added box's score is its weight.
        doubtful: The places that it learned neither as objects nor as background.
        validation: None if people have labelled no image in full.
        without_added: With ``compare``, the same for a detector that had only people's boxes.
        audit: It beside the run's own model, if the run of its labels has been audited.
        onnx: The exported file, if there is one.
    """

    labels: Annotations
    doubtful: Boxes
    thresholds: Thresholds
    validation: Validation | None
    without_added: Validation | None
    audit: Outcome | None
    onnx: Path | None
    notes: tuple[str, ...]


def train(
    labels: StrPath | Sequence[StrPath],
    images: StrPath,
    out: StrPath,
    *,
    val: StrPath | None = None,
    config: StrPath | None = None,
    device: str | None = None,
    onnx: bool = False,
    compare: bool = False,
    seed: int | None = None,
    format: str | None = None,
    **choices: Unpack[Choices],
) -> Training:
    """Train a detector, and write it into ``out`` for :func:`predict` and :class:`Completer`.

    A training that an earlier call left in ``out`` goes on, if labels, images and config are the
    same. An earlier result there stays whole until this one is.

    Args:
        labels: Label files or folders, or a folder that :func:`complete` wrote.
        images: The folder of images, those of ``val`` included.
        val: Labels of other images, on which people have boxed every object.
        config: Instead of ``detectors/default``. The data that it names is replaced.
        device: Such as 'cpu' or 'cuda:1'. By default CUDA, if there is one.
        onnx: Also write ``model.onnx``.
        compare: Also train without the boxes that a model added, and validate both detectors.
        seed: Instead of the config's, which is 0.
        format: The format of ``labels``, instead of the one that each is recognised as.
    """
    folder = RunFolder(Path(out))
    check_seed(seed)
    # An export follows its model, as those of labels do.
    onnx = onnx or (folder.onnx.exists() and folder.onnx.name in folder.written())
    if onnx and not (find_spec('onnx') and find_spec('onnxscript')):
        raise InputError("Writing model.onnx needs an extra: pip install 'mmcompletr[onnx]'")
    data = DetectorData.load(labels, images, val, format, **choices)
    if compare:
        _check_comparable(data)
    cfg = _configure(config, seed, device)
    if onnx:
        _check_exportable(cfg)

    outputs = [folder.config, folder.weights, folder.work_dir]
    outputs += [folder.validation, folder.onnx, folder.outlines]
    inputs = [*data.training.input_files, *(data.validation or data.training).input_files]
    with writing(folder, 'train', outputs, [*inputs, Path(cfg.filename)]):
        notes = [*data.training.notes, *_drop_unsafe_augmentations(cfg, data.training)]
        trained_on = data.fingerprint(cfg.to_dict())
        work_dir = folder.train_on(trained_on)

        model = _trained(cfg, data, work_dir, device)
        model.weights.save(folder.draft.weights)
        _save_config(_filled_in(cfg, data, folder.work_dir), model.weights, folder.draft.config)
        if onnx:
            _export(model, cfg, folder.draft.onnx)

        validation = without_added = None
        if data.validation:
            validation = Validation.of(model, data.validation)
            if compare:
                rival = _trained(cfg, data.without_added(), work_dir / 'without-added', device)
                without_added = Validation.of(rival, data.validation)
        audit = None
        if data.trial:
            found = model(data.trial.paths).bare
            accepted = found[model.weights.thresholds.accepts(found)]
            audit = data.trial.outcome(accepted, data.training.class_names)
        _write_validation(
            folder.draft.validation, detector=validation, without_added=without_added, audit=audit
        )
        _pass_on_outlines(data, folder)
        notes += publish(folder, trained_on)
    return Training(
        data.training,
        data.doubtful,
        model.weights.thresholds,
        validation,
        without_added,
        audit,
        folder.onnx if onnx else None,
        tuple(notes),
    )


def _configure(config: StrPath | None, seed: int | None, device: str | None) -> Config:
    """All settings but those that follow from the labels."""
    cfg = load_config(config or config_path('detectors/default'))
    trainable = training_set_type(cfg) in ('DetectorDataset', 'CompletionDataset')
    if not trainable or cfg.get('model', {}).get('type') in (None, *_COMPLETERS):
        raise InputError(
            f'{config} is not the config of an ordinary detector. Give it as its _base_ the file '
            'that `mmcompletr config detectors/default` prints.'
        )
    set_for_training(cfg, seed, skipped=('val',))

    from ..engine.runner import usable_device

    on_gpu = cfg.pop('on_gpu', {})
    if usable_device(device).type == 'cuda':
        cfg.merge_from_dict(on_gpu)
    return cfg


def _check_comparable(data: DetectorData) -> None:
    if not data.validation:
        raise InputError(
            '--compare needs images that people have labelled in full: name their labels with '
            '--val, or mark some images as complete.'
        )
    by_model = added(data.training.boxes[~data.training.boxes.crowd])
    if by_model.all() or not by_model.any():
        raise InputError(
            '--compare needs labels that hold both drawn and added boxes, such as the '
            'completed.json of `mmcompletr complete`.'
        )


def _check_exportable(cfg: Config) -> None:
    """The graph has these steps written into it, and would ignore a change to one."""

    def steps(cfg: Config) -> dict:
        model, dataset = cfg.model, cfg.train_dataloader.dataset
        colours = {**model.get('data_preprocessor', {})}
        nms = {**model.get('test_cfg', {}).get('nms', {}), 'iou_threshold': None}
        return {
            'head': model.get('bbox_head', {}).get('type'),
            'data_preprocessor': {**colours, 'mean': 'mean' in colours, 'std': None},
            'kind of NMS': nms,
            "tiling's cell": (dataset.get('tiling') or {}).get('cell'),
            'predict_pipeline': dataset.get('predict_pipeline'),
        }

    default = steps(load_config(config_path('detectors/default')))
    if changed := [name for name, step in steps(cfg).items() if step != default[name]]:
        raise InputError(
            f'Only a detector with the {changed[0]} of detectors/default has an export, as '
            'model.onnx would not give the boxes of `predict`.'
        )


def _drop_unsafe_augmentations(cfg: Config, labels: Annotations) -> list[str]:
    """Returns notes for the user."""
    from ..datasets.augmentations import unsafe_steps

    dataset = cfg.train_dataloader.dataset
    unsafe = list(unsafe_steps(dataset.get('pipeline', ()), labels))
    for each in unsafe:
        dataset.pipeline = [step for step in dataset.pipeline if step != each.step]
    return [
        f'Trained without {kind}, which would blur what sets these apart: {", ".join(classes)}.'
        for _, kind, classes in unsafe
    ]


def _filled_in(cfg: Config, data: DetectorData, work_dir: Path) -> Config:
    cfg, files = without_layout(copy.deepcopy(cfg)), data.files_in(work_dir)
    if cfg.train_dataloader.dataset.type != 'DetectorDataset':
        del files['candidates']
    fit_to_labels(cfg, dict(files, review=None), data.training)
    cfg.work_dir = str(work_dir.resolve())
    return cfg


def _save_config(cfg: Config, weights: Weights, path: Path) -> None:
    """MMDetection's inference functions know no tiles, so they get whole images at our scale."""
    if weights.scale and cfg.get('test_dataloader'):
        resize = dict(type='Resize', scale_factor=float(weights.scale), keep_ratio=True)
        pipeline = [dict(type='LoadImageFromFile'), resize, dict(type='PackDetInputs')]
        cfg.test_dataloader.dataset.update(ann_file='', tiling=None, pipeline=pipeline)
    save_config(cfg, path)


def _trained(
    cfg: Config, data: DetectorData, work_dir: Path, device: str | None
) -> TrainedCompleter:
    """With its thresholds. Only the part of the training that ``work_dir`` lacks is done."""
    from ..engine.completer import TrainedCompleter

    cfg = _filled_in(cfg, data, work_dir)
    data.write(work_dir)
    model = TrainedCompleter(cfg, _fitted_weights(cfg, device), device)

    categories, thresholds = data.training.categories, data.thresholds_for(model)
    model.weights = replace(model.weights, categories=categories, thresholds=thresholds)
    return model


def _fitted_weights(cfg: Config, device: str | None) -> Weights:

    from ..engine import ProgressHook
    from ..engine.checkpoints import resume_latest
    from ..engine.runner import build_runner, usable_device
    from ..engine.weights import Weights
    from ..features.engines import Engine

    cfg = copy.deepcopy(cfg)
    resume_latest(cfg)
    amp = Engine.for_device(usable_device(device), 'torch').precision != 'float32'
    # The logger keeps the stream that it is made with, so from here on only its file shows it.
    with contextlib.redirect_stdout(io.StringIO()), build_runner(cfg, device, amp) as runner:
        runner.register_hook(ProgressHook())
        runner.train()
        return Weights.of(runner, Thresholds((), 'fixed'))


def _export(model: TrainedCompleter, cfg: Config, path: Path) -> None:
    from ..engine.onnx_export import export_onnx
    from ..features.tiling import Tiling

    export_onnx(model.model, model.weights, Tiling(**cfg.train_dataloader.dataset.tiling), path)


def _pass_on_outlines(data: DetectorData, folder: RunFolder) -> None:
    """``predict`` then outlines as the labels do. The pull on boxes suited another model's."""
    style = data.run and Record.of(data.run).style
    wanted = style or peoples_outlines(data.training.boxes).any()
    Record(style=replace(style or Style(), pull=0) if wanted else None).draft_in(folder)


def _write_validation(path: Path, **scores: Validation | Outcome | None) -> None:
    record = {name: each and asdict(each) for name, each in scores.items()}
    write_atomically(path, json_bytes(dict(format_version=VALIDATION_FORMAT, **record)))
