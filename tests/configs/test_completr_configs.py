import pytest

from mmcompletr.annotations import InputError
from mmcompletr.apis.configs import config_path, load_config


@pytest.mark.parametrize(
    ('name', 'model', 'learner'),
    [
        ('default', 'FewShotCompleTR', 'query_generator'),
        ('dense', 'CompleTR', 'bbox_head'),
        ('paper', 'CompleTR', 'bbox_head'),
    ],
)
def test_all_presets_have_the_papers_query_pool_and_soft_sampling(name, model, learner):
    cfg = load_config(config_path(f'completr/{name}'))
    assert (cfg.model.type, cfg.model[learner].loss_cls.type) == (model, 'SoftSampling')
    assert 'QueryPool' in [step['type'] for step in cfg.train_dataloader.dataset.pipeline]


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(InputError, match='completr/minneapple_1pct'):
        config_path('../setup')
