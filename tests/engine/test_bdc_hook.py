import numpy as np
import pytest
import torch
from mmdet.registry import MODELS
from mmengine.hooks import Hook
from mmengine.model import BaseModel
from mmengine.structures import InstanceData

from mmcompletr import formats
from mmcompletr.annotations import Boxes
from mmcompletr.engine import BDCHook
from mmcompletr.engine.access import find_hook, training_set
from mmcompletr.engine.hooks.bdc import with_class_vectors
from mmcompletr.engine.runner import build_runner
from mmcompletr.formats.loading import load_labels
from mmcompletr.fusion import build_aggregator
from tests.fusion.training import small_config, write_crowd


@pytest.fixture(autouse=True)
def clean(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_crowd(tmp_path)


def outline(mask):
    rows, columns = mask.nonzero().T
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@MODELS.register_module(force=True)
class PatchFinder(BaseModel):
    """Outlines the bright part of each channel, wherever it is. It keeps what it is trained on."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.shown = []

    def forward(self, inputs, data_samples, mode):
        if mode == 'loss':
            self.shown += zip(inputs, data_samples, strict=True)
            return dict(loss=self.weight**2)
        for image, sample in zip(inputs, data_samples, strict=True):
            corners = torch.tensor([outline(channel > 127) for channel in image])
            sample.pred_instances = InstanceData(
                bboxes=corners / torch.tensor(sample.scale_factor * 2),
                labels=torch.arange(3),
                scores=torch.full((3,), 0.9),
            )
        return data_samples


class Epochs(Hook):
    """Keeps the targets that the dataset had in each epoch."""

    def __init__(self):
        self.targets = []

    def before_train_epoch(self, runner):
        self.targets.append(training_set(runner).targets)


class Scripted:
    """An aggregator that keeps the predictions that it is given."""

    def __init__(self, fuse):
        self._fuse, self.predictions = fuse, []

    def fuse(self, labels, predictions=None, previous=None):
        self.predictions.append(predictions)
        return self._fuse(labels, predictions, previous)


def finder_runner(*augmentations, epochs=2, workers=0, **hook):
    cfg = small_config('faster-rcnn_r50', epochs, **hook)
    cfg.model = dict(type='PatchFinder')
    cfg.train_dataloader.dataset.pipeline[2:-1] = augmentations
    cfg.train_dataloader.dataset.predict_pipeline[1]['scale'] = (192, 128)
    cfg.train_dataloader.update(num_workers=workers, persistent_workers=workers > 0)
    cfg.default_hooks.checkpoint = None
    return build_runner(cfg, 'cpu')


def trained(cfg):
    runner = build_runner(cfg, 'cpu')
    runner.train()
    return runner


def outcome(runner):
    targets = training_set(runner).targets
    state = {name: value.numpy() for name, value in runner.model.state_dict().items()}
    state |= dict(boxes=targets.boxes.xywh, soft=targets.soft_labels, weights=targets.weights)
    assert all(np.isfinite(value).all() for value in state.values())
    return state | find_hook(runner, BDCHook).posteriors.to_dict()


def test_soft_labels_and_weights_follow_their_boxes_through_flips_and_crops(clean):
    runner = finder_runner(
        dict(type='RandomFlip', prob=0.9, direction=['horizontal', 'vertical', 'diagonal']),
        dict(type='RandomCrop', crop_size=(50, 50)),
        dict(type='FilterAnnotations', min_gt_bbox_wh=(12, 12)),
        epochs=4,
        warmup_epochs=9,
    )
    # Each channel's patch gets its own soft label and weight, in an order unlike the classes'.
    soft_labels = np.float32([[0.1, 0.2, 0.7], [0.6, 0.3, 0.1], [0, 0.8, 0.2]])
    weights = np.float32([0.3, 0.6, 0.9])
    three_people = Boxes.concatenate([clean.boxes] * 3)
    drawn = training_set(runner).labels.replace(
        boxes=three_people.replace(annotator=np.arange(3).repeat(12))
    )
    consensus = build_aggregator().fuse(drawn)
    channel = consensus.boxes.label.copy()
    consensus.soft_labels[:], consensus.weights[:] = soft_labels[channel], weights[channel]
    consensus.boxes.label[:] = consensus.soft_labels.argmax(axis=1)
    find_hook(runner, BDCHook).aggregator = Scripted(lambda *_: consensus)
    runner.train()

    seen = set()
    for image, sample in runner.model.shown:
        objects = sample.gt_instances
        corners = objects.bboxes.tensor.round().int().tolist()
        channels = [int(image[:, y1:y2, x1:x2].sum((1, 2)).argmax()) for x1, y1, x2, y2 in corners]
        assert corners == [outline(image[channel]) for channel in channels]
        assert objects.soft_labels.tolist() == soft_labels[channels].tolist()
        assert objects.weights.tolist() == weights[channels].tolist()
        assert objects.labels.tolist() == soft_labels[channels].argmax(axis=1).tolist()
        seen.add(tuple(channels))
    assert {(0, 1), (1, 2)} <= seen, 'crops must have dropped the first box, and the last'


def test_new_targets_reach_persistent_workers():
    runner, epochs = finder_runner(workers=1), Epochs()
    runner.register_hook(epochs)
    runner.train()

    first, second = epochs.targets
    assert not np.array_equal(first.soft_labels, second.soft_labels)
    assert len(runner.model.shown) == 8
    for step, (_, sample) in enumerate(runner.model.shown):
        targets = epochs.targets[step // 4]
        targets = targets[targets.boxes.image == sample.img_id - 1]
        assert sample.gt_instances.bboxes.numpy() == pytest.approx(targets.boxes.xyxy)
        assert sample.gt_instances.soft_labels.tolist() == targets.soft_labels.tolist()
        assert sample.gt_instances.weights.tolist() == targets.weights.tolist()


def test_predictions_are_of_the_plain_images_and_wait_for_the_warm_up(clean):
    runner = finder_runner(dict(type='RandomFlip', prob=1.0), epochs=4, warmup_epochs=3)
    hook = find_hook(runner, BDCHook)
    hook.aggregator = Scripted(hook.aggregator.fuse)
    runner.train()

    at_start, *after_epochs = hook.aggregator.predictions
    assert at_start is None
    assert [found is not None for found in after_epochs] == [False, False, True, True]
    for found in after_epochs[2:]:
        assert found.image.tolist() == clean.boxes.image.tolist()
        assert found.xyxy.tolist() == clean.boxes.xyxy.tolist()
        assert found.probabilities.argmax(axis=1).tolist() == clean.boxes.label.tolist()


@pytest.mark.parametrize('method', ['mv', 'wbf', 'none'])
def test_a_baseline_is_fused_once(method):
    runner = finder_runner(method=method)
    hook = find_hook(runner, BDCHook)
    hook.aggregator = Scripted(hook.aggregator.fuse)
    runner.train()

    assert hook.aggregator.predictions == [None]
    dataset = training_set(runner)
    expected = build_aggregator(method).fuse(dataset.labels)
    assert dataset.targets.boxes.xywh == pytest.approx(expected.fused.boxes.xywh)
    assert dataset.targets.weights.tolist() == expected.weights[expected.accepted].tolist()


@pytest.mark.parametrize(('method', 'workers'), [('bdc', 1), ('bdc-paper', 0)])
def test_a_resumed_run_continues_as_it_would_have(method, workers):
    cfg = small_config('faster-rcnn_r50', epochs=3, method=method)
    cfg.train_dataloader.update(num_workers=workers, persistent_workers=workers > 0)
    whole = outcome(trained(cfg))
    cfg.merge_from_dict(dict(resume=True, load_from='work/epoch_1.pth', work_dir='resumed'))
    np.testing.assert_equal(outcome(trained(cfg)), whole)


def test_clean_labels_are_only_scored_against(clean, tmp_path):
    cfg = small_config('faster-rcnn_r50')
    cfg.train_cfg.val_interval = 1
    with_truth = outcome(trained(cfg))
    nonsense = clean.boxes.replace(xywh=clean.boxes.xywh / 2, label=clean.boxes.label[::-1])
    formats.write(clean.replace(boxes=nonsense[:5]), tmp_path / 'data/crowd/test.json', 'coco')
    np.testing.assert_equal(outcome(trained(cfg)), with_truth)


def test_class_vectors_come_from_the_detections_of_one_object():
    found = Boxes.of(
        [[0, 0, 10, 10], [1, 0, 10, 10], [0, 1, 10, 10], [50, 50, 10, 10], [0, 0, 10, 10]],
        image=[0, 0, 0, 0, 1],
        label=[0, 2, 2, 1, 1],
        score=[0.3, 0.69, 0.5, 0.48, 0.18],
    )
    objects = with_class_vectors(found, 3)
    assert objects.image.tolist() == [0, 0, 1]
    assert objects.xyxy.tolist() == [[1, 0, 11, 10], [50, 50, 60, 60], [0, 0, 10, 10]]
    assert objects.score.tolist() == [0.69, 0.48, 0.18]
    expected = [[0.3, 0.01, 0.69], [0.02, 0.96, 0.02], [0.05, 0.9, 0.05]]
    assert objects.probabilities == pytest.approx(np.array(expected))


@pytest.mark.parametrize('method', ['bdc', 'bdc-paper'])
def test_a_detector_that_finds_nothing_leaves_the_objects(method):
    labels, fuse = load_labels('data/crowd/train.json'), build_aggregator(method).fuse
    unaided = fuse(labels)
    consensus = fuse(labels, with_class_vectors(Boxes.of(), 3), unaided.posteriors)
    assert consensus.members.tolist() == unaided.members.tolist()
    assert consensus.accepted.tolist() == unaided.accepted.tolist()


def test_workers_augment_each_epoch_afresh():
    flip = dict(type='RandomFlip', prob=0.75, direction=['horizontal', 'vertical', 'diagonal'])
    runner = finder_runner(flip, workers=1)
    runner.train()
    directions = [sample.flip_direction for _, sample in runner.model.shown]
    assert directions[:4] != directions[4:]
