"""Two processes on loopback run the commands, then train with both hooks, and complete."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from mmcompletr import formats
from mmcompletr.annotations import Boxes, InputError, Origin
from mmcompletr.apis import complete, predict
from mmcompletr.apis.completion import complete_from_checkpoint
from mmcompletr.apis.configs import load_config
from mmcompletr.engine import distributed
from mmcompletr.evaluation import score
from tests.shapes import on_data, small_default, write_labels, write_scenes

ROOT = Path(__file__).parents[2]
IMAGES = 7  # which two processes cannot share evenly


@pytest.fixture(scope='module')
def run(tmp_path_factory, tiny_backbone):
    root = tmp_path_factory.mktemp('ranks')
    truth = write_scenes(root / 'images', IMAGES)
    rows = np.arange(len(truth.boxes))
    ann, bo = truth.boxes[rows % 3 == 0], truth.boxes[rows % 6 < 2]
    boxes = [ann, bo.replace(xywh=bo.xywh + 1)]
    boxes = [part.replace(annotator=np.full(len(part), k)) for k, part in enumerate(boxes)]
    drawn = truth.replace(annotators=('a', 'b'), boxes=Boxes.concatenate(boxes))

    cfg = load_config(small_default(tiny_backbone, root / 'small.py'))
    cfg.custom_hooks[1]['directory'] = str(root / 'cache')
    cfg.custom_hooks.append(dict(type='SelfTrainingHook'))
    cfg.custom_hooks.append(dict(type='BDCHook', warmup_epochs=1, coverage='partial'))
    cfg.train_dataloader.batch_size = 2
    cfg.model.proposer = None
    cfg = on_data(cfg, write_labels(drawn, root / 'drawn.json'), root / 'images', root / 'work')
    (root / 'config.py').write_text(cfg.pretty_text)
    more = "model['proposer'] = None\nmodel['test_cfg'] = dict(score_thr=0)"
    small_default(tiny_backbone, root / 'brief.py', epochs=1, samples=8, more=more)

    # The launcher picks its port itself, as another test could take one that was picked here.
    launch = ['--nproc-per-node=2', '--standalone', '--local-addr=127.0.0.1']
    loopback = 'lo0' if sys.platform == 'darwin' else 'lo'
    subprocess.run(
        [sys.executable, '-m', 'torch.distributed.run', *launch, ROOT / 'tests/engine/rank.py'],
        cwd=root,
        env=dict(os.environ, PYTHONPATH=str(ROOT), GLOO_SOCKET_IFNAME=loopback),
        check=True,
        timeout=600,
    )
    ranks = [pickle.loads((root / f'rank{rank}.pickle').read_bytes()) for rank in range(2)]
    return SimpleNamespace(root=root, cfg=cfg, truth=truth, ranks=ranks)


@pytest.mark.parametrize('part', ['posteriors', 'found', 'model'])
def test_all_ranks_hold_the_same(run, part):
    first, second = (rank[part] for rank in run.ranks)
    assert len(first)
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize('work', ['extracted', 'detected'])
def test_each_image_falls_to_one_rank(run, work):
    first, second = (rank[work] for rank in run.ranks)
    assert (len(first), len(second), len({*first, *second})) == (4, 3, IMAGES)


def test_one_rank_writes_the_boxes_that_one_process_finds(run):
    assert [rank['writes'] for rank in run.ranks] == [1, 0]
    complete_from_checkpoint(run.cfg, run.root / 'work/epoch_2.pth', run.root / 'one', device='cpu')
    for name in ('candidates.json', 'completed.json'):
        one, two = (formats.read(run.root / folder / name).boxes for folder in ('one', 'two'))
        for column in ('image', 'label', 'origin'):
            np.testing.assert_equal(getattr(one, column), getattr(two, column))
        # The launcher gives each process one thread, and sums round by the number of threads.
        np.testing.assert_allclose(one.xywh, two.xywh, atol=0.03)
        np.testing.assert_allclose(one.score, two.score, atol=1e-3)
    assert np.count_nonzero(two.origin == Origin.COMPLETED) > 20
    assert score(formats.read(run.root / 'two/completed.json'), run.truth).f1 > 0.85


def test_a_process_counts_only_its_own_machine(monkeypatch):
    monkeypatch.setattr(distributed, 'all_gather_object', lambda me: ['?', me, '?', me, me])
    monkeypatch.setattr(distributed, 'get_rank', lambda: 3)
    assert distributed.place_on_machine() == (1, 3)


def test_the_commands_share_the_search_and_give_the_labels_of_one_process(run):
    first, second = (rank['commands'] for rank in run.ranks)
    assert [[*map(len, searched)] for searched in (first, second)] == [[4, 4], [3, 3]]
    root, one = run.root, run.root / 'alone'
    complete(root / 'drawn.json', root / 'images', one / 'run', config=root / 'brief.py')
    predict(one / 'run', root / 'images', one / 'new')
    for name in ('run/candidates.json', 'new/candidates.json'):
        alone, shared = (formats.read(folder / name).boxes for folder in (one, root))
        assert np.any(alone.origin == Origin.COMPLETED)
        np.testing.assert_allclose(alone.xywh, shared.xywh, atol=0.03)
        np.testing.assert_allclose(alone.score, shared.score, atol=1e-3)


def test_slurms_variables_become_those_of_pytorch(monkeypatch):
    slurm = dict(SLURM_PROCID='5', SLURM_NTASKS='8', SLURM_LOCALID='1', SLURM_NODELIST='n[1-2]')
    monkeypatch.setattr(os, 'environ', slurm)
    monkeypatch.setattr(subprocess, 'check_output', lambda *_, **__: 'n1\nn2\n')
    assert distributed.place_in_launch('slurm') == (5, 1)
    assert (slurm['WORLD_SIZE'], slurm['MASTER_ADDR']) == ('8', 'n1')
    with pytest.raises(InputError, match=r'needs the variable .OMPI_COMM_WORLD_RANK'):
        distributed.place_in_launch('mpi')
