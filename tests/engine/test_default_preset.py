"""The default model under MMEngine's own loops."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from mmengine.hooks import Hook

from mmcompletr.annotations import Boxes, InputError, Origin
from mmcompletr.apis.configs import config_path, load_config
from mmcompletr.engine.completion import complete_training_set
from mmcompletr.engine.hooks import linear_heads
from mmcompletr.engine.runner import build_runner
from mmcompletr.evaluation import score
from mmcompletr.labeling.merging import is_new
from tests.fusion.scenes import crowd
from tests.shapes import on_data, small_default, small_dense, write_labels, write_scenes


class Validations(Hook):
    def __init__(self):
        self.ap50 = []

    def after_val_epoch(self, runner, metrics):
        self.ap50.append(metrics['coco/bbox_mAP_50'])


def test_the_joint_preset_fuses_completes_and_is_validated_after_every_epoch(
    tiny_backbone, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    truth = write_scenes(tmp_path / 'data/crowd/images', images=4)
    votes = crowd(truth, expert=3, share=0.3).labels
    write_labels(votes, tmp_path / 'data/crowd/train.json')
    write_labels(truth, tmp_path / 'data/crowd/test.json')
    small = {
        'model.backbone': dict(pretrained=str(tiny_backbone), out_layers=(1, 2)),
        'model.proposer.pretrained': str(tiny_backbone.with_name('proposer')),
        'train_dataloader.sampler.max_samples': 8,
        'train_cfg.max_epochs': 2,
    }
    cfg = load_config(config_path('bdc/completr'), dict(small, work_dir='work', log_level='ERROR'))
    cfg.val_dataloader, cfg.val_evaluator, cfg.val_cfg = cfg.test_dataloader, cfg.test_evaluator, {}
    runner = build_runner(cfg, 'cpu')
    runner.register_hook(validations := Validations())
    runner.train()
    assert len(validations.ap50) == 2
    assert min(validations.ap50) > 0.85

    completed = complete_training_set(runner)[0].completed
    assert set(completed.boxes.origin) == {Origin.FUSED, Origin.COMPLETED}
    assert score(votes, truth).f1 < 0.75 < 0.85 < score(completed, truth).f1


@pytest.mark.parametrize(
    ('enough', 'threshold', 'guessed'), [(30, 0.4, 15), (29, 0.4, 0), (30, 0.3, 0)]
)
def test_a_sure_model_with_few_boxes_learns_from_its_finds_on_open_images(
    enough, threshold, guessed, tiny_backbone, tmp_path, monkeypatch
):
    truth = write_scenes(tmp_path, images=4, grid=3)
    images = (replace(truth.images[0], complete=True), *truth.images[1:])
    drawn = truth.replace(images=images, boxes=truth.boxes[np.r_[:7, 9:12, 18:21, 27:29]])
    cfg = load_config(small_default(tiny_backbone, tmp_path / 'small.py', epochs=1, samples=8))
    cfg.default_hooks.linear_heads.enough_boxes = enough
    monkeypatch.setattr('mmcompletr.engine.survey.first_cut', lambda *_: threshold)
    with patch.object(linear_heads, '_fit', side_effect=linear_heads._fit) as fit:
        labels = write_labels(drawn, tmp_path / 'a.json')
        build_runner(on_data(cfg, labels, tmp_path, tmp_path / 'work'), 'cpu').train()

    guesses = Boxes.concatenate([boxes for call in fit.call_args_list for boxes in call.args[2:]])
    assert len(guesses) == guessed
    assert guesses.image.all()
    assert is_new(guesses, drawn.boxes).all()
    assert not is_new(guesses, truth.boxes).any()


def test_a_config_with_the_heads_of_an_earlier_default_is_told_what_to_do(tiny_backbone, tmp_path):
    labels = write_labels(write_scenes(tmp_path, images=1), tmp_path / 'a.json')
    cfg = load_config(small_dense(tiny_backbone, tmp_path / 'small.py'))
    cfg.model.linear_heads = dict(type='LinearHeads')
    cfg.default_hooks.linear_heads = dict(type='LinearHeadsHook')
    with pytest.raises(InputError, match='inherit from completr/default'):
        build_runner(on_data(cfg, labels, tmp_path, tmp_path / 'work'), 'cpu').train()
