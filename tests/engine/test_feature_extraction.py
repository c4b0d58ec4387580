import numpy as np
import pytest
from PIL import Image as Picture

from mmcompletr.annotations import Annotations, Boxes, Image
from mmcompletr.apis import Completer, complete
from mmcompletr.apis.configs import load_config
from mmcompletr.completion.findings import Findings
from mmcompletr.engine import FeatureCacheHook
from mmcompletr.engine.runner import build_runner
from mmcompletr.engine.weights import Weights
from tests.shapes import CATEGORIES, on_data, small_default, write_labels


def test_workers_that_decode_ahead_fill_the_cache_alike(finished_run, tmp_path):
    run, contents = finished_run, []
    for workers in (0, 2):
        cfg = load_config(run.config, {'train_dataloader.num_workers': workers})
        runner = build_runner(on_data(cfg, run.labels, run.images, tmp_path / 'work'), 'cpu')
        FeatureCacheHook(str(cache := tmp_path / str(workers))).before_train(runner)
        contents.append({path.name: path.read_bytes() for path in cache.glob('*.npy')})
    assert sum(name.endswith('.features.npy') for name in contents[0]) == len(run.truth.images)
    assert contents[0] == contents[1]


@pytest.mark.parametrize(('plain', 'merges'), [('background', 5), ('objects', 0)])
def test_tokens_merge_only_where_the_objects_keep_theirs(plain, merges, tiny_backbone, tmp_path):
    places = np.array([(42, 42), (168, 84), (84, 196)])
    inside = np.zeros((280, 280, 1), bool)
    for x, y in places:
        inside[y : y + 42, x : x + 42] = True
    noise = np.random.default_rng(0).integers(256, size=(280, 280, 3), dtype=np.uint8)
    pixels = np.where(inside == (plain == 'objects'), np.uint8(200), noise)
    Picture.fromarray(pixels).save(photo := tmp_path / '0.png')
    boxes = Boxes.of(np.c_[places, np.full_like(places, 42)])
    labels = Annotations((Image(1, photo.name, 280, 280),), CATEGORIES[:1], boxes[:2])
    config = small_default(tiny_backbone, tmp_path / 'small.py', epochs=1, samples=8)
    complete(write_labels(labels, tmp_path / 'l.json'), tmp_path, tmp_path / 'run', config=config)

    assert Weights.load(tmp_path / 'run/model.safetensors').tensors['backbone.merges'] == merges
    stored = Findings.load(tmp_path / 'run/findings').seen.boxes
    fresh = Completer(tmp_path / 'run').candidates(photo)
    assert fresh.score.max() == pytest.approx(stored.score.max(), abs=1e-4)
