"""Building MMEngine's runner for the device at hand."""

import torch
from mmengine.config import Config
from mmengine.runner import Runner

from ..annotations import InputError


def build_runner(cfg: Config, device: str | None = None, amp: bool = False) -> Runner:
    """The device is CUDA if there is one, or else the CPU: never MPS, which MMEngine would pick."""
    target = _usable(device or ('cuda' if torch.cuda.is_available() else 'cpu'))
    if amp:
        cfg.optim_wrapper.type = (
            'AmpOptimWrapper' if target.type == 'cuda' else 'CpuAmpOptimWrapper'
        )
    if cfg.get('launcher', 'none') == 'pytorch' and target.type == 'cpu':
        # MMEngine's launcher and model wrapper would ask for a GPU.
        torch.distributed.init_process_group('gloo')
        cfg.model_wrapper_cfg = dict(
            device_ids=None,
            broadcast_buffers=False,
            find_unused_parameters=cfg.get('find_unused_parameters', False),
        )
    runner = Runner.from_cfg(cfg)
    if not runner.distributed:
        runner.model.to(target)
    return runner


def _usable(name: str) -> torch.device:
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f'Cannot use the device {name!r}: {error}') from error
