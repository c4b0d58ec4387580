"""The presets learn, and their decoders follow the patch."""

import numpy as np
import pytest
import torch
from mmengine.dataset import pseudo_collate

from mmcompletr.annotations import Boxes, InputError
from mmcompletr.apis import Completer
from mmcompletr.apis.configs import config_path, load_config
from mmcompletr.datasets import CompletionDataset
from mmcompletr.engine.access import training_set
from mmcompletr.engine.completion import complete_training_set
from mmcompletr.engine.runner import build_runner
from mmcompletr.evaluation import score
from mmcompletr.models.losses.soft_sampling import highest_overlaps
from tests.shapes import on_data, small_dense, small_paper, write_labels, write_scenes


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
def blind_priors(tmp_path_factory, tiny_backbone):
    """The dense preset, with a first stage that tells the decoder nothing but where to look."""
    root = tmp_path_factory.mktemp('dense')
    truth = write_scenes(root, images=2)
    config = small_dense(tiny_backbone, root / 'small.py', epochs=1, samples=480)
    cfg = on_data(load_config(config), write_labels(truth, root / 'a.json'), root, root / 'work')
    cfg.optim_wrapper.optimizer.weight_decay = 0
    runner = build_runner(cfg, 'cpu')
    generator, forward = runner.model.query_generator, runner.model.query_generator.forward

    def for_every_patch(encoded, patch, batch_targets=None):
        queries, losses = forward(
            encoded, torch.ones_like(patch), batch_targets and everything(batch_targets)
        )
        return queries._replace(priors=torch.zeros_like(queries.priors)), losses

    def everything(batch_targets):
        ones = [torch.ones(len(image.known)) for image in batch_targets.images]
        pairs = zip(batch_targets.images, ones, strict=True)
        images = [i._replace(boxes=i.known, chances=one, weights=one) for i, one in pairs]
        return batch_targets._replace(images=images)

    generator.forward = for_every_patch
    runner.train()
    return runner, truth


def test_the_paper_preset_learns(paper):
    from mmcompletr.engine.search import detect

    runner, truth = paper
    assert score(truth.replace(boxes=detect(runner).bare), truth).ap50 > 0.9


def test_the_default_preset_finds_what_was_not_drawn(finished_run):
    assert score(finished_run.drawn, finished_run.truth).f1 < 0.5
    assert score(finished_run.completion.completed, finished_run.truth).f1 > 0.9


@pytest.mark.parametrize('preset', ['paper', 'blind_priors'])
def test_swapping_the_patch_swaps_the_detections_of_fixed_queries(preset, request):
    runner, truth = request.getfixturevalue(preset)
    model, dataset = runner.model.eval(), training_set(runner)
    batch = model.data_preprocessor(
        pseudo_collate([dataset.view(dataset.all_tiles, dataset.predict_pipeline)[0]])
    )
    encoded = model.encode(batch['inputs'], batch['data_samples'])
    first, second = (model.query_generator(encoded, p[None])[0] for p in model.class_embeddings)
    assert all(a is b or torch.equal(a, b) for a, b in zip(first, second, strict=True))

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


def test_no_count_stops_at_a_cap(finished_run, tmp_path):
    truth = write_scenes(tmp_path, images=1, grid=20)
    scores = score(truth.replace(boxes=Completer(finished_run.out)(tmp_path / '0.png')), truth)
    assert min(scores.precision, scores.recall) * 400 > 380


def test_a_resized_tile_keeps_its_coordinates(tmp_path):
    """The paper's pipeline resizes a tile that has already been scaled."""
    truth = write_scenes(tmp_path, images=1)
    cfg = load_config(config_path('completr/paper'))
    load, resize, pack = cfg.test_pipeline
    dataset = CompletionDataset(
        str(write_labels(truth, tmp_path / 'a.json')),
        data_prefix=dict(img=str(tmp_path)),
        tiling=dict(typical_side=6, longest=20, margin=2),
        pipeline=[load, dict(type='LoadTargets'), resize, pack],
    )
    sample = dataset[0]['data_samples']
    first = sample.gt_instances.bboxes.tensor[0].numpy() / np.tile(sample.scale_factor, 2)
    assert len(dataset) == 4
    assert first == pytest.approx(truth.boxes.xyxy[0], abs=0.01)


def test_the_paper_preset_too_completes_each_object_once(paper, monkeypatch):
    runner, _ = paper
    twice = Boxes.of([[40, 40, 3, 3], [40, 40, 3, 3.5]], score=[0.8, 0.9], label=[0, 1])
    first, second = training_set(runner).all_tiles
    latest = {first: twice, second: twice[:0]}
    monkeypatch.setattr('mmcompletr.engine.completion.latest_detections', lambda _: latest)
    assert complete_training_set(runner)[0].found.score.tolist() == [0.9]


@pytest.mark.parametrize('value', [float('nan'), float('inf')])
def test_a_loss_that_is_not_finite_stops_the_run(finished_run, tmp_path, value):
    run = finished_run
    runner = build_runner(on_data(load_config(run.config), run.labels, run.images, tmp_path), 'cpu')
    edge = runner.model.query_generator.edge_fitter.edge
    edge.register_forward_hook(lambda _, __, logits: logits + value)
    with pytest.raises(InputError, match=r'Training broke down: the loss is \w+ in step 1'):
        runner.train()
    assert not list(tmp_path.glob('*.pth'))
