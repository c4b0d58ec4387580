from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from mmdet.models import FasterRCNN
from mmengine.structures import InstanceData

from mmcompletr.annotations import InputError, Origin
from mmcompletr.apis.pseudo_labels import pseudo_label
from mmcompletr.engine.access import training_set
from mmcompletr.engine.runner import build_runner
from mmcompletr.formats.loading import load_labels
from tests.detectors.small import STEPS, small_detector
from tests.shapes import write_labels

NAME = 'detectors/faster-rcnn_r50'
# Of each image's four shapes.
SCORES = [0.95, 0.9, 0.71, 0.69]
STRAY = [0.0, 0, 5, 5]


@pytest.fixture(scope='module')
def checkpoint(scenes, tmp_path_factory):
    work_dir = tmp_path_factory.mktemp('work')
    build_runner(small_detector(NAME, scenes.full, work_dir), 'cpu').train()
    return work_dir / f'iter_{STEPS}.pth'


@pytest.fixture(autouse=True)
def known_detections(scenes, monkeypatch):
    """The detector sees every shape, and a stray box on image 1."""

    def predict(self, inputs, samples):
        (sample,) = samples
        image = int(Path(sample.img_path).stem)
        boxes = scenes.truth.boxes[scenes.truth.boxes.image == image]
        sample.pred_instances = InstanceData(
            bboxes=torch.tensor([*boxes.xyxy.tolist(), STRAY]),
            labels=torch.tensor([*boxes.label, 0]),
            scores=torch.tensor([*SCORES, image == 1]),
        )
        return samples

    monkeypatch.setattr(FasterRCNN, 'predict', predict)


def counts(boxes, origin):
    return np.bincount(boxes.image[boxes.origin == origin], minlength=6).tolist()


def test_under_partial_images_only_unlabelled_images_get_boxes(scenes, checkpoint, tmp_path):
    cfg, out = small_detector(NAME, scenes.some_images, tmp_path), tmp_path / 'pseudo.json'
    pseudo_label(cfg, checkpoint, out, device='cpu')
    boxes = load_labels(out).boxes
    assert counts(boxes, Origin.DRAWN) == [0, 4, 4, 4, 0, 0]
    assert counts(boxes, Origin.COMPLETED) == [3, 0, 0, 0, 3, 3]

    again = small_detector(NAME, dict(scenes.full, ann_file=str(out)), tmp_path)
    assert len(training_set(build_runner(again, 'cpu'))) == 6


def test_a_second_stage_keeps_drawn_boxes_and_replaces_completed_ones(scenes, checkpoint, tmp_path):
    truth = scenes.truth
    origin = np.tile([Origin.DRAWN, *[Origin.COMPLETED] * 3], 6)
    images = (replace(truth.images[0], complete=True), *truth.images[1:])
    origin[:4] = Origin.DRAWN
    completed = truth.replace(images=images, boxes=truth.boxes.replace(origin=origin))
    path = write_labels(completed, tmp_path / 'completed.json')
    cfg = small_detector(NAME, dict(scenes.full, ann_file=str(path)), tmp_path)

    boxes = pseudo_label(cfg, checkpoint, tmp_path / 'pseudo.json', threshold=0.6).boxes
    assert counts(boxes, Origin.COMPLETED) == [0, 4, 3, 3, 3, 3]
    assert boxes[boxes.origin == Origin.COMPLETED].score.min() == pytest.approx(0.69)
    drawn = boxes[boxes.origin == Origin.DRAWN]
    assert drawn.xywh.tolist() == truth.boxes.xywh[origin == Origin.DRAWN].tolist()
    with pytest.raises(InputError, match='would overwrite the input'):
        pseudo_label(cfg, checkpoint, path)
