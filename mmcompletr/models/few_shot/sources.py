"""The two sources of queries. Each is a ridge regression that the drawn boxes fit in a second."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_iou, nms

from ...labeling.linear import fit_logistic
from ..layers.descriptions import Whitening
from ..layers.pooling import SummedArea
from ..layers.resizable import ResizableBuffers
from ..losses.soft_sampling import SoftSampling
from .ridge import fit_ridge, linear
from .scene import (
    Example,
    Scene,
    TokenBasis,
    around,
    centres,
    displaced,
    joined,
    moved,
    offsets,
    sample_tokens,
    shapes_of,
    sides,
)

# A box fits an object from this IoU.
FITS = 0.5
# A source offers boxes from this share of a drawn box's score: this many, and two more for each
# that reaches half of it.
_LEAST_SCORE, _SPARE_BOXES, _MOST_BOXES = 0.15, 80, 800


class Drawn(NamedTuple):
    """One example's objects: their rows among all, their folds, and their shares of all weight."""

    rows: Tensor
    groups: Tensor
    weights: Tensor


class Samples(NamedTuple):
    """Boxes to learn from. ``objects`` are the rows of the drawn boxes that they fit, or -1."""

    inputs: Tensor
    targets: Tensor
    weights: Tensor
    groups: Tensor
    objects: Tensor


class Source(ResizableBuffers):
    """Its scores are shares of the one that it gives a drawn box which it has not learned from.

    Attributes:
        typical: That score, and after it the one for each class.
        fit: How well it does on the drawn boxes, in terms that the decoder knows.
    """

    coefficients: Tensor
    typical: Tensor
    fit: Tensor

    def __init__(self, *buffers: str) -> None:
        super().__init__('coefficients', 'typical', 'fit', *buffers)

    def for_class(self, scores: Tensor, class_probs: Tensor) -> Tensor:
        """Relative to the boxes' own classes, as rare ones score lower."""
        return scores * self.typical[0] / (class_probs @ self.typical[1:])

    def _fit_scores(self, samples: Samples, soft_labels: Tensor, decay: float) -> Tensor:
        """Returns the spread of the drawn boxes' scores."""
        inputs, targets, weights, groups, objects = samples
        coefficients, unseen = fit_ridge(inputs, targets[:, :1], weights, groups, decay)
        self.coefficients, on_object = coefficients[:, 0], objects >= 0
        # With a box or two, the other folds know nothing.
        scores = unseen[on_object, 0].maximum(0.3 * linear(self.coefficients, inputs[on_object]))
        best = scores.new_full([len(soft_labels)], -math.inf)
        best = best.scatter_reduce(0, objects[on_object], scores, 'amax')
        best, soft_labels = best[best.isfinite()], soft_labels[best.isfinite()]
        typical = best.mean().clamp(min=0.02)
        by_class = (best @ soft_labels + 2 * typical) / (soft_labels.sum(dim=0) + 2)
        self.typical = torch.cat([typical[None], by_class.clamp(min=0.3 * typical)])
        return best.std(correction=0) / typical

    def _scores(self, inputs: Tensor) -> Tensor:
        return linear(self.coefficients, inputs) / self.typical[0]

    @staticmethod
    def _likely(corners: Tensor, scores: Tensor, same_iou: float) -> tuple[Tensor, Tensor]:
        rows = nms(corners, scores, same_iou)
        count = min(_SPARE_BOXES + 2 * int((scores[rows] > 0.5).sum()), _MOST_BOXES)
        rows = rows[: max(min(count, int((scores[rows] > _LEAST_SCORE).sum())), 1)]
        return corners[rows], scores[rows]


class Foreground(NamedTuple):
    """A scene, with the probability that each of its cells lies on an object."""

    scene: Scene
    cells: Tensor
    table: SummedArea
    tokens: SummedArea

    def inputs(self, corners: Tensor) -> Tensor:
        """Coarse grids of tokens, and finer ones of foreground, colour and gradient."""
        image = self.scene.image.grid(corners, (8, 8), (0.8, 0.8))
        image = image - image.mean(dim=(1, 2), keepdim=True)
        blue, green, red = image[..., :3].unbind(dim=-1)
        grey = (blue + green + red) / 3
        blocks = [
            5 * self.tokens.grid(corners, (3, 3), (0.75, 0.75)).flatten(1),
            3 * self.table.grid(corners, (9, 9), (1.1, 1.1)).flatten(1),
            _at_full_contrast(torch.stack([grey, red - blue, green - grey], dim=-1), noise=0.02),
            _at_full_contrast(image[..., 3:5], noise=0.007),
        ]
        return torch.cat(blocks, dim=1)


class DenseSource(Source):
    """Lays boxes of the drawn shapes on the likely cells, and moves each until it fits an object.

    It learns how well a box fits, and where its edges belong, from displaced copies of the drawn
    boxes. Random boxes are its background: few of them happen to fit an object that nobody drew.
    """

    cell_weights: Tensor
    edge_weights: Tensor
    anchors: Tensor

    def __init__(self) -> None:
        super().__init__('cell_weights', 'edge_weights', 'anchors')

    def fit_cells(self, examples: Sequence[Example], weights: Tensor, basis: TokenBasis) -> None:
        """The first step of fitting. ``weights`` are those of all objects."""
        points, on_objects = 8, []
        for tile, arrays, objects, *_ in examples:
            shares = 0.15 + 0.7 * torch.rand(len(objects), points, 2)
            places = (objects[:, None, :2] + shares * sides(objects)[:, None]).flatten(0, 1)
            grid = np.array(arrays['features'].shape[1::-1])
            x, y = (places.cpu().numpy() / tile.size * grid).astype(int).clip(0, grid - 1).T
            on_objects.append((arrays['features'][y, x], arrays['semantics'][y, x]))
        anywhere = sample_tokens([example.arrays for example in examples], 6000)
        tokens = torch.cat(basis(*map(np.concatenate, zip(*on_objects, anywhere, strict=True))), 1)
        count = len(anywhere[0])
        shares = np.r_[
            (weights / points).repeat_interleave(points).cpu(), np.full(count, 1 / count)
        ]
        is_object = np.arange(len(tokens)) < len(tokens) - count
        table, bias = fit_logistic(tokens.cpu().numpy(), is_object, shares, decay=2e-3)
        self.cell_weights = tokens.new_tensor(np.r_[table, bias])

        # Smaller ones too, as people draw the large objects.
        shapes = torch.cat([sides(example.objects) for example in examples])
        self.anchors = shapes[torch.randint(len(shapes), (509,))] * (torch.rand(509, 1) - 0.8).exp()

    def foreground(self, scene: Scene) -> Foreground:
        cells = linear(self.cell_weights, torch.cat(scene.tokens, dim=-1)).sigmoid()
        table = SummedArea(cells[..., None], scene.cell)
        return Foreground(scene, cells, table, scene.strongest(12, 40, 12))

    def random_boxes(self, view: Foreground, count: int) -> Tensor:
        """More of them on likely cells, where there is more to learn."""
        cells = torch.multinomial(view.cells.flatten() + 0.1, count, replacement=True)
        shapes = self.anchors[torch.randint(len(self.anchors), (count,))]
        shapes = shapes * (0.3 + 0.2 * torch.randn(count, 1)).exp()
        middles = _middles(view, cells) + (torch.rand(count, 2) - 0.5) * view.scene.cell
        return view.scene.clip(around(middles, shapes))

    def samples(
        self,
        view: Foreground,
        example: Example,
        drawn: Drawn,
        background: Tensor,
        copies: int,
        rejections: int,
    ) -> Samples:
        """``copies`` are displaced from all examples' objects together, and ``rejections`` from
        each rejected box.
        """
        objects, count = example.objects, math.ceil(copies * float(drawn.weights.sum()))
        rejected = example.rejected.repeat(rejections, 1)
        corners = [objects, displaced(rejected, torch.full([len(rejected)], 0.05)), background]
        if count:
            chosen = objects[torch.multinomial(drawn.weights, count, replacement=True)]
            corners.append(displaced(chosen, 0.35 * torch.rand(count)))
        boxes = view.scene.clip(torch.cat(corners))
        overlaps, nearest = _nearest(boxes, objects)
        quality = ((overlaps - 0.25) / 0.6).clamp(0, 1)
        edges = offsets(boxes, torch.cat([objects, boxes[:1]])[nearest])
        own = torch.cat([drawn.rows, torch.full([len(boxes) - len(objects)], -1)])
        targets = torch.cat([quality[:, None], edges, overlaps[:, None]], dim=1)
        weights = torch.ones(len(boxes))
        return Samples(view.inputs(boxes), targets, weights, drawn.groups[nearest], own)

    def fit_boxes(self, samples: Samples, soft_labels: Tensor) -> None:
        spread = self._fit_scores(samples, soft_labels, decay=0.7)
        near = samples.targets[:, 0] > 0
        edges, overlaps = samples.targets[near, 1:5], samples.targets[near, 5]
        self.edge_weights, unseen = fit_ridge(
            samples.inputs[near], edges, overlaps, samples.groups[near], decay=1.4
        )
        self.fit = torch.stack(
            [self.typical[0], spread, (unseen - edges)[overlaps > FITS].abs().mean()]
        )

    def look(self, view: Foreground, corners: Tensor) -> tuple[Tensor, Tensor]:
        """Where it would move these boxes, and their scores where they are."""
        inputs = view.inputs(corners)
        return view.scene.clip(moved(corners, linear(self.edge_weights, inputs))), self._scores(
            inputs
        )

    def forward(self, view: Foreground) -> tuple[Tensor, Tensor]:
        count = min(int((view.cells > _LEAST_SCORE).sum().clamp(100, 3000)), view.cells.numel())
        cells = view.cells.flatten().topk(count).indices.repeat(2 if count < 700 else 1)
        shapes = self.anchors[torch.arange(len(cells), device=cells.device) % len(self.anchors)]
        corners = view.scene.clip(around(_middles(view, cells), shapes))
        for _ in range(2):
            corners, scores = self.look(view, corners)
            corners = corners[nms(corners, scores, 0.72)]
        return self._likely(*self.look(view, corners), same_iou=0.55)


class ProposalSource(Source):
    """Says which of a pre-trained proposer's boxes are the user's objects.

    A part of a drawn object, or a group around it, is surely wrong. Any other proposal may be an
    object that nobody drew, and ``soft_sampling`` says how far to trust it as background.
    """

    # Proposals that come this near to an object's best one are as good as that.
    NEARLY_BEST = 0.85
    # From this overlap with an object, a proposal is too near to it to serve as background.
    NEAR = 0.45
    # The weight of sure background, where the proposals that fit an object weigh 1 together, and
    # the least that background weighs on a complete photo.
    BACKGROUND_WEIGHT, CHECKED_WEIGHT = 0.3, 0.1

    shape_mean: Tensor
    shape_spread: Tensor

    def __init__(self, soft_sampling: SoftSampling) -> None:
        super().__init__('shape_mean', 'shape_spread')
        self.embedding, self.soft_sampling = Whitening(96), soft_sampling

    @property
    def is_fitted(self) -> bool:
        return bool(len(self.coefficients))

    def fit_inputs(self, examples: Sequence[Example]) -> None:
        """The first step of fitting."""
        few = examples[:: math.ceil(len(examples) / 32)]
        embeddings = np.concatenate([e.arrays['embeddings'][:: min(len(few), 5)] for e in few])
        self.embedding.fit(torch.tensor(embeddings, dtype=torch.float))
        shapes = torch.cat([shapes_of(e.objects, e.tile) for e in examples])
        self.shape_mean = shapes.mean(dim=0)
        self.shape_spread = shapes.std(dim=0, correction=0) + 0.15

    def samples(self, scene: Scene, example: Example, drawn: Drawn, count: int) -> Samples:
        """``count`` of the light proposals stand for all of them. ``drawn.weights`` are about 1."""
        assert scene.proposals
        corners = scene.proposals[0]
        overlaps, nearest = _nearest(corners, example.objects)
        best = torch.cat([_nearest(example.objects, corners)[0], torch.ones(1)])
        fits = overlaps >= (self.NEARLY_BEST * best[nearest]).clamp(min=FITS)
        own = torch.cat([drawn.weights, torch.zeros(1)])[nearest]
        weights = self.BACKGROUND_WEIGHT * self.soft_sampling.trust(overlaps)
        weights = weights.clamp(min=self.CHECKED_WEIGHT * example.complete)
        least = float(weights.min()) * max(len(corners) / count, 1)
        weights[_nearest(corners, example.rejected)[0] >= FITS] = 1
        weights[(overlaps > self.NEAR) | within(corners, example.crowds)] = 0
        rows = fits | (torch.rand(len(corners)) * least < weights)
        sharers = torch.bincount(nearest[fits], minlength=len(best)).clamp(min=1)
        weights = torch.where(fits, own / sharers[nearest], weights.clamp(min=least))
        objects = torch.where(fits, torch.cat([drawn.rows, torch.full([1], -1)])[nearest], -1)
        targets = torch.stack([fits.float(), best[nearest]], dim=1)
        columns = targets, weights, drawn.groups[nearest], objects
        return Samples(self._inputs(scene, rows), *(column[rows] for column in columns))

    def fit_boxes(self, parts: Sequence[Samples], soft_labels: Tensor) -> None:
        """It stays unfitted, and then offers nothing, if the proposer fits no drawn box."""
        self.coefficients, self.fit = torch.empty(0), torch.zeros(3)
        self.typical = torch.ones(1 + soft_labels.size(1))
        if parts and (fits := (samples := joined(parts)).objects >= 0).any():
            spread = self._fit_scores(samples, soft_labels, decay=1.5)
            share = len(samples.objects[fits].unique()) / len(soft_labels)
            self.fit = torch.stack([torch.tensor(share), spread, samples.targets[fits, 1].mean()])

    def forward(self, scene: Scene) -> tuple[Tensor, Tensor, Tensor]:
        """The likely boxes, their scores, and the scores of all proposals."""
        if not self.is_fitted or not scene.proposals:
            return torch.empty(0, 4), torch.empty(0), torch.empty(0)
        scores = self._scores(self._inputs(scene, slice(None)))
        return *self._likely(scene.proposals[0], scores, same_iou=0.6), scores

    def _inputs(self, scene: Scene, rows: Tensor | slice) -> Tensor:
        assert scene.proposals
        corners, embeddings = (part[rows] for part in scene.proposals)
        shapes = ((scene.shapes(corners) - self.shape_mean) / self.shape_spread).clamp(-4, 4)
        oddity = (shapes**2 / 2).clamp(max=6)
        known = scene.describe(corners), self.embedding(embeddings)
        return torch.cat([*known, 0.08 * shapes, 0.08 * oddity], dim=1)


def within(corners: Tensor, regions: Tensor) -> Tensor:
    """Which boxes are centred in one of the regions."""
    middles = centres(corners)[:, None]
    return ((middles >= regions[:, :2]) & (middles < regions[:, 2:])).all(dim=2).any(dim=1)


def _nearest(corners: Tensor, others: Tensor) -> tuple[Tensor, Tensor]:
    """Each box's highest IoU, and with which of the others: one past the last if it meets none."""
    return torch.cat([box_iou(corners, others), torch.full([len(corners), 1], 1e-6)], 1).max(dim=1)


def _middles(view: Foreground, cells: Tensor) -> Tensor:
    columns = view.cells.size(1)
    return (torch.stack([cells % columns, cells // columns], dim=1) + 0.5) * view.scene.cell


def _at_full_contrast(grids: Tensor, noise: float) -> Tensor:
    flat = grids.flatten(1)
    return flat / (flat.square().mean(dim=1, keepdim=True).sqrt() + noise)
