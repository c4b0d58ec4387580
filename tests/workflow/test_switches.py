"""What the shipped workflows and the ablations hand to each stage. Nothing is trained."""

import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from mmdet.registry import TRANSFORMS
from mmengine.config import Config

from mmcompletr.annotations import Boxes, InputError
from mmcompletr.apis import workflow
from mmcompletr.apis.configs import config_path, load_config
from mmcompletr.apis.workflow import run_once
from mmcompletr.datasets import QueryPool
from mmcompletr.datasets.patches import Patch, PatchPool
from mmcompletr.features.photo import Photo
from mmcompletr.features.tiling import Tile
from mmcompletr.labeling.targets import Targets
from tests.shapes import write_labels, write_scenes

DATASETS = ['minneapple', 'bees', 'crowdhuman', 'lvis_dense', 'coco_dense']
parsed = cache(load_config)


def load_quickly(path, options):
    cfg = Config(parsed(path).to_dict())
    cfg.merge_from_dict(options)
    return cfg


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Gives the config of each stage that was not reused, by name, and the names in order."""
    monkeypatch.chdir(tmp_path)
    labels = write_labels(write_scenes(tmp_path / 'images', images=1), tmp_path / 'labels.json')
    for name in (*DATASETS, 'coco', 'coco60'):
        Path('data', name).mkdir(parents=True)
        for split in ('train', 'test'):
            shutil.copy(labels, f'data/{name}/{split}.json')
    given = []

    def pretend(name, cfg, job, *place):
        def write(cfg, folder):
            given.append((name, cfg))
            folder.mkdir(parents=True, exist_ok=True)
            # Labels that differ from stage to stage, as checkpoints and completions do.
            (folder / 'output').with_suffix('.json').write_text(
                labels.read_text().replace('disc', folder.name)
            )
            return folder / 'output.json'

        return run_once(name, cfg, write, *place)

    def run(name, **options):
        given.clear()
        options = {'sampling.share': 0.5, **options}
        workflow.Workflow(load_quickly(config_path(f'workflows/{name}'), options)).run()
        return dict(given), [name for name, _ in given]

    monkeypatch.setattr(workflow, 'load_config', load_quickly)
    monkeypatch.setattr(workflow, 'run_once', pretend)
    monkeypatch.setattr('mmcompletr.apis.workflow.gc.collect', lambda: None)
    return run


def query_pool(cfg):
    pool = TRANSFORMS.build(cfg.train_dataloader.dataset.pipeline[-2])
    return pool.same_image, pool.negatives


def test_the_completer_follows_section_4_4(plan):
    stages, _ = plan('minneapple')
    for name, epochs, decay, frozen in (('pretrain', 100, 80, 4), ('finetune', 15, 10, 1)):
        cfg = stages[name]
        (scheduler,), optimiser = cfg.param_scheduler, cfg.optim_wrapper.optimizer
        assert cfg.train_cfg.max_epochs == epochs
        assert (scheduler.milestones, scheduler.gamma) == ([decay], 0.1)
        assert (optimiser.type, optimiser.lr) == ('AdamW', 2e-4)
        assert cfg.optim_wrapper.paramwise_cfg.custom_keys.backbone.lr_mult == 0.1
        assert (cfg.model.backbone.depth, cfg.model.backbone.frozen_stages) == (50, frozen)
        assert (cfg.model.query_generator.num_queries, cfg.train_dataloader.batch_size) == (300, 2)
    assert 'swav' in stages['pretrain'].model.backbone.init_cfg.checkpoint
    assert (query_pool(stages['pretrain']), query_pool(stages['finetune'])) == ((0.5, 1), (0, 1))
    assert Path(stages['finetune'].load_from).parent.name.startswith('pretrain-')
    assert Path(stages['complete'].load_from).parent.name.startswith('finetune-')


@pytest.mark.parametrize('name', DATASETS)
def test_new_classes_never_meet_coco_weights(plan, name):
    stages, _ = plan(name)
    source = stages['pretrain'].train_dataloader.dataset.data_root
    assert stages['test'].test_evaluator.ann_file == f'data/{name}/test.json'
    if name.endswith('dense'):
        own = stages['pretrain_detector']
        assert source == own.train_dataloader.dataset.data_root == 'data/coco60/'
        assert (own.load_from, own.optim_wrapper.optimizer.lr) == (None, 0.02)
        assert Path(stages['detector'].load_from).parent.name.startswith('pretrain_detector-')
    else:
        assert source == 'data/coco/'
        assert '_coco' in stages['detector'].load_from


@pytest.mark.parametrize('name', ['soft-sampling', 'recalibration', 'unbiased-teacher'])
def test_baselines_share_a_plain_detectors_pretraining(plan, name):
    plain = plan('coco_dense', stages='detector')[0]['detector']
    stages, names = plan(
        'coco_dense', stages='detector', **{'detector.config': f'baselines/{name}'}
    )
    assert (names, stages['detector'].load_from) == (['detector'], plain.load_from)


def test_a_change_repeats_only_the_stages_that_it_bears_on(plan):
    plan('minneapple')
    assert plan('minneapple')[1] == []
    assert plan('minneapple', **{'sampling.seed': 1})[1][0] == 'finetune'
    with Path('data/minneapple/test.json').open('a') as file:
        file.write(' ')
    assert plan('minneapple')[1] == ['test']


def test_a_threshold_and_f_learning_rate(plan):
    plan('minneapple')
    stages, names = plan('minneapple', **{'complete.threshold': 0.1})
    assert (names[0], stages['complete'].threshold) == ('complete', 0.1)
    stages, names = plan('minneapple', **{'detector.optim_wrapper.optimizer.lr': 0.01})
    assert (names[0], stages['detector'].optim_wrapper.optimizer.lr) == ('detector', 0.01)


def test_b_initialisation(plan):
    backbone = plan('ablations/b_supervised')[0]['pretrain'].model.backbone
    assert backbone.init_cfg.checkpoint == 'torchvision://resnet50'
    cfg = plan('ablations/b_swav_detector')[0]['pretrain_detector']
    assert 'swav' in cfg.model.backbone.init_cfg.checkpoint
    assert (cfg.model.type, cfg.load_from, cfg.train_cfg.max_epochs) == ('DeformableDETR', None, 50)


@pytest.mark.parametrize(
    ('name', 'chances'), [('c_no_pool', (1, 1)), ('c_positive_patches', (0.5, 0))]
)
def test_c_query_patches(plan, name, chances):
    stages, _ = plan(f'ablations/{name}')
    for stage, chance in zip(('pretrain', 'finetune'), chances, strict=True):
        assert query_pool(stages[stage]) == (chance, False)


@pytest.mark.parametrize(('same_image', 'own_share'), [(0, 0.25), (0.5, 0.625), (1, 1)])
@pytest.mark.parametrize('negatives', [True, False])
def test_c_where_patches_come_from(same_image, own_share, negatives):
    step = QueryPool(dict(type='PooledPatches'), same_image=same_image, negatives=negatives)
    tile_of = lambda image: Tile.whole(1, 1, Photo('', (1, 1), image))  # noqa: E731
    step.loader = lambda patch, augment: patch.tile.photo.index
    sample = dict(
        pool=PatchPool(Patch(c, (), tile_of(i)) for c in range(2) for i in range(4)),
        tile=tile_of(0),
        targets=Targets.of(Boxes.of([[0, 0, 1, 1]], image=0, label=1), 2),
        gt_bboxes_labels=np.array([0]),
        gt_ignore_flags=np.array([False]),
    )
    np.random.seed(0)
    results = [step.transform(dict(sample)) for _ in range(400)]
    own = np.mean([result['positive_patches'] == 0 for result in results])
    assert own == pytest.approx(own_share, abs=0.07)
    assert {'negative_patches' in result for result in results} == {negatives}


def test_d_pseudo_labels_before_completion(plan):
    stages, _ = plan('ablations/d_pseudo_labels_first')
    assert (stages['pseudo_label'].threshold, stages['complete'].threshold) == (0.3, 0.7)
    assert 'pseudo_label-' in stages['finetune'].train_dataloader.dataset.ann_file
    assert stages['complete'].train_dataloader.dataset.ann_file == 'train.json'


def test_e_cross_entropy(plan):
    stages, names = plan('ablations/e_no_focal')
    loss = stages['detector'].model.bbox_head.loss_cls
    assert (names, loss.type, loss.gamma) == (['detector', 'test'], 'FocalLoss', 0)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(stages=['pretrain', 'fine-tune']), "no stage 'fine-tune'"),
        (dict(stages=['complete', 'finetune']), 'complete needs pretrain or finetune'),
        (dict(stages=['pretrain', 'test']), 'test needs detector'),
        ({'pseudo_label.threshold': 70}, 'from 0 to 1'),
        ({'test_set.ann_file': 'typo.json'}, 'typo.json does not exist. Get MinneApple'),
        ({'detector.config': 'detectors/typo'}, 'There is no config'),
    ],
)
def test_a_mistake_is_refused_before_any_stage_runs(plan, options, message):
    with pytest.raises(InputError, match=message):
        plan('minneapple', **options)
    assert not Path('work_dirs').exists()
