"""What MMEngine leaves undone for a run of many processes."""

import atexit
import os
import platform
import subprocess
from datetime import timedelta

import torch
from mmengine.dist import all_gather_object, get_rank, is_distributed

from ..annotations import InputError

# Under each of MMEngine's launchers, the variables that stand for those of PyTorch's.
_VARIABLES = dict(
    pytorch=('RANK', 'WORLD_SIZE', 'LOCAL_RANK'),
    slurm=('SLURM_PROCID', 'SLURM_NTASKS', 'SLURM_LOCALID'),
    mpi=('OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE', 'OMPI_COMM_WORLD_LOCAL_RANK'),
)
# The others wait for as long as the first process trains.
_PATIENCE = timedelta(days=7)


def place_in_launch(launcher: str) -> tuple[int, int]:
    """This process's rank, and its rank on its machine. It is then ready to :func:`join_group`."""
    try:
        for name, given in zip(_VARIABLES['pytorch'], _VARIABLES[launcher], strict=True):
            os.environ[name] = os.environ[given]
        if launcher == 'slurm' and 'MASTER_ADDR' not in os.environ:
            command = 'scontrol', 'show', 'hostname', os.environ['SLURM_NODELIST']
            os.environ['MASTER_ADDR'] = subprocess.check_output(command, text=True).split()[0]
        if 'MASTER_ADDR' not in os.environ:
            raise KeyError('MASTER_ADDR')
    except KeyError as error:
        raise InputError(
            f'--launcher {launcher} needs the variable {error}. Start the processes with '
            'torchrun, srun or mpirun.'
        ) from None
    os.environ.setdefault('MASTER_PORT', '29500')
    return int(os.environ['RANK']), int(os.environ['LOCAL_RANK'])


def join_group() -> None:
    """Over the CPUs, as MMEngine's launchers would ask for a GPU. It waits for all processes."""
    if not is_distributed():
        torch.distributed.init_process_group('gloo', timeout=_PATIENCE)
        atexit.register(torch.distributed.destroy_process_group)


def place_on_machine() -> tuple[int, int]:
    """This process's index among those of its machine, and their number. All must call it.

    MMEngine's ``get_local_rank`` needs a group that none of its launchers makes.
    """
    machines = all_gather_object(here := platform.node())
    return machines[: get_rank()].count(here), machines.count(here)
