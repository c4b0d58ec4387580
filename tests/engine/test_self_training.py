import numpy as np
import pytest
import torch
from mmengine.hooks import Hook

from mmcompletr.apis.configs import load_config
from mmcompletr.engine.access import training_set
from mmcompletr.engine.completion import complete_training_set
from mmcompletr.engine.runner import build_runner
from mmcompletr.evaluation import score
from tests.shapes import on_data, small_dense


class Witness(Hook):
    """Notes what each epoch's batches really hold, and its learning rates."""

    def __init__(self):
        self.chances, self.rates, self.hidden = [[], []], [[], []], []
        self.threads = set()

    def before_train_epoch(self, runner):
        self.hidden.append(len(training_set(runner).store.held_out))

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        self.threads.add(('step', torch.get_num_threads()))
        self.rates[runner.epoch].append(runner.optim_wrapper.get_lr()['lr'][0])
        for sample in data_batch['data_samples']:
            self.chances[runner.epoch].append(sample.gt_instances.soft_labels.amax(dim=1).numpy())

    def after_train_epoch(self, runner):
        self.threads.add(('round', torch.get_num_threads()))


@pytest.fixture(scope='module')
def witness(finished_run, tiny_backbone, tmp_path_factory):
    run, root = finished_run, tmp_path_factory.mktemp('dense')
    config = small_dense(tiny_backbone, root / 'small.py')
    options = {'train_dataloader.num_workers': 1, 'train_dataloader.persistent_workers': True}
    cfg = on_data(load_config(config, options), run.labels, run.images, root / 'work')
    runner = build_runner(cfg, 'cpu')
    runner.register_hook(witness := Witness())
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    runner.train()
    torch.set_num_threads(threads)
    witness.completion, _ = complete_training_set(runner)
    return witness


def test_the_dense_preset_finds_what_was_not_drawn(witness, finished_run):
    assert witness.completion.thresholds.method == 'estimated'
    assert score(witness.completion.completed, finished_run.truth).f1 > 0.9


def test_only_the_steps_keep_to_one_thread(witness):
    assert witness.threads == {('step', 1), ('round', 2)}


def test_found_boxes_reach_persistent_workers_with_their_chances(witness):
    first, second = map(np.concatenate, witness.chances)
    assert set(first) == {1}
    assert len(second) > 2 * len(first)
    assert 0.5 <= second.min() < 1


def test_the_last_epoch_trains_on_the_held_out_boxes_too(witness):
    assert witness.hidden[0] >= 4
    assert witness.hidden[1] == 0


def test_every_round_has_the_same_course_of_learning_rates(witness):
    first, second = witness.rates
    assert first == pytest.approx(second)
    assert (first[0], first[20], first[-1]) == pytest.approx((5e-3 / 15, 5e-3 / 2, 5e-3 / 40))
