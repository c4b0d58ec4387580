"""The configs in configs/detectors and configs/baselines, shrunk to train at once."""

from mmengine.config import Config

from mmcompletr.apis.configs import config_path, fit_to_labels, load_config
from tests.fusion.training import SMALL_MODELS, _shrink

STEPS = 3


def small_detector(name, train_set, work_dir):
    cfg = load_config(config_path(name))
    fit_to_labels(cfg, train_set)
    cfg.work_dir = str(work_dir)
    return shrunk(cfg)


def shrunk(cfg):
    """It is scored on the file that it trains on."""
    model = cfg.model.get('detector', cfg.model)
    if model.type == 'DeformableDETR':
        cfg.merge_from_dict(dict(model=SMALL_MODELS['deformable-detr_r50']))
        cfg.model.test_cfg.max_per_img = cfg.model.num_queries
        cfg.train_cfg.max_epochs = 1
    else:
        _slim_rcnn(model)
        cfg.train_cfg.max_iters = STEPS
    for part in ('train_dataloader', 'test_dataloader'):
        _shrink(cfg[part])
    dataset = cfg.train_dataloader.dataset.get('dataset', cfg.train_dataloader.dataset)
    cfg.test_dataloader.dataset.update(ann_file=dataset.ann_file, data_prefix=dataset.data_prefix)
    cfg.test_evaluator.ann_file = dataset.ann_file
    cfg.load_from, cfg.log_level = None, 'ERROR'
    return Config(cfg.to_dict(), format_python_code=False)


def _slim_rcnn(model):
    small = SMALL_MODELS['faster-rcnn_r50']
    for part in ('backbone', 'neck', 'rpn_head'):
        model[part].update(small[part])
    if model.rpn_head.type == 'CenterNetProposalHead':
        model.rpn_head.norm_cfg = dict(type='GN', num_groups=2)
    model.roi_head.bbox_roi_extractor.update(small['roi_head']['bbox_roi_extractor'])
    heads = model.roi_head.bbox_head
    for head in heads if isinstance(heads, list) else [heads]:
        head.update(small['roi_head']['bbox_head'])
    for proposals in (model.train_cfg.rpn_proposal, model.test_cfg.rpn):
        proposals.update(small['test_cfg']['rpn'])


def small_default_detector(path, epochs=3, samples=160, more=''):
    """A user's config for `train`, with a slim backbone that starts from random weights."""
    path.write_text(
        f"""_base_ = {str(config_path('detectors/default'))!r}
model = dict(
    backbone=dict(base_channels=8, stem_channels=8, init_cfg=None, frozen_stages=-1),
    neck=dict(in_channels=[8, 16, 32], out_channels=16),
    bbox_head=dict(in_channels=16, feat_channels=16),
)
optim_wrapper = dict(optimizer=dict(lr=0.01))
train_dataloader = dict(
    sampler=dict(samples_per_box=0, min_samples={samples}, max_samples={samples})
)
train_cfg = dict(max_epochs={epochs})
{more}"""
    )
    return path
