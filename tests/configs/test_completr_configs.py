import pytest
from mmdet.registry import MODELS
from mmengine.dataset import Compose
from mmengine.registry import init_default_scope

from mmcompletr.annotations import InputError
from mmcompletr.apis.configs import CONFIGS, config_path, load_config
from mmcompletr.models import CompleTR, CompleTRHead, SoftSampling


@pytest.mark.parametrize(
    'path', [*sorted(CONFIGS.glob('completr/*.py')), CONFIGS / 'bdc/completr.py']
)
def test_every_preset_builds_from_the_same_classes(path):
    cfg = load_config(path)
    init_default_scope(cfg.default_scope)
    model = MODELS.build(cfg.model)
    steps = Compose(cfg.train_dataloader.dataset.pipeline).transforms
    assert (type(model), type(model.bbox_head)) == (CompleTR, CompleTRHead)
    assert isinstance(model.bbox_head.loss_cls, SoftSampling)
    assert 'QueryPool' in [type(step).__name__ for step in steps]


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match='completr/minneapple_1pct'):
        config_path('../setup')
