"""From full labels to new weights for the default model, by the scripts in tools/."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import load_file

from mmcompletr import formats
from mmcompletr.apis.configs import config_path
from mmcompletr.engine.hub import SHIPPED
from mmcompletr.evaluation import score
from tests.shapes import write_labels, write_scenes

EPISODES = [
    dict(habit='careless', count=9, classes=0),
    dict(habit='easy', count=2, tuned=False, proposer=False),
]


@pytest.fixture
def converted(tool):
    """The two fullest of four photos."""
    truth = write_scenes(Path('src'), images=4)
    boxes = truth.boxes[(truth.boxes.image % 2 == 1) | (np.arange(36) % 9 < 4)]
    labels = write_labels(truth.replace(boxes=boxes), Path('shapes.json'))
    assert tool('dataset_converters/pretraining.py', labels, '--images', 'src', '--photos', 2) == 0
    return truth.select_images(np.arange(4) % 2 == 1)


def test_a_set_keeps_the_fullest_photos_and_has_some_of_their_boxes_drawn(converted):
    folder = Path('data/shapes')
    full, drawn = (formats.read(folder / f'{n}.json') for n in ('train_full', 'drawn_easy_seed0'))
    assert sorted(path.name for path in (folder / 'images').iterdir()) == ['1.png', '3.png']
    assert score(full, converted).f1 == score(drawn, converted).precision == 1
    assert 6 <= len(drawn.boxes) <= 9


@pytest.mark.parametrize(
    ('part', 'items'),
    [('edges', dict(per_set=16)), ('decoder', dict(episodes=EPISODES, tiles=2))],
)
def test_a_config_makes_weights_that_can_take_the_place_of_the_shipped_ones(
    tool, converted, tiny_backbone, part, items
):
    model = dict(
        backbone=dict(pretrained=str(tiny_backbone), out_layers=(1, 2)),
        proposer=dict(pretrained=str(tiny_backbone.with_name('proposer'))),
    )
    run = dict(model=model, train_dataloader=dict(sampler=dict(min_samples=4, max_samples=4)))
    dataset = dict(items, sets=['shapes'], run=run, length=24)
    Path('small.py').write_text(
        f'_base_ = {str(config_path(f"completr/pretrain_{part}"))!r}\n'
        f'train_dataloader = {dict(batch_size=8, dataset=dataset)}'
    )
    assert tool('train.py', 'small.py') == 0
    made, shipped = (
        load_file(folder / f'{part}.safetensors') for folder in (Path('work_dirs/small'), SHIPPED)
    )
    assert {k: v.shape for k, v in made.items()} == {k: v.shape for k, v in shipped.items()}
    assert all(tensor.isfinite().all() for tensor in made.values())
