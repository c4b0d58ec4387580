"""Nothing in a run's folder is executed, unless the user names its config."""

import math
import shutil
from contextlib import closing
from pathlib import Path

import pytest
import safetensors.torch
import torch
from mmengine.config import Config

from mmcompletr.annotations import InputError
from mmcompletr.apis import Completer
from mmcompletr.apis.configs import CONFIGS, load_config, save_config
from mmcompletr.apis.stored_configs import for_training
from mmcompletr.engine.checkpoints import read_checkpoint
from mmcompletr.runs.settings import parse_settings, read_settings
from mmcompletr.serve import cvat
from mmcompletr.serve.served_run import ServedRun

STORED = Path(__file__).parents[1] / 'release/stored'
SOURCE = Path('config.py')


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(STORED)
    return shutil.copytree(STORED / 'run', tmp_path / 'run')


class Marker:
    """Unpickling it makes a folder."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.mkdir, (self.path,)


@pytest.mark.parametrize(
    'line', ['open({!r}, "w").close()', 'note = dict(a=[open({!r}, "w").close()])']
)
def test_a_line_of_code_runs_only_in_a_config_that_the_user_names(run, line):
    config, marker = run / 'config.py', run / 'ran'
    text = config.read_text()
    config.write_text(text + line.format(str(marker)))
    with pytest.raises(InputError, match=f'code in line {text.count(chr(10)) + 1}.*--config'):
        Completer(run)
    assert not marker.exists()
    assert len(Completer(run, config=config)('new/0.png'))
    assert marker.exists()


def test_other_tools_get_such_a_model_only_with_its_config(run):
    config = run / 'config.py'
    config.write_text(config.read_text() + 'note = str(1)')
    with pytest.raises(InputError, match='--config'):
        cvat.create(str(run))
    assert cvat.create(str(run), config=str(config)).spec.labels
    with closing(ServedRun(run, Path('new'), config=config)) as served:
        assert len(served.labels_on(served.photo('0.png')).boxes)


def test_a_module_that_the_product_does_not_name_is_not_built(run):
    settings = read_settings(run / 'config.py')
    settings['model']['neck'] = dict(type='os.mkdir', path=str(run / 'ran'))
    save_config(Config(settings), run / 'config.py')
    with pytest.raises(InputError, match=r"names 'os\.mkdir'.*--config"):
        Completer(run)
    assert not (run / 'ran').exists()


def test_training_further_takes_no_import_weights_or_place_from_the_run(run):
    settings = read_settings(run / 'config.py')
    settings |= dict(
        custom_imports=dict(imports=['theirs']), load_from='theirs.pth', default_scope='theirs'
    )
    settings['model']['neck'] |= dict(_scope_='theirs', pretrained='theirs.pth')
    settings['model']['neck'] = dict(settings['model']['neck'], type='FPN')
    settings['model']['init_cfg'] = dict(type='Pretrained', checkpoint='theirs.pth')
    settings['default_hooks']['checkpoint'] |= dict(out_dir='theirs', filename_tmpl='../theirs{}')
    settings['custom_hooks'][1]['directory'] = 'theirs'
    assert 'theirs' not in repr(for_training(settings, SOURCE).to_dict())


@pytest.mark.parametrize('name', ['completr', 'detectors', 'baselines', 'bdc'])
def test_every_installed_config_is_still_data_once_a_run_has_saved_it(name, tmp_path):
    for path in (CONFIGS / name).glob('*.py'):
        save_config(cfg := load_config(path), saved := tmp_path / path.name)
        assert read_settings(saved) == cfg.to_dict()
        if cfg.model.type != 'Pretrainer':  # which makes a shipped part, and no model that predicts
            assert for_training(read_settings(saved), saved).model.type == cfg.model.type


def test_odd_values_come_back_whole_for_us_and_for_mmengine(tmp_path):
    settings = dict(
        words=["it's {{ fileDirname }}", 'C:\\new\n"größe"', '{{{'],
        numbers=[(-1.5,), (), math.inf, -math.inf, None, True, 1e-7],
        keys={'a.b': dict(c=[{}]), 'class': 1, 2: 3},
    )
    save_config(Config(settings), path := tmp_path / 'config.py')
    assert read_settings(path) == Config.fromfile(path).to_dict() == settings
    assert parse_settings(Config(settings).pretty_text, SOURCE) == settings


@pytest.mark.parametrize('text', ['model = (', 'model = 1', '', '\0', 'a = {[]: 1}', 'a = -"b"'])
def test_a_damaged_config_gets_a_message(run, text):
    (run / 'config.py').write_text(text)
    with pytest.raises(InputError, match=r'config\.py is damaged'):
        Completer(run)


def test_a_checkpoint_is_read_without_running_what_it_holds(run):
    checkpoint = read_checkpoint(path := run / 'training/epoch_2.pth')
    assert len(Completer(path)('new/0.png'))
    torch.save(dict(checkpoint, more=Marker(run / 'ran')), path)
    with pytest.raises(InputError, match='holds more than tensors, numbers and text'):
        Completer(path)
    assert not (run / 'ran').exists()


def test_a_model_that_merged_its_tokens_still_predicts(run):
    before = Completer('run')('new/0.png')
    with safetensors.safe_open(path := run / 'model.safetensors', 'pt') as file:
        about = file.metadata()
    tensors = safetensors.torch.load(path.read_bytes()) | {'backbone.merges': torch.tensor(3)}
    safetensors.torch.save_file(tensors, path, about)
    settings = read_settings(run / 'config.py')
    settings['model']['backbone']['max_merges'] = 4
    save_config(Config(settings), run / 'config.py')
    assert Completer(run)('new/0.png').xywh.tolist() == before.xywh.tolist() != []
