"""What the hooks that revise training targets have in common."""

from collections import ChainMap
from functools import partial

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner, set_random_seed

from ...annotations import Boxes
from ...labeling.rounds import Round, Steps, finish_round
from ...labeling.targets import Targets, TargetStore
from ..access import training_set
from ..search import detect


class RevisingHook(Hook):
    """Gets new targets to the dataloader's workers, and through a checkpoint to a resumed run.

    At the end of an epoch, the first such hook has :func:`finish_round` take the ``steps`` of all.
    """

    def __init__(self) -> None:
        self._saved_store: dict | None = None

    def begin(self, runner: Runner) -> None:
        """Called before the first epoch, so not in a resumed run."""

    def restore(self, runner: Runner) -> None:
        """Called instead in a resumed run."""
        if self._saved_store:
            training_set(runner).revise(**_store_from_state(self._saved_store))

    def state(self, runner: Runner) -> dict:
        """The fields of the ``Round`` that this hook keeps."""
        return {}

    def steps(self, runner: Runner) -> dict:
        """The fields of ``Steps`` that this hook asks for."""
        return {}

    def adopt(self, runner: Runner, outcome: Round) -> None:
        """Called when a round is finished."""

    def before_train(self, runner: Runner) -> None:
        if not hasattr(runner.train_loop, 'run_epoch'):
            raise TypeError(f'{type(self).__name__} needs an EpochBasedTrainLoop.')
        if runner.epoch:
            self.restore(runner)
        else:
            self.begin(runner)

    def before_train_epoch(self, runner: Runner) -> None:
        # Checkpoints hold no random state. Seeding each epoch makes it needless.
        set_random_seed(runner.seed + runner.epoch, diff_rank_seed=True)
        restart_workers(runner)

    def after_train_epoch(self, runner: Runner) -> None:
        hooks = [hook for hook in runner.hooks if isinstance(hook, RevisingHook)]
        if self is not hooks[0]:
            return
        dataset = training_set(runner)
        state = Round(dataset.store, **ChainMap(*(hook.state(runner) for hook in hooks)))
        steps = Steps(partial(detect, runner), **ChainMap(*(hook.steps(runner) for hook in hooks)))
        outcome = finish_round(state, dataset.reviewed, steps, runner.max_epochs - runner.epoch - 1)
        dataset.revise(**vars(outcome.store))
        for hook in hooks:
            hook.adopt(runner, outcome)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        checkpoint['targets'] = _store_to_state(training_set(runner).store)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self._saved_store = checkpoint.get('targets')


def restart_workers(runner: Runner) -> None:
    """Persistent workers hold a copy of the dataset. A loader with no iterator makes new ones."""
    runner.train_dataloader._iterator = None
    # MMEngine's would give them the same seeds every time; torch's own follow the epoch's seed.
    runner.train_dataloader.worker_init_fn = None


def _store_to_state(store: TargetStore) -> dict:
    def boxes(table: Boxes) -> dict:
        return {name: torch.from_numpy(column) for name, column in table.arrays().items()}

    def targets(table: Targets) -> list:
        return [boxes(table.boxes), *map(torch.from_numpy, (table.soft_labels, table.weights))]

    return dict(
        given=targets(store.given),
        held_out=boxes(store.held_out),
        spared=store.hidden_images,
        found=targets(store.found),
    )


def _store_from_state(state: dict) -> dict:
    def boxes(columns: dict) -> Boxes:
        return Boxes.of(**{name: column.cpu().numpy() for name, column in columns.items()})

    def targets(columns: dict, soft_labels: torch.Tensor, weights: torch.Tensor) -> Targets:
        return Targets(boxes(columns), soft_labels.cpu().numpy(), weights.cpu().numpy())

    return dict(
        given=targets(*state['given']),
        held_out=boxes(state['held_out']),
        hidden_images=tuple(state['spared']),
        found=targets(*state['found']),
    )
