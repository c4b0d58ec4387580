"""Reaching the parts of a runner that MMEngine may have wrapped."""

import os
from typing import Any, TypeVar

from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner
from torch.nn import Module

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
    """How many processes decode images ahead of the model. A CPU has no idle core for that."""
    on_cuda = next(model.parameters()).is_cuda
    return configured or (min(CUDA_WORKERS, os.cpu_count() or 0) if on_cuda else 0)
