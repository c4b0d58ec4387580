"""Datasets at the edges of what users bring run to the end, and lose no drawn box."""

import numpy as np
import pytest
from PIL import Image as Picture

from mmcompletr.annotations import Annotations, Boxes, Category, Image, Origin
from mmcompletr.apis import complete
from tests.shapes import small_default, write_labels

CASES = {
    'one box on one image': ([(200, 150)], Boxes.of([10, 10, 40, 40])),
    'a box that fills its image': ([(300, 20)], Boxes.of([0, 0, 300, 20])),
    'images of many sizes': (
        [(400, 60), (50, 300), (9, 9)],
        Boxes.of(
            [[10, 10, 40, 40], [5, 200, 40, 45], [1, 1, 6, 6]], image=[0, 1, 2], label=[0, 1, 1]
        ),
    ),
    'blemished boxes': (
        [(60, 60)],
        Boxes.of([[5, 5, 1, 1], [20, 20, 0, 10], [50, 50, 11, 11]], label=[0, 0, 1]),
    ),
    'one object drawn many times': (
        [(200, 150)],
        Boxes.of([[10 + i / 10, 10, 40, 40] for i in range(20)]),
    ),
}


@pytest.mark.parametrize(('sizes', 'boxes'), CASES.values(), ids=CASES)
def test_the_run_ends_with_every_drawn_box(sizes, boxes, tiny_backbone, tmp_path):
    rng, images = np.random.default_rng(0), []
    for number, size in enumerate(sizes):
        Picture.fromarray(rng.integers(2**16, size=size[::-1], dtype=np.uint16)).save(
            tmp_path / f'{number}.png'
        )
        images.append(Image(number, f'{number}.png', *size))
    drawn = Annotations(tuple(images), (Category(0, '=a'), Category(1, '{{b}}')), boxes)
    config = small_default(tiny_backbone, tmp_path / 'small.py', samples=8)
    labels = write_labels(drawn, tmp_path / 'labels.json')
    result = complete(labels, tmp_path, tmp_path / 'out', config=config).candidates.boxes
    assert result[result.origin == Origin.DRAWN].xywh.tolist() == boxes.xywh.tolist()
    assert np.isfinite(result.score).all()
    assert "'=a" in (tmp_path / 'out/counts.csv').read_text()
