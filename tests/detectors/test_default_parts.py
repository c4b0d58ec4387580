"""The head, the dataset and the crops of the default detector."""

import numpy as np
import pytest
import torch
from mmdet.registry import MODELS
from mmengine.registry import init_default_scope
from mmengine.structures import InstanceData

from mmcompletr.annotations import Boxes, Origin
from mmcompletr.apis.configs import config_path, load_config
from mmcompletr.datasets import DetectorDataset
from mmcompletr.labeling.training_labels import balanced_weights
from tests.shapes import write_labels, write_scenes


@pytest.fixture(scope='module')
def cfg():
    init_default_scope('mmdet')
    return load_config(config_path('detectors/default'))


def pull(cfg, boxes, weights, ignored=()):
    """How the loss moves each score of an 8 x 8 grid of stride 8, relative to plain background."""
    head = MODELS.build(dict(cfg.model.bbox_head, strides=(8, 16)))
    instances = InstanceData(
        bboxes=torch.tensor(boxes).float(),
        labels=torch.zeros(len(boxes), dtype=torch.long),
        weights=torch.tensor(weights).float(),
    )
    logits = [torch.full((1, 1, side, side), -2.0, requires_grad=True) for side in (8, 4)]
    distances = [torch.full((1, 4, side, side), 8.0) for side in (8, 4)]
    ignored = InstanceData(bboxes=torch.tensor(ignored).reshape(-1, 4))
    head.loss_by_feat(logits, distances, [instances], [{}], [ignored])['loss_cls'].backward()
    gradient = logits[0].grad[0, 0]
    return -gradient / gradient[7, 0]


def test_a_box_pulls_by_its_weight_and_a_doubtful_place_not_at_all(cfg):
    # Each is centred on a point: those of the columns 1, 3 and 6 in row 1.
    boxes = [(x - 8, 4, x + 8, 20) for x in (12, 28, 52)]
    pulls = pull(cfg, boxes, [1, 0.25, 0], ignored=[(32, 32, 48, 48)])
    expected = -torch.ones(8, 8)
    expected[1, [1, 3, 6]] = pulls[1, 1] * torch.tensor([1, 0.25, 0])
    expected[4:6, 4:6] = 0
    assert pulls[1, 1] > 0
    torch.testing.assert_close(pulls, expected)


def test_a_doubtful_place_takes_no_point_from_a_box(cfg):
    assert pull(cfg, [(6, 4, 22, 20), (4, 4, 20, 20)], [1, 0])[1, 1] > 0


def test_even_a_speck_between_the_points_is_learned(cfg):
    assert (pull(cfg, [(15, 15, 17, 17)], [1]) != -1).sum() == 4


def test_a_small_box_counts_as_much_in_the_box_loss_as_a_large_one(cfg):
    head = MODELS.build(cfg.model.bbox_head)
    logits = [torch.zeros(1, 1, 128 // stride, 128 // stride) for stride in head.strides]
    distances = [torch.full((1, 4, *level.shape[2:]), 8.0) for level in logits]

    def loss(*boxes):
        instances = InstanceData(
            bboxes=torch.tensor(boxes).float(),
            labels=torch.zeros(len(boxes), dtype=torch.long),
            weights=torch.ones(len(boxes)),
        )
        ignored = InstanceData(bboxes=torch.zeros(0, 4))
        return head.loss_by_feat(logits, distances, [instances], [{}], [ignored])['loss_bbox']

    small, large = (4, 4, 20, 20), (50, 50, 110, 110)
    assert loss(small) < loss(large)
    torch.testing.assert_close(loss(small, large), (loss(small) + loss(large)) / 2)


def dataset_of(cfg, labels, root, **more):
    settings = {key: value for key, value in cfg.train_dataloader.dataset.items() if key != 'type'}
    path = write_labels(labels, root / 'labels.json')
    return DetectorDataset(str(path), data_prefix=dict(img=str(root)), **settings | more)


def test_chances_reach_the_loss_as_weights(cfg, tmp_path):
    truth = write_scenes(tmp_path, images=1, grid=2)
    origin = np.array([Origin.DRAWN, *[Origin.COMPLETED] * 3])
    boxes = truth.boxes.replace(
        origin=origin, score=np.array([1, 0.75, 0.5, 0.25]), label=np.zeros(4, int)
    )
    candidates = write_labels(truth.replace(boxes=boxes), tmp_path / 'candidates.json')
    dataset = dataset_of(cfg, truth.replace(boxes=boxes[:3]), tmp_path, candidates=str(candidates))
    assert dataset[0]['data_samples'].gt_instances.weights.tolist() == [1, 0.75, 0.5, 0]


def test_a_class_weighs_by_the_root_of_its_size(cfg, tmp_path):
    truth = write_scenes(tmp_path, images=1, grid=3)
    labels = truth.replace(boxes=truth.boxes[:5].replace(label=np.array([0, 0, 0, 0, 1])))
    weights = dataset_of(cfg, labels, tmp_path).targets.weights
    np.testing.assert_allclose(weights, [5 / 6] * 4 + [10 / 6], rtol=1e-6)


def test_a_lone_box_is_favoured_only_so_far_and_a_crowd_not_at_all():
    label, crowd = np.r_[np.zeros(1000, int), 1, 2], np.arange(1002) == 1001
    weights = balanced_weights(Boxes.of(np.ones((1002, 4)), label=label, crowd=crowd))
    np.testing.assert_allclose(weights[-2:] / weights[0], [8, 0])


def test_boxes_follow_their_objects_into_crops(cfg, tmp_path):
    pipeline = [step for step in cfg.train_pipeline if 'HSV' not in step.type]
    dataset = dataset_of(cfg, write_scenes(tmp_path, 1, grid=8), tmp_path, pipeline=pipeline)
    np.random.seed(0)
    for sample in (dataset[0] for _ in range(20)):
        instances, green = sample['data_samples'].gt_instances, sample['inputs'][1] > 140
        squares = instances.bboxes.tensor[instances.labels == 1].round().int().tolist()
        assert squares
        for left, top, right, bottom in squares:
            assert green[top:bottom, left:right].float().mean() > 0.85


def test_a_crop_grows_to_hold_a_large_object(cfg, tmp_path):
    scene = write_scenes(tmp_path, images=1, grid=8)
    labels = scene.replace(boxes=Boxes.of([(200, 200, 190, 190)]))
    pipeline = [dict(s, anywhere=0) if s.type == 'ZoomedCrop' else s for s in cfg.train_pipeline]
    dataset = dataset_of(cfg, labels, tmp_path, pipeline=pipeline, metainfo=dict(scale=1))
    np.random.seed(0)
    for sample in (dataset[0] for _ in range(10)):
        assert sample['data_samples'].gt_instances.bboxes.widths.item() > 190 / 1.35
