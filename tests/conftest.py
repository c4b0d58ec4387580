import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import mmcompletr  # noqa: F401, which stands in for mmcv._ext before any test imports mmcv.ops

# Tiny models gain nothing from threads, and train alike whatever the number of cores.
os.environ.setdefault('OMP_NUM_THREADS', '1')

BROWSERS = ('chromium', 'chromium-browser', 'google-chrome')


@pytest.fixture(scope='session')
def lacking():
    """Skips a test that lacks something. In CI, which provides everything, it fails instead."""
    return pytest.fail if os.environ.get('CI') else pytest.skip


@pytest.fixture(scope='module')
def browser(lacking):
    from playwright.sync_api import sync_playwright

    program = os.environ.get('CHROMIUM') or next(filter(None, map(shutil.which, BROWSERS)), None)
    if not program:
        lacking('needs chromium on the PATH, or its path in CHROMIUM')
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def firefox(lacking, tmp_path):
    """It downloads into ``tmp_path``."""
    from marionette_driver.marionette import Marionette

    from tests.firefox import Firefox

    if not (program := shutil.which('firefox-esr') or shutil.which('firefox')):
        lacking('needs firefox-esr on the PATH')
    prefs = {'browser.download.folderList': 2, 'browser.download.dir': str(tmp_path)}
    driver = Marionette(
        prefs=prefs, bin=program, port=0, headless=True, gecko_log=str(tmp_path / 'gecko.log')
    )
    try:
        driver.start_session()
        driver.set_window_rect(width=1300, height=1000)
        yield Firefox(driver)
    finally:
        driver.cleanup()


@pytest.fixture(scope='session', autouse=True)
def private_feature_cache(tmp_path_factory):
    """Tests, and the commands that they start, leave the user's own cache alone."""
    from huggingface_hub.constants import HF_HOME

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv('HF_HOME', HF_HOME)
        patch.setenv('XDG_STATE_HOME', str(tmp_path_factory.mktemp('state')))
        patch.setenv('XDG_CACHE_HOME', str(tmp_path_factory.mktemp('cache')))
        yield


@pytest.fixture(scope='session', autouse=True)
def repeatable_audits():
    """A session without a seed would choose other regions each time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr('mmcompletr.apis.session.secrets', SimpleNamespace(randbits=lambda _: 0))
        yield


@pytest.fixture(scope='session')
def tiny_backbone(tmp_path_factory):
    """A DINOv2 of two layers with random weights, in a local folder, with an OWL-ViT beside it."""
    import torch
    from transformers import Dinov2Config, Dinov2Model, OwlViTConfig, OwlViTForObjectDetection

    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=32, num_hidden_layers=2, num_attention_heads=2, patch_size=14)
    Dinov2Model(config).save_pretrained(folder := tmp_path_factory.mktemp('models') / 'backbone')
    slim = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
    config = OwlViTConfig(
        text_config=dict(slim, vocab_size=4, bos_token_id=1, eos_token_id=2),
        vision_config=dict(slim, image_size=64, patch_size=8),
        projection_dim=16,
    )
    OwlViTForObjectDetection(config).save_pretrained(folder.with_name('proposer'))
    return folder


@pytest.fixture(scope='session')
def finished_run(tmp_path_factory, tiny_backbone):
    """`complete` on eight scenes: a third of the shapes are drawn, and none on the last image."""
    from mmcompletr.apis import complete
    from tests.shapes import small_default, write_labels, write_scenes

    root = tmp_path_factory.mktemp('run')
    truth = write_scenes(root / 'images')
    keep = (np.arange(len(truth.boxes)) % 3 == 0) & (truth.boxes.image < 7)
    drawn = truth.replace(boxes=truth.boxes[keep])
    run = SimpleNamespace(
        truth=truth,
        drawn=drawn,
        labels=write_labels(drawn, root / 'labels.json'),
        images=root / 'images',
        config=small_default(tiny_backbone, root / 'small.py'),
        out=root / 'out',
    )
    run.completion = complete(run.labels, run.images, run.out, config=run.config)
    return run
