"""MMEngine's runner, without its assumptions about the machine."""

from __future__ import annotations

from logging import FileHandler
from typing import Any

import torch
from mmengine.dist import get_backend
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel
from mmengine.runner import Runner
from torch.nn import Module

from ..version import __version__
from .checkpoints import PortableCheckpointHook, as_data, require_whole
from .unknown_keys import naming_unknown_keys


class PortableRunner(Runner):
    """Picks no device by itself, and writes its log in UTF-8.

    As a context manager it closes the log, as Windows moves or deletes no folder with an open file.
    """

    def __enter__(self) -> PortableRunner:
        return self

    def __exit__(self, *_: object) -> None:
        for handler in [each for each in self.logger.handlers if isinstance(each, FileHandler)]:
            self.logger.removeHandler(handler)
            handler.close()

    def hand_to_training_set(self, **arguments: Any) -> None:
        """Objects that the dataset is built with, and that no config could hold."""
        loader = self._train_dataloader
        self._train_dataloader: Any = dict(loader, dataset=dict(loader['dataset'], **arguments))

    def train(self) -> Module:
        with naming_unknown_keys(self.cfg):  # the pipeline is built only now
            return super().train()

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        # MMEngine offers no plain handler, and this one never rotates unless it is given a size.
        handler = dict(type='RotatingFileHandler', encoding='utf-8', errors='backslashreplace')
        return super().build_logger(*args, file_handler_cfg=handler, **kwargs)

    def _log_env(self, env_cfg: dict) -> None:
        """A config's ``log_system=False`` saves the half second of asking after compilers."""
        if self.cfg.get('log_system', True):
            super()._log_env(env_cfg)
        else:
            self.logger.info(
                f'mmcompletr {__version__}, torch {torch.__version__}, seed {self.seed}'
            )

    def wrap_model(self, model_wrapper_cfg: dict | None, model: Module) -> Module:
        if not self.distributed:
            return model
        if get_backend() != 'gloo':
            return super().wrap_model(model_wrapper_cfg, model)
        # The CPU was asked for, and MMEngine would move the model to a GPU if there is one.
        unused = self.cfg.get('find_unused_parameters', False)
        return MMDistributedDataParallel(
            module=model, broadcast_buffers=False, find_unused_parameters=unused
        )

    def register_hook(self, hook: Any, priority: Any = None) -> None:
        if isinstance(hook, dict) and hook.get('type') == 'CheckpointHook':
            hook = dict(hook, type=PortableCheckpointHook)
        super().register_hook(hook, priority)

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        # On Apple Silicon the default is MPS, which cannot hold the targets' doubles.
        super().resume(as_data(filename), *args, **{'map_location': 'cpu', **kwargs})

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict:
        require_whole(filename)
        return super().load_checkpoint(filename, *args, **kwargs)
