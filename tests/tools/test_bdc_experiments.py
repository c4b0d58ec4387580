"""From each set's own layout to a score, with a shrunken detector."""

import re
from pathlib import Path

import pytest
from mmengine.config import DictAction

from mmcompletr.annotations import InputError
from mmcompletr.apis.configs import config_path
from mmcompletr.cli.main import main
from mmcompletr.engine.access import training_set
from mmcompletr.engine.runner import build_runner
from tests.fusion.training import small_config
from tests.tools import layouts

SRC = Path('src')


def write_coco(root):
    classes = {f'class-{i}': int(i == 0) for i in range(80)}
    layouts.coco(root, [classes, classes], [classes])


@pytest.mark.parametrize(
    ('experiment', 'converter', 'write', 'method', 'annotators'),
    [
        ('vindr-cxr', 'vindr_cxr', layouts.physionet_vindr, 'bdc', 3),
        ('voc-full', 'voc', layouts.voc, 'mv', 10),
        ('voc-mix', 'voc', layouts.voc, 'bdc-paper', 25),
        ('coco-full', 'coco', write_coco, 'none', 10),
        ('coco-mix', 'coco', write_coco, 'wbf', 1000),
    ],
)
def test_it_trains_and_is_scored(experiment, converter, write, method, annotators, tool):
    write(SRC)
    assert tool(f'dataset_converters/{converter}.py', SRC) == 0
    path = config_path(f'bdc/faster-rcnn_r50_{experiment}')
    cfg = small_config('faster-rcnn_r50', epochs=1, path=path)
    cfg.merge_from_dict({'custom_hooks.1.method': DictAction._parse_iterable(method)})
    cfg.load_from = None
    if experiment != 'vindr-cxr':
        with pytest.raises(InputError) as missing:
            build_runner(cfg, 'cpu').train()
        assert main(re.search('`mmcompletr (.*?)`', str(missing.value))[1].split()) == 0

    runner = build_runner(cfg, 'cpu')
    runner.train()
    assert len(training_set(runner).labels.annotators) == annotators
    scores = runner.message_hub.log_scalars
    assert 'val/coco/bbox_mAP_50' in scores
    assert ('val/coco/bbox_mAP_40' in scores) == (experiment == 'vindr-cxr')


def test_runners_that_start_in_one_second_keep_their_own_logs_and_metrics(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    path = config_path('bdc/faster-rcnn_r50_voc-full')
    cfg = small_config('faster-rcnn_r50', epochs=1, path=path)
    monkeypatch.setattr('time.time', lambda: 1e9)
    first, second = build_runner(cfg, 'cpu'), build_runner(cfg, 'cpu')
    assert first.timestamp == second.timestamp
    assert first.logger is not second.logger
    assert first.message_hub is not second.message_hub
