import numpy as np
import pytest
import torch

from mmcompletr.annotations import Boxes
from mmcompletr.annotations.geometry import to_xyxy
from mmcompletr.apis.configs import load_config
from mmcompletr.engine.scout import Example, Glimpse, Scout, Survey
from mmcompletr.features.tiling import Tile
from mmcompletr.models import LinearHeads
from tests.shapes import small_default

PEAR, FIG, LEAF, SKY = range(4)
GRID, CELL, CHANNELS = 12, 14, 16
# The photo has twice the pixels that the models see.
CELLS = 2 * CELL * np.array([(x, y, 1, 1) for y in range(GRID) for x in range(GRID)])


def photo(seed):
    """Each cell shows one kind of thing, and has a proposal. Leaves look much like pears."""
    rng = np.random.default_rng(seed)
    kinds = rng.choice(4, GRID**2, p=(0.1, 0.1, 0.1, 0.7))
    looks = (
        np.eye(CHANNELS)[kinds] + 2 * np.eye(CHANNELS)[-1] * np.isin(kinds, (PEAR, LEAF))[:, None]
    )
    tokens = torch.tensor(looks + rng.normal(0, 0.03, looks.shape), dtype=torch.half)
    side, inf = GRID * CELL, np.inf
    tile = Tile((0, 0, 2 * side, 2 * side), (-inf, -inf, inf, inf), (side, side))
    corners = torch.tensor(to_xyxy(CELLS) / 2, dtype=torch.float)
    return kinds, Glimpse(tile, [tokens.view(GRID, GRID, -1)] * 2, corners, tokens)


def suggested(objects, rejected=()):
    """The kind and the class of each box that is suggested on another photo."""
    (kinds, taught), (other_kinds, other) = photo(0), photo(1)

    def first(kind, count):
        return Boxes.of(CELLS[kinds == kind][:count], label=min(kind, FIG))

    known = (Boxes.concatenate([first(*each) for each in some]) for some in (objects, rejected))
    judge = Survey(LinearHeads(), [taught], CELL).taught([Example([taught], *known, False)], 2)
    found = judge([other])
    found = found[found.score >= 0.5]
    cells = found.xywh[:, :2].round().astype(int) // (2 * CELL) @ (1, GRID)
    return other_kinds[cells], found.label, np.bincount(other_kinds)


def test_one_box_brings_up_its_like_on_another_photo():
    kinds, _, present = suggested([(FIG, 1)])
    assert np.mean(kinds == FIG) >= 0.8
    assert np.sum(kinds == FIG) >= 0.9 * present[FIG]


def test_rejections_take_lookalikes_away_and_classes_are_told_apart():
    objects = [(PEAR, 1), (FIG, 1)]
    assert LEAF in suggested(objects)[0]
    kinds, labels, present = suggested(objects, rejected=[(LEAF, 3)])
    assert kinds.tolist() == labels.tolist()
    assert len(kinds) == pytest.approx(present[PEAR] + present[FIG], rel=0.1)


def test_there_is_no_judge_of_objects_that_no_proposal_fits():
    _, glimpse = photo(0)
    example = Example([glimpse], Boxes.of([0, 0, 200, 10]), Boxes.of(), False)
    assert Survey(LinearHeads(), [glimpse], CELL).taught([example], 1) is None


def test_a_zoomed_photo_is_judged_in_its_own_pixels(photos, tiny_backbone, tmp_path):
    scout = Scout(load_config(small_default(tiny_backbone, tmp_path / 'small.py')))
    glimpses = scout.look(photos.images[0].path, zoom=2)
    assert len(glimpses) == 4
    last = glimpses[-1]
    last.corners[0] = last.working(drawn := Boxes.of([150, 160, 30, 20]))[0]
    judge = scout.survey(glimpses, None).taught([Example(glimpses, drawn, Boxes.of(), False)], 1)
    found = judge(glimpses)
    np.testing.assert_allclose(found.xywh[found.score.argmax()], drawn.xywh[0], atol=0.01)
