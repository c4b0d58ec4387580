from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image as Picture
from torch.utils._python_dispatch import TorchDispatchMode

from mmcompletr.annotations import Annotations, Boxes, Image, InputError
from mmcompletr.apis import complete
from mmcompletr.apis.completer import load_model
from mmcompletr.apis.configs import load_config
from mmcompletr.engine import forecast
from mmcompletr.engine.runner import build_runner
from mmcompletr.engine.search import detect
from mmcompletr.features.tiling import Tile
from mmcompletr.labeling.findings import Findings
from mmcompletr.runs.folder import RunFolder
from tests.shapes import CATEGORIES, on_data, small_default, small_dense, write_labels, write_scenes


@pytest.mark.parametrize(
    'step',
    [
        dict(type='RandomFlip', prob=0.5),
        dict(
            type='RandomChoice', transforms=[[dict(type='MirrorCells')], [dict(type='RandomShift')]]
        ),
    ],
)
def test_a_stock_transform_that_would_leave_the_features_behind_is_refused(
    step, tiny_backbone, tmp_path
):
    labels = write_labels(write_scenes(tmp_path, images=1), tmp_path / 'a.json')
    cfg = load_config(small_dense(tiny_backbone, tmp_path / 'small.py'))
    cfg.train_dataloader.dataset.pipeline.insert(2, step)
    with pytest.raises(InputError, match=r'has Random(Flip|Shift), which would move.*MirrorCells'):
        build_runner(on_data(cfg, labels, tmp_path, tmp_path / 'work'), 'cpu').train()


def test_nothing_that_goes_to_the_device_is_in_float64_which_mps_lacks(finished_run, tmp_path):
    class NoDoubles(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            assert torch.double not in [getattr(each, 'dtype', None) for each in args], operator
            return operator(*args, **kwargs or {})

    def without_doubles(step):
        def checked(data, *arguments, **options):
            for sample in data['data_samples']:
                assert 'torch.float64' not in repr(sample.to_dict())
            with NoDoubles():
                steps.append(step.__name__)
                return step(data, *arguments, **options)

        return checked

    run, steps, brief = finished_run, [], dict(min_samples=8, max_samples=8)
    cfg = load_config(run.config, {'train_dataloader.sampler': brief, 'train_cfg.max_epochs': 1})
    runner = build_runner(on_data(cfg, run.labels, run.images, tmp_path), 'cpu')
    model = runner.model
    model.train_step, model.test_step = map(without_doubles, (model.train_step, model.test_step))
    runner.train()
    detect(runner)
    assert set(steps) == {'train_step', 'test_step'}
    assert torch.double not in [tensor.dtype for tensor in model.state_dict().values()]


def test_the_forecast_goes_by_the_pace_after_loading_and_by_the_tiles_sizes(monkeypatch):
    clock = iter([0, 30, 31, 33, 35, 37, 39])
    monkeypatch.setattr(forecast, 'time', SimpleNamespace(perf_counter=clock.__next__))
    small, large = Tile.whole(100, 100), Tile.whole(200, 100)
    pace = forecast.Pace([small] * 6 + [large] * 10)
    for _ in range(6):
        pace.record(small)
    assert pace.seconds_left == pytest.approx(10 * 2 * 2)


@pytest.mark.parametrize(('yardstick', 'duration'), [(0.5e-3, '4 minutes'), (1.5e-3, '10 minutes')])
def test_the_forecast_goes_by_this_processors_speed(yardstick, duration, monkeypatch):
    tiles = [Tile.whole(1000, 1000)] * 1000
    dataset = SimpleNamespace(all_tiles=tiles, working_tiles=tiles[:128])
    monkeypatch.setattr(forecast, 'training_set', lambda _: dataset)
    monkeypatch.setattr(forecast, 'is_calibrated', lambda _: True)
    monkeypatch.setattr(forecast.timeit, 'repeat', lambda *_, **__: [1, yardstick])
    runner = SimpleNamespace(iter=0, max_iters=150, world_size=1)
    assert forecast.forecast(runner, 60).endswith(f'about {duration}.')


def run_on_blocks(shape, tiny_backbone, folder):
    """A brief run on three blocks, of which two are drawn. Its weights, once they prove whole."""
    boxes = Boxes.of([(x, y, *shape) for x, y in [(42, 42), (112, 112), (84, 196)]])
    inside = np.zeros((280, 280, 1), bool)
    for left, top, right, bottom in boxes.xyxy.astype(int):
        inside[top:bottom, left:right] = True
    noise = np.random.default_rng(0).integers(256, size=(280, 280, 3), dtype=np.uint8)
    pixels = np.where(inside, np.uint8(200), noise)
    Picture.fromarray(pixels).save(photo := folder / '0.png')
    labels = Annotations((Image(1, photo.name, 280, 280),), CATEGORIES[:1], boxes[:2])
    more = "model['test_cfg'] = dict(score_thr=0)"
    config = small_default(tiny_backbone, folder / 'small.py', epochs=1, samples=8, more=more)
    complete(write_labels(labels, folder / 'l.json'), folder, run := folder / 'run', config=config)

    model = load_model(RunFolder(run), 'cpu')
    stored, fresh = Findings.load(run / 'findings').detections, model([photo])
    assert fresh.objectness.max() == pytest.approx(stored.objectness.max(), rel=1e-3)
    return model.weights


def test_a_lowered_threshold_travels_with_the_model(tiny_backbone, tmp_path, monkeypatch):
    monkeypatch.setattr('mmcompletr.engine.survey.first_cut', lambda _, known: known / 8)
    assert run_on_blocks((42, 42), tiny_backbone, tmp_path).thresholds.values == (2 / 8,)


def test_the_stretch_travels_with_the_model(tiny_backbone, tmp_path):
    assert run_on_blocks((140, 14), tiny_backbone, tmp_path).stretch == 8
