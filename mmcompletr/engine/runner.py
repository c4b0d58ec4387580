"""Building MMEngine's runner, or only a model, for the device at hand."""

from itertools import count
from pathlib import Path

import torch
from mmdet.registry import MODELS
from mmengine.config import Config
from mmengine.hooks import SyncBuffersHook
from mmengine.model import BaseModel
from mmengine.registry import init_default_scope

from ..annotations import InputError
from .distributed import join_group, place_in_launch
from .hooks.finite_loss import FiniteLossHook
from .portable_runner import PortableRunner
from .unknown_keys import naming_unknown_keys
from .weights import Weights

_runner_numbers = count(1)


def build_runner(cfg: Config, device: str | None = None, amp: bool = False) -> PortableRunner:
    """The device is CUDA if there is one, or else the CPU: never MPS, which MMEngine would pick."""
    target = usable_device(device)
    if amp:
        cfg.optim_wrapper.type = (
            'AmpOptimWrapper' if target.type == 'cuda' else 'CpuAmpOptimWrapper'
        )
    if cfg.get('launcher', 'none') != 'none' and target.type == 'cpu':
        place_in_launch(cfg.launcher)
        join_group()
    with naming_unknown_keys(cfg):
        runner = PortableRunner.from_cfg(_named_apart(cfg))
    runner.register_hook(FiniteLossHook())
    if runner.distributed:
        # Each process gathers batch statistics of its own. Hooks that predict need one model.
        runner.register_hook(SyncBuffersHook(), priority='HIGH')
    else:
        runner.model.to(target)
    return runner


def build_model(cfg: Config, weights: Weights, device: str | None = None) -> BaseModel:
    init_default_scope(cfg.default_scope)
    with naming_unknown_keys(cfg):
        model = MODELS.build(cfg.model)
    try:
        model.load_state_dict(weights.tensors)
    except RuntimeError as error:
        raise InputError(f"The model's config does not describe its weights: {error}") from error
    return model.to(usable_device(device))


def _named_apart(cfg: Config) -> Config:
    """MMEngine shares a log among namesakes that start in one second, and a visualiser for good."""
    named = cfg.copy()
    name = cfg.get('experiment_name') or Path(cfg.filename or 'run').stem
    named.experiment_name = f'{name}-{next(_runner_numbers)}'
    if cfg.get('visualizer'):
        named.visualizer = dict(cfg.visualizer, name=named.experiment_name)
    return named


def usable_device(name: str | None) -> torch.device:
    name = name or ('cuda' if torch.cuda.is_available() else 'cpu')
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f'Cannot use the device {name!r}: {error}') from error
