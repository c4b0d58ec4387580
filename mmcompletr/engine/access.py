"""Reaching the parts of a runner that MMEngine may have wrapped."""

from typing import Any, TypeVar

from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from ..annotations import InputError
from ..datasets import CompletionDataset, QueryPool

H = TypeVar('H', bound=Hook)


def bare_model(runner: Runner) -> Any:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def is_calibrated(runner: Runner) -> bool:
    """Whether the model's scores are probabilities."""
    return getattr(bare_model(runner), 'calibrated', False)


def training_set(runner: Runner) -> CompletionDataset:
    dataset = runner.train_dataloader.dataset
    while hasattr(dataset, 'dataset'):
        dataset = dataset.dataset
    if not isinstance(dataset, CompletionDataset):
        raise InputError(
            f'These hooks need a CompletionDataset to train on, not {type(dataset).__name__}.'
        )
    return dataset


def query_pool_of(runner: Runner) -> QueryPool:
    for step in training_set(runner).pipeline.transforms:
        if isinstance(step, QueryPool):
            return step
    raise InputError('These hooks need a QueryPool in the training pipeline.')


def find_hook(runner: Runner, kind: type[H]) -> H | None:
    return next((hook for hook in runner.hooks if isinstance(hook, kind)), None)
