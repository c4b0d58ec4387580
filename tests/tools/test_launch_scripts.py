"""The commands that the shell scripts put together, as stand-ins for the launchers get them."""

import os
import subprocess
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / 'tools'


@pytest.fixture
def launch(tmp_path):
    for name in ('torchrun', 'srun'):
        (tmp_path / name).write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
        (tmp_path / name).chmod(0o755)

    def run(script, *arguments, **variables):
        env = dict(variables, PATH=f'{tmp_path}{os.pathsep}{os.environ["PATH"]}')
        return subprocess.run([TOOLS / script, *arguments], env=env, capture_output=True, text=True)

    return run


def test_dist_train(launch):
    words = launch('dist_train.sh', 'my config.py', '4', '--amp', NNODES='2', NODE_RANK='1').stdout
    assert words.splitlines() == [
        *('--nnodes', '2', '--node-rank', '1', '--master-addr', '127.0.0.1'),
        *('--master-port', '29500', '--nproc-per-node', '4'),
        *(str(TOOLS / 'train.py'), 'my config.py', '--amp', '--launcher', 'pytorch'),
    ]


@pytest.mark.parametrize(('gpus', 'per_node'), [('2', 2), ('16', 8)])
def test_slurm_train(launch, gpus, per_node):
    arguments = 'slurm_train.sh', 'queue', 'job', 'a.py', 'my runs'
    words = launch(*arguments, GPUS=gpus, TOOL='workflow', SRUN_ARGS='-t 5').stdout.splitlines()
    assert {f'--ntasks={gpus}', f'--ntasks-per-node={per_node}', '--partition=queue'} < set(words)
    assert words[-10:] == [
        *('-t', '5', 'python', '-u', str(TOOLS / 'workflow.py'), 'a.py'),
        *('--work-dir', 'my runs', '--launcher', 'slurm'),
    ]


@pytest.mark.parametrize('script', ['dist_train.sh', 'slurm_train.sh'])
def test_missing_arguments_give_the_usage(launch, script):
    result = launch(script, 'a.py')
    assert (result.returncode, result.stderr[:6]) == (2, 'usage:')
