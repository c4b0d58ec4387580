"""Pretrained models come from the cache, whatever state the network is in."""

import re
import runpy
import sys
from pathlib import Path

import huggingface_hub
import pytest
import safetensors.torch
import torch
from mmengine.runner import CheckpointLoader

import mmcompletr.engine  # noqa: F401, which registers hf://
from mmcompletr.annotations import InputError
from mmcompletr.apis.configs import CONFIGS
from mmcompletr.features.pretrained import PINS, model_folder, model_identity

DINO, RESNET = 'facebook/dinov2-small', 'timm/resnet18.a1_in1k'


class ProxyError(Exception):
    """As the HTTP client's, which is no OSError."""


@pytest.fixture
def cached(tmp_path, monkeypatch):
    """An empty cache behind a broken proxy. Gives a function that puts a model's files into it."""

    def download(*_, **__):
        raise ProxyError('502 Bad Gateway')

    def cached(name, revision, files):
        home = tmp_path / f'models--{name.replace("/", "--")}'
        (folder := home / 'snapshots' / revision).mkdir(parents=True)
        (home / 'refs').mkdir()
        (home / 'refs/main').write_text(revision)
        for file in files:
            safetensors.torch.save_file(dict(weight=torch.ones(2)), folder / file)
        return folder

    monkeypatch.setattr(huggingface_hub.constants, 'HF_HUB_CACHE', str(tmp_path))
    monkeypatch.setattr(huggingface_hub, 'hf_hub_download', download)
    return cached


def test_cached_weights_need_no_network(cached):
    assert cached(DINO, *PINS[DINO]) == model_folder(DINO)
    assert cached('a/b', 40 * 'c', PINS[DINO].files) == model_folder('a/b')
    cached(RESNET, *PINS[RESNET])
    weights = CheckpointLoader.load_checkpoint(f'hf://{RESNET}/model.safetensors')
    assert weights['weight'].tolist() == [1, 1]


@pytest.mark.parametrize(
    'held',
    [(40 * 'c', PINS[DINO].files), (PINS[DINO].revision, ['config.json'])],
    ids=['another revision', 'half a download'],
)
def test_a_failed_download_gets_a_message(cached, held):
    cached(DINO, *held)
    with pytest.raises(InputError, match=f'{DINO}.*Without a connection.*502 Bad Gateway'):
        model_folder(DINO)


def test_a_local_folder_is_known_without_reading_it(cached, tmp_path):
    (tmp_path / 'a').mkdir()
    (weights := tmp_path / 'a/model.safetensors').write_text('same')
    before = model_identity(str(weights.parent))
    assert model_identity(str(weights.parent)) == before
    weights.write_text('other')
    assert model_identity(str(weights.parent)) != before
    assert model_folder(str(tmp_path / 'a')) == tmp_path / 'a'
    assert PINS[DINO].revision in model_identity(DINO)


def test_the_offline_recipe_fetches_every_model_that_a_config_names(cached, monkeypatch, capsys):
    folders = [cached(name, *pin) for name, pin in PINS.items()]
    monkeypatch.setattr(sys, 'argv', ['download'])
    runpy.run_module('mmcompletr.cli.download')['main']()
    assert list(map(Path, capsys.readouterr().out.splitlines())) == folders
    configs = ''.join(path.read_text() for path in CONFIGS.rglob('*.py'))
    named = set(re.findall(r"(?:hf://|pretrained=')([\w.-]+/[\w.-]+)", configs))
    assert {DINO, RESNET, 'timm/resnet50.a1_in1k'} <= named <= set(PINS)
