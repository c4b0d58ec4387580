import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mmcompletr.annotations import Boxes
from mmcompletr.annotations.geometry import share_inside
from mmcompletr.engine.completer import in_image
from mmcompletr.features.tiling import Tiling, centred_in
from mmcompletr.labeling.merging import distinct


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 6000), st.integers(1, 4000), st.floats(0.05, 2))
def test_each_point_belongs_to_one_tile_that_sees_it(width, height, scale):
    tiling = Tiling()
    points = np.tile(np.random.default_rng(0).uniform(0, (width, height), (200, 2)), 2)
    tiles = tiling.split(width, height, scale)
    owners = np.array([centred_in(points, tile.core) for tile in tiles])
    seen = np.array([centred_in(points, tile.window) for tile in tiles])
    assert (owners.sum(axis=0) == 1).all()
    assert (seen >= owners).all()
    sides = np.array([tile.size for tile in tiles])
    assert (sides % tiling.cell == 0).all()
    assert sides.max() <= tiling.longest * tiling.cell


@pytest.mark.parametrize(
    ('sides', 'labels', 'scale'),
    [([84, 84, 300], 0, 0.5), ([84] * 5 + [14] * 4, [0] * 5 + [1] * 4, 2), ([1], 0, 2**1.5)],
    ids=['the median box', 'the smallest class', 'the limit'],
)
def test_the_scale_follows(sides, labels, scale):
    boxes = Boxes.of([[0, 0, side, side] for side in sides], label=labels)
    assert Tiling(typical_side=3, smallest_side=2, small_side=0).working_scale(boxes) == scale


def test_varied_sizes_get_a_finer_scale_for_at_most_half_more_work():
    def scale(*sides):
        return Tiling(typical_side=3).working_scale(Boxes.of([[0, 0, s, s] for s in sides]))

    assert (scale(42, 42, 42), scale(4, 42, 42)) == (1, 2**0.25)


def test_one_tiny_box_does_not_multiply_the_work():
    def tiles(*sides):
        boxes = Boxes.of([[0, 0, side, side] for side in sides], label=np.less(sides, 10))
        return len(Tiling().split(5472, 3648, Tiling().working_scale(boxes)))

    assert tiles(*[300] * 20) == tiles(*[300] * 20, 4) == 1
    assert 1 < tiles(*[300] * 20, *[4] * 20) <= 200


@pytest.mark.parametrize(
    ('shapes', 'stretch'),
    [
        ([(300, 20)] * 4, 16),
        ([(20, 90)] * 4 + [(20, 20)], 1 / 4),
        ([(20, 60)] * 4, 1),
        ([(200, 20), (20, 200)] * 2, 1),
        ([(200, 20), (40, 40)] * 2, 1),
    ],
)
def test_images_are_stretched_where_nearly_all_boxes_are_thin_one_way(shapes, stretch):
    boxes = Boxes.of([[0, 0, *shape] for shape in shapes])
    assert Tiling(max_aspect=4).stretch(boxes) == stretch
    assert Tiling().stretch(boxes) == 1
    (tile,) = Tiling().split(280, 280, 1, stretch=stretch)
    assert tile.scale_factor == (stretch**-0.5, stretch**0.5)


def test_objects_that_seams_would_cut_get_a_coarser_scale():
    tiling, sides = Tiling(), [15, 50, 50, 400, 1500]
    boxes = Boxes.of([[1000 - side / 2, 900 - side / 2, side, side] for side in sides])
    coarse = tiling.coarse_scales(boxes, 1)
    assert coarse == (1 / 4, 1 / 16)
    assert tiling.coarse_scales(boxes[:3], 1) == ()
    tiles = tiling.split(6000, 4000, 1, coarse)
    for corners in boxes.xyxy:
        answering = [tile for tile in tiles if tile.answers_for(corners[None])]
        assert any(share_inside(corners, np.array(tile.window)) == 1 for tile in answering)
    pixels = np.array([np.prod(tile.size) for tile in tiles])
    assert pixels.sum() < 1.1 * pixels[: len(tiling.split(6000, 4000, 1))].sum()
    assert tiling.split(800, 600, 1, coarse) == tiling.split(800, 600, 1)


@pytest.mark.parametrize('error', [-2, 0, 2])
def test_an_object_on_a_seam_comes_out_once_and_nested_ones_stay_apart(error):
    """Each tile errs on where the first object lies, and they err in opposite directions."""
    left, right = Tiling().split(1400, 280, 1)
    seam = left.core[2]
    parts = []
    for tile, shift in ((left, error), (right, -error)):
        across = [seam - 20 + shift, 0, seam + 20 + shift, 40]
        corners = np.array(
            [across, [seam + 5, 100, seam + 55, 150], [seam + 32, 127, seam + 58, 153]]
        )
        seen = dict(bboxes=torch.tensor(corners - tile.origin), scores=torch.ones(3))
        parts.append(in_image(dict(seen, labels=torch.zeros(3)), 0, tile))
    assert sorted(distinct(Boxes.concatenate(parts)).xywh[:, 1]) == [0, 100, 127]
