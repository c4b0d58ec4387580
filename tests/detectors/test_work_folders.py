"""`Completer` on what tools/train.py leaves."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from mmcompletr.annotations import InputError
from mmcompletr.apis import Completer
from mmcompletr.apis.configs import load_config
from mmcompletr.engine.access import training_set
from mmcompletr.engine.runner import build_runner
from mmcompletr.engine.search import completer_of
from mmcompletr.labeling.merging import distinct
from tests.detectors.small import small_default_detector, small_detector
from tests.fusion.training import small_config, write_crowd
from tests.shapes import on_data, small_paper


def small(name, scenes, work_dir):
    labels, images = scenes.full['ann_file'], scenes.full['data_prefix']['img']
    if name.startswith('bdc/'):
        write_crowd(Path())
        cfg = small_config(name.removeprefix('bdc/'), epochs=1)
        cfg.work_dir, cfg.val_dataloader, cfg.val_evaluator, cfg.val_cfg = work_dir, *[None] * 3
        return cfg
    if name == 'completr/paper':
        return on_data(small_paper(repeats=4), labels, images, work_dir)
    if name == 'detectors/default':
        cfg = load_config(small_default_detector(Path('small.py'), epochs=1, samples=8))
        cfg.model.bbox_head.num_classes, cfg.model.test_cfg.score_thr = 2, 0
        return on_data(cfg, labels, images, work_dir)
    return small_detector(name, scenes.some_images, work_dir)


@pytest.mark.parametrize(
    'name',
    [
        'detectors/default',
        'detectors/faster-rcnn_r50',
        'detectors/deformable-detr_r50',
        'baselines/unbiased-teacher',
        'bdc/faster-rcnn_r50',
        'bdc/yolox_tiny',
        'completr/paper',
    ],
)
def test_it_finds_what_the_runner_does(name, scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = build_runner(small(name, scenes, '{{work}}'), 'cpu')
    runner.train()
    shutil.move('{{work}}', 'moved')
    completer = Completer('moved', threshold=0)

    # With the weights as they were saved, which may be a moving average.
    runner.model.load_state_dict(completer.model.weights.tensors)
    dataset = training_set(runner)
    expected, labels = (
        distinct(next(completer_of(runner).detect(dataset.all_tiles)).bare),
        dataset.labels,
    )
    found = completer(labels.images[0].path)
    assert completer.class_names == labels.class_names
    assert len(found) == len(expected) > 0
    np.testing.assert_allclose(found.xyxy, expected.xyxy, atol=0.1)
    np.testing.assert_allclose(found.score, expected.score, atol=1e-4)


def test_a_completers_checkpoint_brings_its_scale_and_thresholds(finished_run):
    image = finished_run.images / '7.png'
    expected = Completer(finished_run.out)(image)
    for source in ('training', 'training/epoch_2.pth'):
        found = Completer(finished_run.out / source)(image)
        assert len(found) == len(expected) > 0
        np.testing.assert_allclose(found.xyxy, expected.xyxy)


def test_other_files_are_refused_with_a_message(tmp_path):
    torch.save(dict(meta={}, state_dict={}), foreign := tmp_path / 'foreign.pth')
    (cut := tmp_path / 'cut.pth').write_bytes(foreign.read_bytes()[:100])
    (text := tmp_path / 'notes.txt').write_text('notes')
    for source, message in {
        foreign: "not trained with one of mmcompletr's configs",
        cut: 'cut short',
        text: 'is no checkpoint',
        tmp_path: 'name one file',
        tmp_path / 'absent': 'no finished run',
    }.items():
        with pytest.raises(InputError, match=message):
            Completer(source)
