import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from mmcompletr.annotations import Boxes
from mmcompletr.completion.merging import distinct
from mmcompletr.completion.tiling import Tiling, centred_in
from mmcompletr.engine.detection import in_image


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
    [([84, 84, 300], 0, 0.5), ([84, 84, 14], [0, 0, 1], 2), ([1], 0, 2**1.5)],
    ids=['the median box', 'the smallest class', 'the limit'],
)
def test_the_scale_follows(sides, labels, scale):
    boxes = Boxes.of([[0, 0, side, side] for side in sides], label=labels)
    assert Tiling(typical_side=3, smallest_side=2).working_scale(boxes) == scale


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
