"""What MMEngine leaves undone for a run of many processes."""

import atexit
import platform

import torch
from mmengine.config import Config
from mmengine.dist import all_gather_object, get_rank, is_distributed

from ..annotations import InputError


def distribute_on_cpu(cfg: Config) -> None:
    """MMEngine's launchers and its model wrapper would ask for a GPU."""
    if cfg.launcher != 'pytorch':
        raise InputError(
            f'--launcher {cfg.launcher} needs GPUs. On CPUs, start the processes with torchrun '
            'and give --launcher pytorch.'
        )
    if not is_distributed():
        torch.distributed.init_process_group('gloo')
        atexit.register(torch.distributed.destroy_process_group)
    cfg.model_wrapper_cfg = dict(
        device_ids=None,
        broadcast_buffers=False,
        find_unused_parameters=cfg.get('find_unused_parameters', False),
    )


def place_on_machine() -> tuple[int, int]:
    """This process's index among those of its machine, and their number. All must call it.

    MMEngine's ``get_local_rank`` needs a group that none of its launchers makes.
    """
    machines = all_gather_object(here := platform.node())
    return machines[: get_rank()].count(here), machines.count(here)
