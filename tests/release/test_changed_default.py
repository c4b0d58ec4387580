"""The default preset had another model in the earlier releases."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from mmdet.registry import MODELS

from mmcompletr import formats
from mmcompletr.annotations import InputError
from mmcompletr.apis import Completer, Session, complete
from mmcompletr.apis.completer_training import completer_config
from mmcompletr.apis.configs import config_path, load_config, save_config
from mmcompletr.apis.stored_configs import use_stored_model
from mmcompletr.engine.checkpoints import read_checkpoint
from mmcompletr.engine.runner import build_runner
from mmcompletr.evaluation import score
from mmcompletr.labeling.assessment import Assessment
from mmcompletr.runs.settings import read_settings, settings_text
from tests.release.program import tool
from tests.runs.test_runs_are_data import Marker

CHECKPOINT = 'run/training/epoch_2.pth'
# It needs a part of the dense model changed, as its backbone is narrow.
NARROW = 'model.update(neck=dict(in_channels=16), patch_encoder=dict(in_channels=16))'


@pytest.fixture(autouse=True)
def place(stored, monkeypatch):
    monkeypatch.setattr(sys, 'argv', ['python'])


def inheriting(more='', preset='default'):
    Path('mine.py').write_text(
        f"""_base_ = {str(config_path(f'completr/{preset}'))!r}
model = dict(backbone=dict(pretrained='backbone', out_layers=(1,)), proposer=None)
data = dict(data_prefix=dict(img='images'))
train_dataloader = dict(
    sampler=dict(min_samples=8, max_samples=8),
    dataset=dict(data, ann_file='labels.json', review='run/decisions.json'),
)
test_dataloader = dict(dataset=dict(data, ann_file='truth.json'))
test_evaluator = dict(ann_file='truth.json')
train_cfg = dict(max_epochs=2)
work_dir, log_level = 'work', 'ERROR'
{more}"""
    )
    return 'mine.py'


def model_of(run):
    return read_settings(Path(run, 'config.py'))['model']


def test_an_old_run_trains_again_with_the_present_model(monkeypatch):
    monkeypatch.setattr(Assessment, 'agreement', 1)  # so that the new model is never the worse
    with Session('answered', images='images') as session:
        assert session.retrain()
        assert sum('version 0.1' in note for note in session.labels.notes) == 1
    model = model_of('answered')
    assert (model['type'], model['backbone']['pretrained']) == ('FewShotCompleTR', 'backbone')
    assert len(Completer('answered')('new/0.png')) == 9


def test_an_old_runs_config_completes_with_the_present_model():
    result = complete('labels.json', 'images', 'again', config='answered/config.py')
    assert any('version 0.1' in note for note in result.notes)
    assert score(result.completed, formats.read(Path('truth.json'))).f1 > 0.9
    assert len(Completer('again', config='answered/config.py')('new/0.png')) == 9


def test_only_what_the_user_changed_outlives_the_old_preset():
    old, default = load_config('answered/config.py'), completer_config(None)
    old.model.backbone.out_layers = (8,)  # as in that preset
    old.custom_hooks[1].max_gb, old.randomness.seed = 1, 5
    save_config(old, Path('old.py'))
    new = completer_config('old.py')
    assert new.model.backbone == dict(default.model.backbone, pretrained='backbone')
    assert new.model.proposer == dict(default.model.proposer, pretrained='proposer')
    assert new.train_dataloader.dataset.tiling == dict(default.tiling, typical_side=3)
    assert [hook.type for hook in new.custom_hooks] == [hook.type for hook in default.custom_hooks]
    assert (new.custom_hooks[1].max_gb, new.randomness.seed, new.filename) == (1, 5, 'old.py')


def test_an_old_model_predicts_beside_a_config_that_inherits_and_with_keys_that_are_gone():
    before, settings = Completer('answered')('new/0.png'), read_settings(Path('answered/config.py'))
    settings['model']['linear_heads'] |= dict(object_decay=1, class_decay=1)
    Path('answered/config.py').write_text(settings_text(settings))
    for config in (None, 'answered/config.py', inheriting(NARROW)):
        np.testing.assert_equal(Completer('answered', config=config)('new/0.png').xywh, before.xywh)
    assert len(before)


def test_the_users_own_module_stays_in_the_old_model():
    own, settings = dict(type='TheirProposer'), read_settings(Path('answered/config.py'))
    settings['model']['proposer'] = own
    with pytest.raises(InputError, match='TheirProposer'):
        use_stored_model(load_config(inheriting()), settings_text(settings), Path())
    cfg = load_config(inheriting(f'model.update(proposer=dict({own}, _delete_=True))'))
    use_stored_model(cfg, settings_text(settings), Path())
    assert (cfg.model.type, cfg.model.proposer) == ('CompleTR', own)


def test_the_tools_take_an_old_checkpoint_beside_a_config_that_inherits():
    tool(f'complete.py {inheriting(NARROW)} {CHECKPOINT} --out again')
    new, old = (formats.read(Path(run, 'completed.json')) for run in ('again', 'run'))
    assert score(new, old).f1 > 0.95
    tool(f'test.py mine.py {CHECKPOINT}')
    (scores,) = Path('work').glob('*/[0-9]*.json')
    assert json.loads(scores.read_text())['coco/bbox_mAP_50'] > 0.9
    with pytest.raises(InputError, match='Train afresh'):
        tool(f'train.py {inheriting()} --resume {CHECKPOINT}')


@pytest.mark.parametrize('name', ['test.py', 'complete.py'])
def test_the_tools_run_nothing_that_a_checkpoint_holds(name):
    checkpoint = read_checkpoint(CHECKPOINT)
    torch.save(dict(checkpoint, more=Marker(Path('ran'))), 'pickled.pth')
    checkpoint['meta']['cfg'] += '\nopen("ran", "w").close()'
    torch.save(checkpoint, 'coded.pth')
    for file in ('pickled.pth', 'coded.pth'):
        with pytest.raises(InputError, match='checkpoint'):
            tool(f'{name} {inheriting()} {file}')
    assert not Path('ran').exists()


@pytest.mark.parametrize(
    'line',
    [
        NARROW,
        'model.update(query_generator=dict(box_fitter=dict(channels=8)))',
        'model.update(bbox_head=dict(loss_cls=dict(a=1)))',
    ],
)
def test_a_part_of_the_dense_model_names_the_preset_that_has_it(line):
    with pytest.raises(InputError, match=r"'(neck|box_fitter|bbox_head)'.* completr/dense"):
        build_runner(load_config(inheriting(line)))
    assert MODELS.build(load_config(inheriting(line, 'dense')).model).bbox_head


def test_a_hooks_key_or_place_that_is_gone_gets_a_message():
    with pytest.raises(InputError, match=r"'proposer_samples'.*Remove it"):
        build_runner(load_config(inheriting('_base_.custom_hooks[1].update(proposer_samples=9)')))
    with pytest.raises(InputError, match='Index 4'):
        load_config(inheriting(), {'custom_hooks.4.fixed': 0.3})


def test_a_transforms_key_that_is_gone_gets_a_message():
    more = """steps = _base_.train_pipeline
steps[2].update(every_class=True)
train_dataloader['dataset'].update(pipeline=steps)"""
    with pytest.raises(InputError, match=r"'every_class'.*Remove it"):
        complete('labels.json', 'images', 'again', config=inheriting(more))


def test_the_hooks_and_transforms_that_the_manual_showed_still_suit_the_default():
    more = f"""custom_hooks = {read_settings(Path('tiny.py'))['custom_hooks']}
custom_hooks[4].update(fixed=0.3)
steps = _base_.train_pipeline
steps[2].update(same_image=0.5)
train_dataloader['dataset'].update(pipeline=[*steps[:-1], dict(type='MirrorCells'), steps[-1]])
default_hooks = dict(threads=dict(threads=1))"""
    result = complete('labels.json', 'images', 'again', config=inheriting(more))
    assert result.thresholds.values == (0.3, 0.3)
    assert score(result.completed, formats.read(Path('truth.json'))).f1 > 0.9
