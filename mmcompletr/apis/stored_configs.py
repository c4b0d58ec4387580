"""The config of a run that may be someone else's, reduced to what is safe to build.

MMEngine imports whatever a ``type`` names, unpickles what an ``init_cfg`` points at, and writes
where a hook says.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..annotations import InputError
from ..runs.settings import TRUST_HINT
from .configs import import_modules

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
# All weights come from the run, and all files go into it. Token merging no longer exists.
_DROPPED = {'_scope_', 'init_cfg', 'out_dir', 'filename_tmpl', 'file_client_args'}
_DROPPED |= {'max_merges', 'intactness'}
_OUR_PACKAGES = 'mmcompletr.datasets', 'mmcompletr.engine', 'mmcompletr.models'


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
