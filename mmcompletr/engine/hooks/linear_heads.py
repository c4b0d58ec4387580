"""Fitting the default model's first stage to the drawn boxes."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from mmdet.registry import HOOKS
from mmengine.dist import broadcast_object_list
from mmengine.hooks import Hook
from mmengine.runner import Runner

from ...annotations import Boxes, InputError
from ...datasets import CompletionDataset
from ...labeling.targets import Targets
from ...models import FewShotQueries
from ...models.few_shot.scene import Example
from ..access import bare_model, find_hook, query_pool_of, training_set
from ..search import detect_in
from ..survey import Survey
from .bdc import BDCHook
from .self_training import SelfTrainingHook

# Objects have a mean held-out score above this, and boxes that were drawn at random one below.
_RECOGNISED = 0.38
# From this probability, a found box may stand in for a drawn one.
_SURE = 0.7
_NO_BOXES = Boxes.of()


@HOOKS.register_module()
class LinearHeadsHook(Hook):
    """Fits the linear models of ``FewShotQueries`` after the last epoch, and any that detects.

    Args:
        enough_boxes: With at most half as many drawn ones, boxes that the first fit is sure of make
            up this number for a second fit.
    """

    priority = 42  # after FeatureCacheHook, and before the hooks that predict

    def __init__(self, enough_boxes: int = 100) -> None:
        self.enough_boxes = enough_boxes

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if _first_stage(runner) and 'class_labels' in checkpoint.get('state_dict', {}):
            raise InputError(
                'The checkpoint is of another preset, or of the default one in version 0.1, so '
                'this config cannot go on from it. Train afresh, in another work folder.'
            )

    def before_train(self, runner: Runner) -> None:
        dataset = training_set(runner)
        if (heads := getattr(bare_model(runner), 'linear_heads', None)) and not heads.names_classes:
            raise InputError(
                'LinearHeads only predict, for models of version 0.1. To train, inherit from '
                'completr/default, whose first stage has taken their place.'
            )
        if stage := _first_stage(runner):
            if not dataset.entries:
                raise InputError('LinearHeadsHook needs FeatureCacheHook.')
            if not runner.epoch:
                with _seeded(runner):
                    stage.basis.fit([*dataset.entries.values()])
                _share(runner, stage)

    def after_train_epoch(self, runner: Runner) -> None:
        fusion, done = find_hook(runner, BDCHook), runner.epoch + 1
        detects = (
            done == runner.max_epochs
            or runner.val_loop
            or find_hook(runner, SelfTrainingHook)
            or judges_hidden_images(runner)
            or (fusion and done >= fusion.warmup_epochs)
        )
        if detects and (stage := _first_stage(runner)):
            _fit(runner, stage)
            if len(guesses := self._guesses(runner)):
                runner.logger.info(f'Self-training on {len(guesses)} found boxes')
                _fit(runner, stage, guesses)

    def _guesses(self, runner: Runner) -> Boxes:
        """Found boxes to learn from too. A model that doubts much would only learn its mistakes."""
        dataset = training_set(runner)
        drawn, tiles = int(dataset.targets.drawn.sum()), dataset.working_tiles
        if 2 * drawn > self.enough_boxes or is_unproven(runner):
            return _NO_BOXES
        detections = Boxes.concatenate([*detect_in(runner, tiles).values()])
        if (survey := Survey.of(dataset, detections, len(tiles))).is_doubtful:
            return _NO_BOXES
        sure = survey.found.bare[survey.found.score >= _SURE]
        # At random, as the surest are those that teach nothing new.
        rows = np.random.default_rng(runner.seed).permutation(len(sure))
        chosen = sure[rows[: self.enough_boxes - drawn]]
        return Boxes.of(chosen.xywh, image=chosen.image, label=chosen.label)


def judges_hidden_images(runner: Runner) -> bool:
    """Whether this is the last epoch that complete images are hidden from."""
    return bool(training_set(runner).store.hidden_images) and runner.epoch + 2 == runner.max_epochs


def is_unproven(runner: Runner) -> bool:
    """Whether the first stage hardly knows the drawn boxes that it has not learned from."""
    stage = _first_stage(runner)
    return bool(stage and stage.is_fitted and stage.dense.typical[0] < _RECOGNISED)


def examples_of(
    dataset: CompletionDataset, device: torch.device, guesses: Boxes = _NO_BOXES
) -> list[Example]:
    """The working tiles that people have said something of. ``guesses`` count as drawn."""
    more = Targets.of(guesses, dataset.num_classes)
    examples = (
        Example.of(
            tile,
            dataset.entries[tile],
            Targets.concatenate(
                [dataset.targets_in(tile), more[guesses.image == tile.photo.index]]
            ),
            dataset.is_complete(tile),
            device,
        )
        for tile in dataset.working_tiles
    )
    return [example for example in examples if example]


def _fit(runner: Runner, stage: FewShotQueries, guesses: Boxes = _NO_BOXES) -> None:
    examples = examples_of(training_set(runner), stage.usual.device, guesses)
    with _seeded(runner):
        stage.eval().fit(examples, query_pool_of(runner).max_class_patches)
    _share(runner, stage)


def _first_stage(runner: Runner) -> FewShotQueries | None:
    stage = getattr(bare_model(runner), 'query_generator', None)
    return stage if isinstance(stage, FewShotQueries) else None


@contextmanager
def _seeded(runner: Runner) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(runner.seed)
        yield


def _share(runner: Runner, stage: FewShotQueries) -> None:
    """The first process's fit serves all, as other machines may round otherwise."""
    if runner.distributed:
        broadcast_object_list(state := [{k: v.cpu() for k, v in stage.state_dict().items()}])
        stage.load_state_dict(state[0])
