"""Carrying what training learned of the data over to validation and testing."""

import re

from mmdet.datasets import MultiImageMixDataset
from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import BaseLoop, Runner

from ...annotations import InputError
from ...datasets import LoadTargets
from ...features.tiling import Scales
from ...models import CompleTRHead
from ..access import bare_model, training_set

CHECKPOINT_FORMAT = 3
# A cascade's heads are numbered.
_HEAD = re.compile(r'bbox_head(\.\d+)?$')


@HOOKS.register_module()
class TrainingMetaHook(Hook):
    """Evaluates with the training set's classes and working scale, kept in the checkpoint.

    Labels then mean the same however the test file orders its classes, and its boxes have no say
    in the scale.
    """

    def __init__(self) -> None:
        self.metainfo: dict = {}

    def before_train(self, runner: Runner) -> None:
        self.metainfo = training_set(runner).metainfo
        mixed = isinstance(runner.train_dataloader.dataset, MultiImageMixDataset)
        if mixed and any(
            isinstance(t, LoadTargets) for t in training_set(runner).pipeline.transforms
        ):
            raise InputError('LoadTargets cannot follow boxes into mosaics: use LoadAnnotations.')
        classes = self.metainfo['classes']
        for name, module in bare_model(runner).named_modules():
            # MMDetection would silently train the class after a head's last one as background.
            counts_classes = _HEAD.search(name) and not isinstance(module, CompleTRHead)
            if counts_classes and getattr(module, 'num_classes', len(classes)) != len(classes):
                raise InputError(
                    f'Set model.{name}.num_classes to {len(classes)}, for {", ".join(classes)}.'
                )

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        checkpoint['meta'].update(dataset_meta=self.metainfo, mmcompletr_format=CHECKPOINT_FORMAT)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        self.metainfo = metainfo_in(checkpoint)

    def before_val(self, runner: Runner) -> None:
        self._apply(runner, runner.val_loop, runner.cfg.val_dataloader)

    def before_test(self, runner: Runner) -> None:
        self._apply(runner, runner.test_loop, runner.cfg.test_dataloader)

    def _apply(self, runner: Runner, loop: BaseLoop, dataloader: dict) -> None:
        if not self.metainfo:
            return
        scales, own = map(Scales.stored, (self.metainfo, loop.dataloader.dataset.metainfo))
        if scales.scale and scales != own:
            # The scales decide the number of tiles, which the sampler has already counted.
            dataset = dict(dataloader['dataset'], metainfo=scales._asdict())
            loop.dataloader = runner.build_dataloader(
                dict(dataloader, dataset=dataset), runner.seed
            )
        loop.evaluator.dataset_meta = runner.visualizer.dataset_meta = self.metainfo


def metainfo_in(checkpoint: dict) -> dict:
    meta = checkpoint.get('meta', {})
    if meta.get('mmcompletr_format', 0) > CHECKPOINT_FORMAT:
        raise InputError('The checkpoint is from a newer mmcompletr: upgrade to open it.')
    # A completer that is only pre-trained is bound to no classes.
    class_labels = checkpoint.get('state_dict', {}).get('class_labels')
    return meta.get('dataset_meta', {}) if class_labels is None or len(class_labels) else {}
