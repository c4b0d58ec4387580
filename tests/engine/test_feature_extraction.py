from mmcompletr.apis.configs import load_config
from mmcompletr.engine import FeatureCacheHook
from mmcompletr.engine.runner import build_runner
from tests.shapes import on_data


def test_workers_that_decode_ahead_fill_the_cache_alike(finished_run, tmp_path):
    run, contents = finished_run, []
    for workers in (0, 2):
        cfg = load_config(run.config, {'train_dataloader.num_workers': workers})
        runner = build_runner(on_data(cfg, run.labels, run.images, tmp_path / 'work'), 'cpu')
        FeatureCacheHook(str(cache := tmp_path / str(workers))).before_train(runner)
        contents.append({path.name: path.read_bytes() for path in cache.glob('*.npy')})
    assert sum(name.endswith('.features.npy') for name in contents[0]) == len(run.truth.images)
    assert contents[0] == contents[1]
