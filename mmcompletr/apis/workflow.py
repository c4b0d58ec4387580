"""The stages of CompleTR's section 3.4 in a row, each handing its result to the next."""

import gc
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from mmengine.config import Config
from mmengine.dist import barrier, is_main_process

from ..annotations import InputError
from ..datasets.completion_dataset import require_labels
from ..engine.checkpoints import is_truncated, resume_latest
from ..engine.runner import build_runner
from ..formats.digests import file_digest
from ..formats.files import json_bytes, read_json, write_atomically
from ..labeling.thresholds import check_threshold
from .completion import complete_from_checkpoint
from .configs import config_path, fit_to_labels, load_config, without_layout
from .pseudo_labels import pseudo_label

# Every stage, with those of which one has to come before it.
STAGES = dict(
    pretrain=(),
    finetune=(),
    complete=('pretrain', 'finetune'),
    detector=(),
    pseudo_label=('detector',),
    test=('detector',),
)

STAGE_FORMAT = 1
# Gives the file that it wrote into the folder, or the scores that it measured.
Job = Callable[[Config, Path], Path | dict[str, float]]


class Stage(NamedTuple):
    """``output`` is a checkpoint or a label file, or for a stage with ``scores``, their file."""

    name: str
    output: Path
    scores: dict[str, float]
    reused: bool


def run_once(name: str, cfg: Config, job: Job, root: Path, launcher: str) -> Stage:
    """Other settings, labels or weights give another folder, so nothing stale is ever reused."""
    identity = hashlib.sha256(ascii(_by_content(cfg.to_dict())).encode()).hexdigest()
    folder = root.resolve() / f'{name}-{identity[:10]}'
    record = folder / 'stage.json'
    if stage := _finished(name, record):
        return stage

    cfg = without_layout(cfg)
    cfg.work_dir, cfg.launcher = str(folder), launcher
    result = job(cfg, folder)
    output, scores = (folder / result.name, {}) if isinstance(result, Path) else (record, result)
    if is_main_process():
        done = dict(format_version=STAGE_FORMAT, output=output.name, scores=scores)
        write_atomically(record, json_bytes(done))
    barrier()
    gc.collect()  # a runner refers to itself, and holds a model and workers
    return Stage(name, output, scores, reused=False)


def _finished(name: str, record: Path) -> Stage | None:
    if not record.exists():
        return None
    done = read_json(record)
    if done['format_version'] > STAGE_FORMAT:
        raise InputError(f'{record} is from a newer mmcompletr: upgrade to open it.')
    output = record.with_name(done['output'])
    whole = output.exists() and not is_truncated(output)
    return Stage(name, output, done['scores'], reused=True) if whole else None


def _by_content(node: Any) -> Any:
    """Settings in a fixed order, with digests in place of the names of labels and weights."""
    if isinstance(node, list | tuple):
        return [_by_content(child) for child in node]
    if not isinstance(node, dict):
        return node
    for key, root in (('ann_file', node.get('data_root')), ('load_from', None)):
        if isinstance(name := node.get(key), str) and (path := Path(root or '', name)).is_file():
            node = {**node, key: file_digest(path)}
    return [(key, _by_content(node[key])) for key in sorted(node, key=str)]


class Workflow:
    """Runs a config that inherits from ``configs/_base_/workflow.py``.

    Attributes:
        labels: What the next stage trains on: the ``drawn`` boxes, or their latest completion.
        completer: The latest completer's checkpoint. Fine-tuning starts from the ``pretrained``.
        trained: The latest detector's config, with its checkpoint as ``load_from``.
    """

    trained: Config

    def __init__(self, cfg: Config, device: str | None = None) -> None:
        if 'stages' not in cfg:
            raise InputError(f'{cfg.filename} has no stages: see configs/workflows.')
        self.cfg, self.device = cfg, device
        self.names = [cfg.stages] if isinstance(cfg.stages, str) else list(cfg.stages)
        self.pretraining, self.finetuning, self.detector = (
            _load(**cfg[name].to_dict()) for name in ('pretrain', 'finetune', 'detector')
        )
        self.drawn = self.labels = dict(cfg.train_set, sampling=cfg.sampling)
        self.pretrained = self.completer = self.finetuning.get('load_from')
        self.done: list[Stage] = []
        self._check()

    def run(self) -> list[Stage]:
        for name in self.names:
            getattr(self, f'_{name}')()
        return self.done

    def _check(self) -> None:
        """Now, and not after days of pre-training."""
        for index, name in enumerate(self.names):
            if name not in STAGES:
                raise InputError(f'There is no stage {name!r}: choose from {", ".join(STAGES)}.')
            supplied = name == 'complete' and self.pretrained
            if STAGES[name] and not supplied and set(STAGES[name]).isdisjoint(self.names[:index]):
                raise InputError(f'The stage {name} needs {" or ".join(STAGES[name])} before it.')
        check_threshold(self.cfg.complete.threshold)
        check_threshold(self.cfg.pseudo_label.threshold)
        _require(self.drawn)
        if 'test' in self.names:
            _require(self.cfg.test_set)
        if self.cfg.detector_pretraining.enable:
            _require(self.pretraining.train_dataloader.dataset)

    def _pretrain(self) -> None:
        self.pretrained = self.completer = self._once('pretrain', self.pretraining, self._train)

    def _finetune(self) -> None:
        cfg = _variant(self.finetuning, load_from=self.pretrained)
        cfg.train_dataloader.dataset.update(self.labels)
        self.completer = self._once('finetune', cfg, self._train)

    def _complete(self) -> None:
        def job(cfg: Config, folder: Path) -> Path:
            complete_from_checkpoint(
                cfg, cfg.load_from, folder, threshold=cfg.threshold, device=self.device
            )
            return folder / 'completed.json'

        cfg = _variant(self.finetuning, load_from=self.completer, **self.cfg.complete)
        cfg.train_dataloader.dataset.update(self.drawn)
        self._adopt(self._once('complete', cfg, job))

    def _detector(self) -> None:
        cfg = _variant(self.detector)
        if self.cfg.detector_pretraining.enable:
            cfg.load_from = self._pretrain_detector()
        fit_to_labels(cfg, self.labels)
        self.trained = _variant(cfg, load_from=self._once('detector', cfg, self._train))

    def _pseudo_label(self) -> None:
        def job(cfg: Config, folder: Path) -> Path:
            out = folder / 'pseudo_labels.json'
            pseudo_label(cfg, cfg.load_from, out, threshold=cfg.threshold, device=self.device)
            return out

        cfg = _variant(self.trained, **self.cfg.pseudo_label)
        self._adopt(self._once('pseudo_label', cfg, job))

    def _test(self) -> None:
        cfg = _variant(self.trained)
        cfg.test_dataloader.dataset.update(self.cfg.test_set)
        cfg.test_evaluator.update(self.cfg.test_metric)
        self._once('test', cfg, lambda cfg, _: build_runner(cfg, self.device).test())

    def _pretrain_detector(self) -> str:
        settings = self.cfg.detector_pretraining.to_dict()
        del settings['enable']
        # Without the detector's overrides, so that one pre-training serves whatever they are.
        name = self.cfg.detector.config
        cfg = _load(settings.pop('stand_ins').get(name, name))
        cfg.merge_from_dict(settings.pop('schedules').get(cfg.optim_wrapper.optimizer.type, {}))
        cfg.merge_from_dict(settings)
        dataset = self.pretraining.train_dataloader.dataset
        fit_to_labels(
            cfg, {key: dataset.get(key) for key in ('ann_file', 'data_root', 'data_prefix')}
        )
        return self._once('pretrain_detector', cfg, self._train)

    def _train(self, cfg: Config, folder: Path) -> Path:
        resume_latest(cfg)
        with build_runner(cfg, self.device) as runner:
            runner.train()
        return Path(runner.message_hub.get_info('last_ckpt'))

    def _adopt(self, ann_file: str) -> None:
        self.labels = dict(self.drawn, ann_file=ann_file, format=None, sampling=None)

    def _once(self, name: str, cfg: Config, job: Job) -> str:
        stage = run_once(name, cfg, job, Path(self.cfg.work_dir), self.cfg.get('launcher', 'none'))
        self.done.append(stage)
        return str(stage.output)


def _load(config: str, **overrides: Any) -> Config:
    return load_config(config if Path(config).is_file() else config_path(config), overrides)


def _variant(cfg: Config, **settings: Any) -> Config:
    return Config(cfg.to_dict() | settings)


def _require(dataset: dict) -> None:
    path = Path(dataset.get('data_root') or '', dataset['ann_file'])
    require_labels(path, dataset.get('missing_hint', ''))
