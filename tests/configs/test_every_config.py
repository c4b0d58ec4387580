"""Each config loads, and builds every part that needs no data."""

from copy import deepcopy

import pytest
import torch
from mmdet import registry
from mmengine.dataset import Compose
from mmengine.optim import build_optim_wrapper
from mmengine.registry import init_default_scope
from mmengine.visualization import Visualizer

from mmcompletr.apis.configs import CONFIGS, load_config

# Bases are loaded with what inherits from them. A workflow only names other configs.
NAMES = sorted(
    path.relative_to(CONFIGS).as_posix()
    for path in CONFIGS.rglob('*.py')
    if path.relative_to(CONFIGS).parts[0] not in ('_base_', 'workflows')
)
DATASETS = sorted(CONFIGS.glob('_base_/datasets/*.py'))
# These parts cannot be built without data, so only their types are looked up.
REGISTRIES = dict(
    dataset=registry.DATASETS,
    sampler=registry.DATA_SAMPLERS,
    batch_sampler=registry.DATA_SAMPLERS,
    val_evaluator=registry.METRICS,
    test_evaluator=registry.METRICS,
    param_scheduler=registry.PARAM_SCHEDULERS,
)


@pytest.fixture(scope='module')
def build_model():
    """Without memory for the weights, and each distinct model once."""
    built = {}

    def build(settings):
        if (key := repr(settings)) not in built:
            with torch.device('meta'):
                built[key] = registry.MODELS.build(deepcopy(settings))
        return built[key]

    return build


def settings_under(node, key=''):
    """Each dict, however deep, with the key that it or its list stands under."""
    if isinstance(node, dict):
        yield key, node
        for name, child in node.items():
            yield from settings_under(child, name)
    elif isinstance(node, list | tuple):
        for child in node:
            yield from settings_under(child, key)


@pytest.mark.parametrize('name', NAMES)
def test_it_builds(name, build_model, monkeypatch):
    monkeypatch.setattr(Visualizer, 'get_current_instance', Visualizer)  # which a runner would make
    cfg = load_config(CONFIGS / name)
    init_default_scope(cfg.default_scope)
    model = build_model(cfg.model)
    assert build_optim_wrapper(model, deepcopy(cfg.optim_wrapper)).param_groups
    for hook in [*filter(None, cfg.default_hooks.values()), *cfg.get('custom_hooks', [])]:
        registry.HOOKS.build({key: hook[key] for key in hook if key != 'priority'})

    pipelines = []
    rest = {key: cfg[key] for key in cfg if key in REGISTRIES or key.endswith('_dataloader')}
    for key, part in settings_under(rest):
        if key in REGISTRIES and 'type' in part:
            assert REGISTRIES[key].get(part['type']), f'{key}: {part["type"]}'
        if key == 'dataset':
            pipelines += [Compose(part[each]) for each in part if each.endswith('pipeline')]
    assert any(pipeline.transforms for pipeline in pipelines)


@pytest.mark.parametrize('path', DATASETS, ids=lambda path: path.stem)
def test_datasets_can_stand_in_for_each_other(path):
    cfg = load_config(path)
    assert set(cfg) == {'num_classes', 'data', 'train_set', 'test_set', 'test_metric'}
    assert cfg.data.data_root == f'data/{path.stem}/'
    assert cfg.test_metric.ann_file == cfg.test_set.data_root + cfg.test_set.ann_file
