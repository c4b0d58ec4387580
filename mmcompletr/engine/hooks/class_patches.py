"""Telling CompleTR what each class looks like."""

import torch
from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ..access import bare_model, query_pool_of, training_set


@HOOKS.register_module()
class ClassPatchHook(Hook):
    """After each epoch, embeds the query pool with the weights as they now are."""

    priority = 40  # before the hooks that predict

    def after_train_epoch(self, runner: Runner) -> None:
        self.embed_pool(runner)

    def embed_pool(self, runner: Runner) -> None:
        if not hasattr(model := bare_model(runner).eval(), 'set_class_patches'):
            return  # the default model's first stage keeps its own
        patches = query_pool_of(runner).class_patches(training_set(runner).pool)
        model.set_class_patches({label: torch.from_numpy(p) for label, p in patches.items()})
