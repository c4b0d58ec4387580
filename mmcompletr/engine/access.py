"""Reaching the parts of a runner that MMEngine may have wrapped."""

import os
import sys
from collections.abc import Iterable
from typing import Any, TypeVar

from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from torch.nn import Module
from tqdm import tqdm

from ..annotations import InputError
from ..datasets import CompletionDataset

CUDA_WORKERS = 4
H = TypeVar('H', bound=Hook)


def bare_model(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def training_set(runner: Runner) -> CompletionDataset:
    dataset = runner.train_dataloader.dataset
    while hasattr(dataset, 'dataset'):
        dataset = dataset.dataset
    if not isinstance(dataset, CompletionDataset):
        raise InputError(
            f'These hooks need a CompletionDataset to train on, not {type(dataset).__name__}.'
        )
    return dataset


def find_hook(runner: Runner, kind: type[H]) -> H | None:
    return next((hook for hook in runner.hooks if isinstance(hook, kind)), None)


def loading_workers(model: Module, configured: int = 0) -> int:
    """How many processes decode images ahead of the model. A CPU has no core to spare for that."""
    on_cuda = next(model.parameters()).is_cuda
    return configured or (min(CUDA_WORKERS, os.cpu_count() or 0) if on_cuda else 0)


def announce(runner: Runner, message: str) -> None:
    """In the log and, as ``complete`` keeps that in a file, on the standard error stream too."""
    runner.logger.info(message)
    if is_main_process():
        tqdm.write(message, sys.stderr)


def progress(steps: Iterable | None, description: str, **options: Any) -> tqdm:
    """A bar on the main process's terminal; logs and pipes get none."""
    return tqdm(steps, description, disable=None if is_main_process() else True, **options)
