"""Each detector and baseline takes real steps, and the parts that are ours do as they should."""

import numpy as np
import pytest
import torch
from mmdet.testing import demo_mm_inputs
from mmengine.hooks import Hook
from mmengine.structures import InstanceData

from mmcompletr.annotations import InputError
from mmcompletr.engine import BurnInTeacherHook
from mmcompletr.engine.access import find_hook
from mmcompletr.engine.runner import build_runner
from tests.detectors.small import STEPS, small_detector


class Steps(Hook):
    priority = 'LOW'

    def __init__(self):
        self.losses, self.weights = [], []

    def before_train(self, runner):
        self.after_train_iter(runner, None, None, None)

    def after_train_iter(self, runner, batch_idx, data_batch, outputs):
        self.losses += [{name: loss.item() for name, loss in outputs.items()}] if outputs else []
        self.weights.append(
            {name: p.detach().clone() for name, p in runner.model.named_parameters()}
        )


def trained(runner):
    runner.register_hook(steps := Steps())
    runner.train()
    assert len(steps.losses) == STEPS
    assert np.isfinite([step['loss'] for step in steps.losses]).all()
    assert 0 <= runner.test()['coco/bbox_mAP_50'] <= 1
    return steps


@pytest.mark.parametrize(
    ('name', 'learners'),
    [
        ('detectors/faster-rcnn_r50', ['rpn_cls', 'fc_cls', 'fc_reg']),
        ('detectors/cascade-rcnn_r50', ['0.fc_cls', '2.fc_cls', '2.fc_reg']),
        ('detectors/centernet2_r50', ['conv_cls', 'conv_reg', '0.fc_cls', '2.fc_reg']),
        ('detectors/deformable-detr_r50', ['cls_branches.0', 'query_embedding']),
        ('baselines/soft-sampling', ['fc_cls', 'fc_reg']),
        ('baselines/recalibration', ['fc_cls', 'fc_reg']),
    ],
)
def test_it_trains_and_is_scored(name, learners, scenes, tmp_path):
    cfg = small_detector(name, scenes.full, tmp_path)
    # Only gradients may move the weights.
    cfg.optim_wrapper.optimizer.weight_decay, cfg.param_scheduler = 0, None
    first, *_, last = trained(build_runner(cfg, 'cpu')).weights
    moved = [name for name in first if not first[name].equal(last[name])]
    for learner in ['backbone.conv1', *learners]:
        assert any(name.endswith(f'{learner}.weight') for name in moved), learner


def test_unbiased_teacher_burns_in_and_then_learns_classes_from_its_average(scenes, tmp_path):
    cfg = small_detector('baselines/unbiased-teacher', scenes.some_images, tmp_path)
    cfg.model.semi_train_cfg.cls_pseudo_thr, cfg.param_scheduler = 0.1, None
    runner = build_runner(cfg, 'cpu')
    hook = find_hook(runner, BurnInTeacherHook)
    hook.burn_in, hook.momentum = 2, 0.25
    steps = trained(runner)

    labelled, unlabelled = runner.train_dataloader.dataset.datasets
    assert [tile.photo.index for tile in labelled.data_list] == [1, 2, 3]
    assert [tile.photo.index for tile in unlabelled.data_list] == [0, 4, 5]
    from_teacher = [{name for name in step if 'unsup_loss' in name} for step in steps.losses]
    assert from_teacher == [set(), set(), {'unsup_loss_cls', 'unsup_loss_rpn_cls'}]
    assert steps.losses[-1]['unsup_loss_cls'] > 0
    student, teacher = (
        [weights[f'{who}.roi_head.bbox_head.fc_cls.bias'] for weights in steps.weights]
        for who in ('student', 'teacher')
    )
    assert teacher[2].equal(student[2])
    assert not student[3].equal(student[2])
    torch.testing.assert_close(teacher[3], 0.75 * student[2] + 0.25 * student[3], rtol=1e-5, atol=0)


def test_unbiased_teacher_needs_unlabelled_images(scenes, tmp_path):
    cfg = small_detector('baselines/unbiased-teacher', scenes.full, tmp_path)
    with pytest.raises(InputError, match='leaves no image unlabelled'):
        build_runner(cfg, 'cpu').train()


@pytest.fixture(scope='module')
def centernet2(scenes, tmp_path_factory):
    cfg = small_detector('detectors/centernet2_r50', scenes.full, tmp_path_factory.mktemp('work'))
    model = build_runner(cfg, 'cpu').model
    model.init_weights()
    model.rpn_head.conv_reg.bias.data.fill_(1)
    return model


def features_and_samples(model, objects):
    batch = model.data_preprocessor(demo_mm_inputs(1, [(3, 64, 64)], [objects], num_classes=2))
    return model.extract_feat(batch['inputs']), batch['data_samples']


def test_centernet2_proposes_the_same_boxes_in_training_and_testing(centernet2):
    features, samples = features_and_samples(centernet2, objects=2)
    (in_testing,) = centernet2.rpn_head.eval().predict(features, samples)
    (in_training,) = centernet2.rpn_head.train().predict(features, samples)
    assert len(in_testing)
    torch.testing.assert_close(in_training.bboxes, in_testing.bboxes)


def test_centernet2_learns_background_from_an_empty_image(centernet2):
    losses = centernet2.rpn_head.train().loss(*features_and_samples(centernet2, objects=0))
    assert losses['loss_cls'] > 0


@pytest.mark.parametrize('objectness', [[0.81, 0.0016], []])
def test_centernet2_multiplies_the_scores_of_both_stages(centernet2, objectness):
    for head in centernet2.roi_head.bbox_head:
        head.fc_cls.weight.data.zero_()
        head.fc_cls.bias.data = torch.tensor([0.4, 0.001, 0.599]).log()
    boxes = torch.tensor([[0.0, 0, 20, 20], [30, 30, 60, 60]])[: len(objectness)]
    proposals = InstanceData(bboxes=boxes, scores=torch.tensor(objectness))
    features, samples = features_and_samples(centernet2, objects=0)
    (found,) = centernet2.roi_head.predict(features, [proposals], samples)
    # The roots of 0.4 * 0.9 and 0.4 * 0.04. The other class stays under the threshold.
    assert found.scores.tolist() == pytest.approx([0.6, 0.12649][: len(objectness)], abs=1e-5)
    assert not found.labels.any()
