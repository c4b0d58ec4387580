"""Fitting the linear heads, and handing the proposer's likely boxes to the decoder."""

import numpy as np
import torch
from mmdet.registry import HOOKS
from mmengine.runner import Runner

from ...annotations import InputError
from ..access import bare_model, training_set
from ..head_teacher import HeadTeacher
from .revising import RevisingHook


@HOOKS.register_module()
class LinearHeadsHook(RevisingHook):
    """Before each epoch, fits the model's ``linear_heads`` to the targets as they then are."""

    priority = 42  # before self-training, which starts from the proposer's boxes

    def __init__(self) -> None:
        super().__init__()
        self._teacher: HeadTeacher | None = None

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        dataset, model = training_set(runner), bare_model(runner)
        if not getattr(model, 'linear_heads', None):
            return
        if not dataset.entries:
            raise InputError('LinearHeadsHook needs FeatureCacheHook.')
        self._teacher = HeadTeacher(model.linear_heads, dataset, model.backbone.cell)

    @torch.no_grad()
    def before_train_epoch(self, runner: Runner) -> None:
        if teacher := self._teacher:
            if not runner.epoch or not teacher.heads.names_classes:
                teacher.survey(np.random.default_rng(runner.seed))
            teacher.teach(np.random.default_rng(runner.seed))
        super().before_train_epoch(runner)
