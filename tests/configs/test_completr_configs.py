import pytest

from mmcompletr.annotations import InputError
from mmcompletr.apis.configs import config_path, load_config


@pytest.mark.parametrize('name', ['completr/default', 'completr/dense', 'completr/paper'])
def test_all_presets_are_made_of_the_same_modules(name):
    cfg = load_config(config_path(name))
    head = cfg.model.bbox_head
    assert (cfg.model.type, head.type) == ('CompleTR', 'CompleTRHead')
    assert head.loss_cls.type == 'SoftSampling'
    assert 'QueryPool' in [step['type'] for step in cfg.train_dataloader.dataset.pipeline]


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match='completr/minneapple_1pct'):
        config_path('../setup')
