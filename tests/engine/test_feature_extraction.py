import numpy as np
import pytest
from PIL import Image as Picture

from mmcompletr.annotations import Annotations, Boxes, Image
from mmcompletr.apis import complete
from mmcompletr.apis.completer import load_model
from mmcompletr.apis.configs import load_config
from mmcompletr.engine import FeatureCacheHook
from mmcompletr.engine.runner import build_runner
from mmcompletr.labeling.findings import Findings
from mmcompletr.runs.folder import RunFolder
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


def run_on_blocks(shape, plain, tiny_backbone, folder):
    """A brief run on three blocks, of which two are drawn. Its weights, once they prove whole."""
    boxes = Boxes.of([(x, y, *shape) for x, y in [(42, 42), (112, 112), (84, 196)]])
    inside = np.zeros((280, 280, 1), bool)
    for left, top, right, bottom in boxes.xyxy.astype(int):
        inside[top:bottom, left:right] = True
    noise = np.random.default_rng(0).integers(256, size=(280, 280, 3), dtype=np.uint8)
    pixels = np.where(inside == (plain == 'objects'), np.uint8(200), noise)
    Picture.fromarray(pixels).save(photo := folder / '0.png')
    labels = Annotations((Image(1, photo.name, 280, 280),), CATEGORIES[:1], boxes[:2])
    more = "model['test_cfg'] = dict(score_thr=0)\nmodel['backbone']['max_merges'] = 4"
    config = small_default(tiny_backbone, folder / 'small.py', epochs=1, samples=8, more=more)
    complete(write_labels(labels, folder / 'l.json'), folder, run := folder / 'run', config=config)

    model = load_model(RunFolder(run), 'cpu')
    stored, fresh = Findings.load(run / 'findings').seen, model.sight([photo])
    assert fresh.objectness.max() == pytest.approx(stored.objectness.max(), rel=1e-3)
    return model.weights


@pytest.mark.parametrize(('plain', 'merges'), [('background', 4), ('objects', 0)])
def test_tokens_merge_only_where_the_objects_keep_theirs(plain, merges, tiny_backbone, tmp_path):
    weights = run_on_blocks((42, 42), plain, tiny_backbone, tmp_path)
    assert weights.tensors['backbone.merges'] == merges


def test_the_stretch_travels_with_the_model(tiny_backbone, tmp_path):
    assert run_on_blocks((140, 14), 'objects', tiny_backbone, tmp_path).stretch == 8
