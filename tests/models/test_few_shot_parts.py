"""The default model's parts, against plain arithmetic or by what they learn."""

import numpy as np
import pytest
import torch
from torchvision.ops import box_iou

from mmcompletr.features.tiling import Tile
from mmcompletr.models import EdgeFitter, PatchDecoder
from mmcompletr.models.few_shot import decoder
from mmcompletr.models.few_shot.edges import exercises
from mmcompletr.models.few_shot.ridge import fit_ridge, linear
from mmcompletr.models.few_shot.scene import Scene, displaced
from mmcompletr.models.layers.pooling import SummedArea


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def least_squares(inputs, targets, weights, penalty):
    """Ridge regression with a free bias, as further equations that pull each weight to zero."""
    roots, width = np.sqrt(weights)[:, None], inputs.shape[1]
    design = np.r_[
        np.c_[inputs, np.ones(len(inputs))] * roots, penalty**0.5 * np.eye(width, width + 1)
    ]
    return np.linalg.lstsq(design, np.r_[targets * roots, np.zeros((width, 2))], rcond=None)[0]


@pytest.mark.parametrize('decay', [0, 0.7])
def test_ridge_agrees_with_least_squares_and_predicts_each_group_from_the_others(decay):
    rng = np.random.default_rng(0)
    inputs, weights = rng.normal(3, [1, 2, 3, 4, 5], (60, 5)), rng.uniform(0.1, 2, 60)
    targets, groups = inputs @ rng.normal(size=(5, 2)) + rng.normal(size=(60, 2)), np.arange(60) % 3
    given = (torch.tensor(each).float() for each in (inputs, targets, weights))
    coefficients, unseen = fit_ridge(*given, torch.tensor(groups), decay)

    spreads = weights @ (inputs - np.average(inputs, 0, weights)) ** 2
    expected = least_squares(inputs, targets, weights, decay * spreads.mean())
    assert coefficients.numpy() == pytest.approx(expected, abs=2e-3)
    for own in groups == np.arange(3)[:, None]:
        others = least_squares(inputs[~own], targets[~own], weights[~own], decay * spreads.mean())
        assert unseen[own].numpy() == pytest.approx(linear(others, inputs[own]), abs=2e-3)


def test_a_grid_holds_the_plain_means_of_its_cells_with_zeros_past_the_border():
    values, stride, margin = torch.rand(5, 7, 2), 4, 40
    pixels = values.repeat_interleave(stride, dim=0).repeat_interleave(stride, dim=1)
    pixels = torch.nn.functional.pad(pixels, (0, 0, *[margin] * 4))
    boxes = torch.tensor([[3, 2, 15, 10], [1, 1, 4, 3], [19, 11, 28, 19], [-3, 0, 30, 20]])
    # Twice as high as the box, and as wide.
    grids = SummedArea(values, stride).grid(boxes.float(), (4, 3), (1, 0.5))
    for (left, top, right, bottom), grid in zip((boxes + margin).tolist(), grids, strict=True):
        half = (bottom - top) // 2
        cells = pixels[top - half : bottom + half, left:right].reshape(4, half, 3, -1, 2)
        assert torch.allclose(grid, cells.mean(dim=(1, 3)), atol=1e-4)


def blocks():
    """A scene whose tokens say nothing, and its objects."""
    starts = 56 * torch.cartesian_prod(torch.arange(3), torch.arange(3)) + torch.randint(14, (9, 2))
    objects = torch.cat([starts + 6, starts + 6 + torch.randint(22, 34, (9, 2))], dim=1)
    pixels = torch.randint(40, 70, (168, 168, 3))
    for left, top, right, bottom in objects.tolist():
        pixels[top:bottom, left:right] = torch.randint(120, 256, (3,))
    return Scene(Tile.whole(168, 168), pixels, [torch.zeros(12, 12, 32)] * 3), objects.float()


def train(part, batch, steps, rate):
    optimizer = torch.optim.AdamW(part.parameters(), rate)
    for _ in range(steps):
        optimizer.zero_grad()
        sum(part.loss(*batch()).values()).backward()
        optimizer.step()
    return part.eval().requires_grad_(False)


def test_the_edge_fitter_learns_to_move_boxes_onto_objects_that_it_has_not_seen():
    fitter = train(EdgeFitter(), lambda: exercises(*blocks(), 16), steps=40, rate=5e-3)
    scene, objects = blocks()
    objects = objects.repeat(8, 1)
    loose = scene.clip(displaced(objects, torch.full([len(objects)], 0.12)))
    before, after = (
        box_iou(boxes, objects).diag().mean() for boxes in (loose, fitter.fit(scene, loose).corners)
    )
    assert before < 0.7 < 0.85 < after


def twins():
    """Two queries on each object, which differ only in that one has the better prior by a little.

    That one counts, and its second box fits. So its cues alone cannot tell a query what to say.
    """
    objects = 50.0 * torch.arange(8)[:, None] + torch.tensor([0, 0, 30, 30])
    priors = (2 * torch.randn(8)).repeat(2) + torch.tensor([0.5, 0]).repeat_interleave(8)
    corners = (objects + torch.tensor([[[2.0]], [[9]]])).view(16, 1, 4).repeat(1, decoder._BOXES, 1)
    corners[:8, 1] = objects
    queries = decoder.Queries.among(
        corners,
        embeddings=torch.eye(8).repeat(2, 1),
        priors=priors,
        cues=torch.zeros(16, decoder._CUES),
        context=torch.zeros(16, decoder._CONTEXT),
        class_probs=torch.ones(16, 1),
        opinions=torch.zeros(16, 2),
    )
    return queries, decoder.Truth(objects, torch.zeros(8).long(), torch.zeros(8).bool())


def test_the_decoder_learns_from_a_querys_neighbours_and_picks_the_box_that_fits():
    def batch():
        return zip(*(twins() for _ in range(4)), strict=True)

    trained = train(PatchDecoder(members=1), batch, steps=60, rate=5e-3)
    queries, truth = twins()
    objectness, _, corners = trained(queries)
    assert objectness[8:].max() < 0 < objectness[:8].min()
    assert box_iou(queries.corners[:8, 0], truth.corners).diag().max() < 0.8
    assert box_iou(corners[:8], truth.corners).diag().min() > 0.9
