"""The config of a run that may be someone else's, reduced to what is safe to build.

MMEngine imports whatever a ``type`` names, unpickles what an ``init_cfg`` points at, and writes
where a hook says.
"""

from __future__ import annotations

from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..annotations import InputError
from ..runs.settings import TRUST_HINT, parse_settings
from .configs import config_path, import_modules, load_config, parts_of

if TYPE_CHECKING:
    from mmengine.config import Config

# Besides our own, the modules that the installed configs name.
_STOCK = """
    AdamW AnchorGenerator AspectRatioBatchSampler BBoxL1Cost BN BatchSyncRandomResize CSPDarknet
    CascadeRCNN CascadeRoIHead ChannelMapper CheckpointHook ConstantLR CosineAnnealingLR
    CrossEntropyLoss DefaultSampler DeformableDETR DeformableDETRHead DeltaXYWHBBoxCoder
    DetDataPreprocessor DetVisualizationHook DistSamplerSeedHook EMAHook EpochBasedTrainLoop
    ExpMomentumEMA FPN FasterRCNN FilterAnnotations FocalLoss FocalLossCost GIoULoss GN
    GaussianFocalLoss HungarianAssigner InfiniteSampler IoUCost IoULoss IterBasedTrainLoop
    IterTimerHook L1Loss LinearLR LoadAnnotations LoadEmptyAnnotations LoadImageFromFile
    LogProcessor LoggerHook MSELoss MaxIoUAssigner Mosaic MultiBranch MultiBranchDataPreprocessor
    MultiImageMixDataset MultiSourceSampler MultiStepLR OptimWrapper PackDetInputs Pad
    ParamSchedulerHook QualityFocalLoss RPNHead RandomAffine RandomApply RandomChoice
    RandomChoiceResize RandomCrop RandomFlip RandomSampler ReLU ResNet Resize RoIAlign SGD
    Shared2FCBBoxHead SimOTAAssigner SingleRoIExtractor SmoothL1Loss StandardRoIHead Swish
    SyncNormHook YOLOX YOLOXHSVRandomAug YOLOXHead YOLOXModeSwitchHook YOLOXPAFPN
    mmdet.QuadraticWarmupLR nms
"""
_TRAINING = (
    *('model', 'train_dataloader', 'train_cfg', 'optim_wrapper', 'param_scheduler'),
    *('custom_hooks', 'default_hooks', 'log_processor', 'randomness', 'auto_scale_lr'),
)
_NAMING_KEYS = 'type', 'ema_type', 'constructor'
# These keys of version 0.1 no longer exist, and no prediction depends on them.
_GONE = 'max_merges', 'intactness', 'proposer_samples', 'object_decay', 'class_decay', 'every_class'
# All weights come from the run, and all files go into it.
_DROPPED = {'_scope_', 'init_cfg', 'out_dir', 'filename_tmpl', 'file_client_args', *_GONE}
_OUR_PACKAGES = 'mmcompletr.datasets', 'mmcompletr.engine', 'mmcompletr.models'
# The default preset's model in version 0.1, and now. Neither takes the other's weights.
DENSE, FEW_SHOT = 'CompleTR', 'FewShotCompleTR'
_RENEWED = (
    'The default model of version 0.1 no longer trains, so the present one was trained in its '
    "place, with the config's backbone, proposer and tiling."
)


def for_prediction(settings: dict, source: Path) -> Config:
    """Only the model, and how photos are shown to it."""
    try:
        dataset = settings['train_dataloader']['dataset']
        while 'dataset' in dataset:
            dataset = dataset['dataset']
        shown = {key: dataset.get(key) for key in ('tiling', 'predict_pipeline')}
        needed = dict(model=settings['model'], train_dataloader=dict(dataset=shown))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f'The config in {source} is damaged: it lacks {error}.') from error
    return for_training(needed, source)


def for_training(settings: dict, source: Path) -> Config:
    """With no ``work_dir``, and no loop but that of training."""
    from mmengine.config import Config

    ours = {name for package in import_modules(_OUR_PACKAGES) for name in package.__all__}
    allowed = {*_STOCK.split(), *(name for name in ours if name[0].isupper())}

    def vetted(node: Any) -> Any:
        if isinstance(node, list | tuple):
            return type(node)(map(vetted, node))
        if not isinstance(node, dict):
            return node
        for name in (str(node[key]) for key in _NAMING_KEYS if key in node):
            if name not in allowed:
                raise InputError(
                    f"The config in {source} names {name!r}, which is not one of mmcompletr's "
                    f'modules. {TRUST_HINT}'
                )
        return {key: vetted(value) for key, value in node.items() if is_kept(key, node)}

    def is_kept(key: str, node: dict) -> bool:
        match key:
            case 'pretrained':  # to MMDetection's modules it is a pickle, and to ours never
                return node.get('type') in ours
            case 'backend_args':
                return node[key] == dict(backend='atomic')
            case 'directory':  # the cache's, on another machine
                return Path(str(node[key])).is_dir()
        return key not in _DROPPED

    kept = vetted({key: settings[key] for key in _TRAINING if key in settings})
    return Config(dict(kept, default_scope='mmdet'), format_python_code=False)


def use_stored_model(cfg: Config, stored: str | bytes, source: Path) -> None:
    """Give a user's config the model and tiling of a ``stored`` one, if the default has changed."""
    if cfg.get('model', {}).get('linear_heads'):  # it is itself one that version 0.1 has saved
        for part, key in product(parts_of([*cfg.values()]), _GONE):
            part.pop(key, None)
    try:
        settings = parse_settings(stored, source)
        if {cfg.model.type, settings['model']['type']} != {DENSE, FEW_SHOT}:
            return
    except (InputError, AttributeError, KeyError, TypeError):
        return  # which is what a user gives their own config for
    model = settings['model']
    trusted = {key: model.pop(key) for key, part in cfg.model.items() if model.get(key, ()) == part}
    own = for_prediction(settings, source)
    cfg.model = dict(own.model, **trusted)
    for part in parts_of([cfg.train_dataloader, cfg.get('test_dataloader')]):
        if 'tiling' in part:
            part['tiling'] = own.train_dataloader.dataset.tiling


def renewed(cfg: Config) -> Config:
    """If it is the default preset of version 0.1, the present one with what the user changed."""
    if cfg.model.type != DENSE or not cfg.model.get('linear_heads'):
        return cfg
    old, new = (load_config(config_path(f'completr/{name}')) for name in ('dense', 'default'))

    def changed(own: dict, usual: dict) -> dict:
        return {key: value for key, value in own.items() if value != usual.get(key)}

    new.model.backbone.update(changed(cfg.model.backbone, old.model.backbone))
    if (proposer := cfg.model.get('proposer')) and proposer.type == new.model.proposer.type:
        proposer = dict(new.model.proposer, **proposer)
    new.model.proposer = proposer
    tiling = cfg.train_dataloader.dataset.get('tiling') or {}
    new.train_dataloader.dataset.tiling.update(changed(tiling, old.tiling))
    only_dense = 'ClassPatchHook', 'SelfTrainingHook'
    new.custom_hooks = [hook for hook in cfg.custom_hooks if hook['type'] not in only_dense]
    kept = {key: cfg[key] for key in ('custom_imports', 'randomness') if key in cfg}
    return type(cfg)(new.to_dict() | kept | dict(notes=[_RENEWED]), filename=cfg.filename)
