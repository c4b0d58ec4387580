import re
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.hooks import Hook

from mmcompletr.annotations import InputError, Origin
from mmcompletr.engine import BDCHook
from mmcompletr.engine.access import find_hook, training_set
from mmcompletr.engine.runner import build_runner
from mmcompletr.engine.search import detect
from tests.fusion.training import SMALL_MODELS, small_config, write_crowd


@pytest.fixture(autouse=True)
def clean(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_crowd(tmp_path)


class Steps(Hook):
    def __init__(self):
        self.losses, self.fields = [], set()

    def after_train_iter(self, runner, batch_idx, data_batch, outputs):
        self.losses.append(outputs['loss'].item())
        self.fields |= set(data_batch['data_samples'][0].gt_instances.keys())


def documented_config():
    manual = (Path(__file__).parents[2] / 'docs/fusion.md').read_text(encoding='utf-8')
    (source,) = re.findall(r'```python\n(.*?)```', manual, re.DOTALL)
    Path('documented.py').write_text(source)
    return 'documented.py'


@pytest.mark.parametrize('name', SMALL_MODELS)
def test_a_stock_detector_trains_on_the_consensus_and_is_scored(name):
    cfg = small_config(name, path=documented_config() if name == 'retinanet_r50' else None)
    cfg.default_hooks.checkpoint.interval = 2
    runner, steps = build_runner(cfg, 'cpu'), Steps()
    runner.register_hook(steps)
    runner.train()

    assert len(steps.losses) == 4
    assert np.isfinite(steps.losses).all()
    assert ({'soft_labels', 'weights'} <= steps.fields) == (name == 'faster-rcnn_r50')
    dataset = training_set(runner)
    assert set(dataset.targets.boxes.origin) == {Origin.FUSED}
    assert len(dataset.targets) < len(dataset.labels.boxes) / 2
    assert set(detect(runner).bare.image) == {0, 1, 2, 3}
    assert find_hook(runner, BDCHook).posteriors.bias.shape == (4, 4)

    saved = torch.load('work/epoch_2.pth', weights_only=False)
    assert tuple(saved['annotators']['names']) == dataset.labels.annotators
    cfg.load_from = 'work/epoch_2.pth'
    assert 0 <= build_runner(cfg, 'cpu').test()['coco/bbox_mAP_50'] <= 1


def test_a_cascade_with_a_wrong_number_of_classes_is_named():
    cfg = small_config('faster-rcnn_r50')
    head, rcnn = cfg.model.roi_head.bbox_head, cfg.model.train_cfg.rcnn
    cfg.model.train_cfg.rcnn = [rcnn, rcnn]
    cfg.model.roi_head.update(
        type='CascadeRoIHead',
        num_stages=2,
        stage_loss_weights=[1, 1],
        bbox_head=[head, dict(head, num_classes=2)],
    )
    with pytest.raises(InputError, match=r'bbox_head\.1\.num_classes to 3'):
        build_runner(cfg, 'cpu').train()


def test_a_wrong_number_of_classes_is_named():
    cfg = small_config('faster-rcnn_r50')
    cfg.model.roi_head.bbox_head.num_classes = 2
    with pytest.raises(InputError, match=r'model\.roi_head\.bbox_head\.num_classes to 3'):
        build_runner(cfg, 'cpu').train()
