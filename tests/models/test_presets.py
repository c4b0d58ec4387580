"""Both presets learn, and in both it is the decoder that follows the patch."""

import pytest
import torch
from mmengine.dataset import pseudo_collate

from mmcompletr.apis.configs import load_config
from mmcompletr.engine.access import training_set
from mmcompletr.engine.completion import complete_training_set, load_trained
from mmcompletr.engine.runner import build_runner
from mmcompletr.evaluation import score
from mmcompletr.models.losses.soft_sampling import highest_overlaps
from tests.shapes import on_data, small_paper, write_labels, write_scenes


@pytest.fixture(scope='module')
def paper(tmp_path_factory):
    root = tmp_path_factory.mktemp('paper')
    truth = write_scenes(root, images=2, grid=2, side=18)
    cfg = on_data(
        small_paper(repeats=800), write_labels(truth, root / 'a.json'), root, root / 'work'
    )
    runner = build_runner(cfg, 'cpu')
    runner.train()
    return runner, truth


@pytest.fixture(scope='module')
def default(finished_run, tmp_path_factory):
    run = finished_run
    cfg = on_data(load_config(run.config), run.labels, run.images, tmp_path_factory.mktemp('work'))
    runner = build_runner(cfg, 'cpu')
    load_trained(runner, str(run.out / 'training/epoch_2.pth'))
    return runner, run.truth


def test_the_paper_preset_learns(paper):
    from mmcompletr.engine.detection import detect

    runner, truth = paper
    assert score(truth.replace(boxes=detect(runner)), truth).ap50 > 0.9


def test_the_default_preset_finds_what_was_not_drawn(finished_run):
    assert score(finished_run.drawn, finished_run.truth).f1 < 0.5
    assert score(finished_run.completion.completed, finished_run.truth).f1 > 0.9


@pytest.mark.parametrize('preset', ['paper', 'default'])
@torch.no_grad()
def test_swapping_the_patch_swaps_the_detections_of_fixed_queries(preset, request, monkeypatch):
    runner, truth = request.getfixturevalue(preset)
    model, dataset = runner.model.eval(), training_set(runner)
    batch = model.data_preprocessor(pseudo_collate([dataset.for_prediction(dataset.all_items)[0]]))
    encoded = model.encode(batch['inputs'], batch['data_samples'])
    # One set of queries serves both patches, so it has to hold both classes' proposals.
    sets = [model.query_generator(encoded, patch[None])[0] for patch in model.class_embeddings]
    fixed = sets[0]
    if fixed.keys is not None:
        fixed = type(fixed)(*(torch.cat(parts, dim=1) for parts in zip(*sets, strict=True)))
    monkeypatch.setattr(model.query_generator, 'forward', lambda *_: (fixed, {}))

    shapes = truth.boxes[truth.boxes.image == 0]
    for label, patch in enumerate(model.class_embeddings):
        decoded, _ = model.decode(encoded, patch[None])
        (scores,), (boxes,) = model.bbox_head.predict(decoded, encoded.sizes)
        hit = highest_overlaps(torch.tensor(shapes.xyxy).float(), boxes[scores > 0.3]) > 0.5
        assert hit.tolist() == (shapes.label == label).tolist()


def test_queries_that_run_out_are_reported(paper, monkeypatch):
    runner, _ = paper
    assert 'queries' not in ' '.join(complete_training_set(runner)[0].notes)
    monkeypatch.setattr(runner.model.query_generator, 'num_queries', 2)
    assert '2 queries are nearly used up on 2 images' in complete_training_set(runner)[0].notes[0]


def test_no_count_stops_at_a_cap(default, tmp_path):
    from mmcompletr.completion.merging import distinct
    from mmcompletr.engine.detection import run_detector
    from mmcompletr.engine.runner import build_dataset

    runner, _ = default
    truth = write_scenes(tmp_path, images=1, grid=20)
    dataset = build_dataset(runner.cfg, write_labels(truth, tmp_path / 'a.json'), tmp_path, scale=1)
    found = distinct(run_detector(runner.model, dataset))
    scores = score(truth.replace(boxes=found[found.score > 0.3]), truth)
    assert len(dataset) == 4
    assert min(scores.precision, scores.recall) * 400 > 380
