"""Detectors' configs follow the labels, and `complete` leaves one that is ready."""

import runpy
import shutil
import sys

import numpy as np
import pytest
from mmdet.apis import inference_detector, init_detector

from mmcompletr.annotations import Annotations, Boxes, Category, Image, InputError
from mmcompletr.apis import complete
from mmcompletr.apis.configs import (
    config_path,
    fit_to_labels,
    load_config,
    save_config,
    write_detector_config,
)
from mmcompletr.runs.folder import RunFolder
from tests.detectors.small import STEPS, shrunk

AWKWARD = """it's "a" {{$HOME}} $(run) {{_base_.x}}"""


def labels_with(boxes_per_image):
    images = tuple(Image(i, f'{i}.png', 99, 99) for i in range(len(boxes_per_image)))
    image = np.arange(len(images)).repeat(boxes_per_image)
    boxes = Boxes.of(np.ones((len(image), 4)), image=image)
    return Annotations(images, (Category(1, AWKWARD), Category(2, 'b'), Category(3, 'c')), boxes)


def fitted(name, boxes_per_image):
    cfg = load_config(config_path(name))
    fit_to_labels(cfg, dict(ann_file='labels.json'), labels_with(boxes_per_image))
    return cfg


@pytest.mark.parametrize(('densest', 'cap'), [(301, 1000), (2500, 7500)])
def test_the_ready_config_has_room_for_the_fullest_image(densest, cap, tmp_path):
    folder = RunFolder(tmp_path / AWKWARD)
    write_detector_config(labels_with([2, densest]), folder.root / 'images', folder)
    cfg = load_config(folder.detector_config)
    test, train = cfg.model.test_cfg, cfg.model.train_cfg
    assert test.rcnn.max_per_img == test.rpn.max_per_img == train.rpn_proposal.max_per_img == cap
    assert min(test.rpn.nms_pre, train.rpn_proposal.nms_pre) >= cap
    assert cfg.model.roi_head.bbox_head.num_classes == 3
    assert cfg.train_dataloader.dataset.ann_file == str(folder.root / 'completed.json')
    assert cfg.train_dataloader.dataset.data_prefix.img == str(folder.root / 'images')


@pytest.mark.parametrize(('densest', 'queries'), [(299, 300), (400, 400)])
def test_queries_are_added_only_when_objects_outnumber_them(densest, queries):
    model = fitted('detectors/deformable-detr_r50', [densest]).model
    assert model.num_queries == model.test_cfg.max_per_img == queries


@pytest.mark.parametrize(('images', 'steps', 'drop'), [(403, 1000, 800), (15000, 11250, 9000)])
def test_the_schedule_is_twelve_epochs_but_at_least_a_thousand_steps(images, steps, drop):
    cfg = fitted('detectors/cascade-rcnn_r50', [1] * images + [0] * 50)
    assert (cfg.train_cfg.max_iters, cfg.param_scheduler[-1].milestones) == (steps, [drop])
    assert [head.num_classes for head in cfg.model.roi_head.bbox_head] == [3, 3, 3]


def test_a_runs_config_trains_a_usable_detector(finished_run, tmp_path, monkeypatch):
    folder = RunFolder(shutil.copytree(finished_run.out, tmp_path / AWKWARD))
    module, arguments = 'mmcompletr.cli.train', [str(folder.detector_config)]
    cfg = load_config(folder.detector_config)
    assert cfg.train_dataloader.dataset.ann_file == str(folder.root / 'completed.json')
    cfg.work_dir = str(tmp_path / 'work')
    small = shrunk(cfg)
    small.test_dataloader.dataset.ann_file = ''
    save_config(small, folder.detector_config)
    monkeypatch.setenv('LOCAL_RANK', '0')  # the command would set it for good
    monkeypatch.setattr(sys, 'argv', [module, *arguments])
    monkeypatch.delitem(sys.modules, module, raising=False)
    with pytest.raises(SystemExit, match=r'^0$'):
        runpy.run_module(module, run_name='__main__')

    checkpoint = str(tmp_path / f'work/iter_{STEPS}.pth')
    model = init_detector(folder.detector_config, checkpoint, device='cpu')
    assert model.dataset_meta['classes'] == ('disc', 'square')
    assert len(inference_detector(model, str(finished_run.images / '0.png')).pred_instances)


def test_a_users_own_file_is_not_replaced(finished_run, tmp_path):
    (mine := tmp_path / 'detector.py').write_text('mine')
    with pytest.raises(InputError, match=r'holds detector\.py'):
        complete(finished_run.labels, finished_run.images, tmp_path, config=finished_run.config)
    assert mine.read_text() == 'mine'
