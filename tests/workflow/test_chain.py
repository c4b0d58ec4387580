"""Every stage really runs, for a few steps of shrunken models, and a stopped chain resumes."""

import json
import runpy
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from mmdet.registry import MODELS
from mmengine.config import Config
from mmengine.runner import EpochBasedTrainLoop

from mmcompletr import formats
from mmcompletr.annotations import Category, Origin
from mmcompletr.annotations.sampling import sample
from mmcompletr.apis.configs import config_path, load_config
from mmcompletr.apis.workflow import Workflow
from tests.fusion.training import SMALL_MODELS, _shrink
from tests.shapes import write_labels, write_scenes

STAGES = ['pretrain', 'finetune', 'complete', 'detector', 'pseudo_label', 'detector', 'test']


def write_small(name, path, **options):
    cfg = load_config(config_path(name), dict(options, log_level='ERROR'))
    _shrink(cfg.train_dataloader)
    _shrink(cfg.test_dataloader)
    Path(path).write_text(Config(cfg.to_dict(), format_python_code=False).pretty_text)
    return cfg


def write_workflow():
    """In the current folder: the shipped configs, shrunk, with shapes for MinneApple and COCO."""
    truth = write_scenes(Path('data/minneapple/images'), images=3, grid=2, side=18)
    shutil.copytree('data/minneapple', 'data/coco')
    for name in ('train', 'test'):
        write_labels(truth, Path(f'data/minneapple/{name}.json'))
    others = tuple(Category(number, f'other {number}') for number in range(3))
    write_labels(replace(truth, categories=others), Path('data/coco/train.json'))

    completer = dict(
        SMALL_MODELS['deformable-detr_r50'],
        backbone=dict(depth=18, base_channels=8, stem_channels=8, init_cfg=None),
        patch_encoder=dict(in_channels=64, embed_dims=32),
        query_generator=dict(num_queries=12, embed_dims=32),
        test_cfg=dict(score_thr=0),
    )
    few = {'train_dataloader.dataset.pipeline.4.loader.size': 32, 'train_cfg.max_epochs': 2}
    cfg = write_small('completr/paper', 'finetune.py', model=completer, **few)
    # Laid out as SwAV's file is.
    backbone = MODELS.build(cfg.model.backbone).state_dict()
    torch.save({f'module.{name}': value for name, value in backbone.items()}, 'swav.pth')
    completer['backbone'] = dict(completer['backbone'], init_cfg=dict(checkpoint='swav.pth'))
    write_small('completr/pretrain_coco', 'pretrain.py', model=completer, **few)
    few = {'train_cfg.max_iters': 2, 'min_epochs': 0, 'load_from': None}
    small = SMALL_MODELS['faster-rcnn_r50']
    write_small('detectors/faster-rcnn_r50', 'detector.py', model=small, **few)

    # Models so little trained are sure of nothing.
    Path('workflow.py').write_text(
        f"""_base_ = {str(config_path('workflows/minneapple'))!r}
stages = {STAGES}
sampling = dict(share=0.6)
pretrain, finetune = dict(config='pretrain.py'), dict(config='finetune.py')
detector = dict(config='detector.py')
complete = pseudo_label = dict(threshold=0)"""
    )
    return sample(truth, 0.6)


def run_workflow(**options):
    return Workflow(load_config('workflow.py', options), 'cpu').run()


@pytest.fixture(scope='module')
def chain(tmp_path_factory):
    """Interrupted between the two epochs of fine-tuning, and then started again."""
    epochs, run_epoch = [], EpochBasedTrainLoop.run_epoch

    def counting(loop):
        epochs.append((Path(loop.runner.work_dir).name.partition('-')[0], loop.epoch))
        if len(epochs) == 4:
            raise KeyboardInterrupt
        run_epoch(loop)

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp('workflow'))
        patch.setattr(EpochBasedTrainLoop, 'run_epoch', counting)
        drawn = write_workflow()
        with pytest.raises(KeyboardInterrupt):
            run_workflow()
        yield SimpleNamespace(stages=run_workflow(), epochs=epochs.copy(), drawn=drawn)


def weights(stage):
    return torch.load(stage.output, weights_only=False)['state_dict']


def dumped_config(stage):
    return Config.fromfile(max(stage.output.parent.glob('[0-9]*.py')))


def test_a_stopped_chain_repeats_only_the_unfinished_epoch(chain):
    assert [stage.name for stage in chain.stages] == STAGES
    assert [stage.reused for stage in chain.stages] == [True, *[False] * 6]
    finetuning = [('finetune', epoch) for epoch in (0, 1, 1)]
    assert chain.epochs == [('pretrain', 0), ('pretrain', 1), *finetuning]


def test_the_backbone_stays_swavs_until_fine_tuning(chain):
    swav, pretrained, tuned = torch.load('swav.pth'), *map(weights, chain.stages[:2])
    for name, value in swav.items():
        assert torch.equal(pretrained[name.replace('module', 'backbone')], value)
    name = 'backbone.layer4.0.conv1.weight'
    assert 0 < (tuned[name] - pretrained[name]).abs().max() < 1e-3


def test_each_detector_trains_on_the_labels_before_it(chain):
    for labelling, detector in (chain.stages[2:4], chain.stages[4:6]):
        dataset = dumped_config(detector).train_dataloader.dataset
        assert (dataset.ann_file, dataset.sampling) == (str(labelling.output), None)
        boxes = formats.read(labelling.output).boxes
        drawn = boxes[boxes.origin == Origin.DRAWN]
        assert sorted(drawn.xywh.tolist()) == sorted(chain.drawn.boxes.xywh.tolist())
        assert len(boxes) > len(drawn)
    assert dumped_config(chain.stages[-1]).load_from == str(chain.stages[-2].output)


def test_a_pretrained_completer_completes_other_classes_at_once(chain):
    def completed(threshold):
        options = {'finetune.load_from': str(chain.stages[0].output)}
        (stage,) = run_workflow(stages='complete', **options, **{'complete.threshold': threshold})
        return formats.read(stage.output)

    assert completed(0).class_names == ('disc', 'square')
    assert len(completed(0).boxes) > len(chain.drawn.boxes)
    # At the preset's 0.3, which this model's scores do not reach.
    assert len(completed(None).boxes) == len(chain.drawn.boxes)


def test_the_script_reuses_a_finished_chain_that_was_moved(chain, monkeypatch, capsys):
    shutil.copytree('work_dirs/workflow', 'moved')
    monkeypatch.setattr(sys, 'argv', ['workflow.py', 'workflow.py', '--work-dir', 'moved'])
    runpy.run_path(str(Path(__file__).parents[2] / 'tools/workflow.py'))['main']()
    printed = capsys.readouterr().out
    assert printed.count(' reused ') == len(STAGES)
    ap50 = json.loads(chain.stages[-1].output.read_text())['scores']['coco/bbox_mAP_50']
    assert f'coco/bbox_mAP_50: {ap50:.3f}' in printed
