"""The pre-trained decoder, which makes the final decision on all queries of a tile."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import torch
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_overlaps
from mmengine.model import BaseModule
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torchvision.ops import nms

from ...labeling.merging import SAME_OBJECT_IOU

# A query attends to so many queries that overlap it, and to as many elsewhere that look like it.
_NEIGHBOURS = 6
# The widths of what FewShotQueries gives. Changing one calls for new weights.
_CUES, _CONTEXT, _RELATIONS, _BOXES = 39, 9, 6, 6
# A query can be matched to an object from this IoU, and its target is 1 from the second.
_MATCHING_IOU, _SURE_IOU = 0.4, 0.6


class Queries(NamedTuple):
    """A row for each. The decoder sees nothing that belongs to one dataset, as features would.

    Attributes:
        corners: Queries x boxes x 4: its own box first, and then the others of its object.
        cues: What speaks for it, relative to the drawn boxes.
        context: How well each source fits the drawn boxes, and how many those are.
        priors: A plain sum of the sources' scores.
        opinions: Each source's score.
        neighbours: The rows that it attends to, and ``relations`` how it stands to each.
    """

    corners: Tensor
    cues: Tensor
    context: Tensor
    priors: Tensor
    class_probs: Tensor
    embeddings: Tensor
    opinions: Tensor
    neighbours: Tensor
    relations: Tensor

    @classmethod
    def among(cls, corners: Tensor, embeddings: Tensor, priors: Tensor, **more: Tensor) -> Queries:
        own, likeness = corners[:, 0], embeddings @ embeddings.T
        inside, areas = bbox_overlaps(own, own, mode='iof'), (own[:, 2:] - own[:, :2]).prod(dim=1)
        size_gap = ((areas[:, None] / areas).log() / 2).abs().clamp(max=2)
        lead, shared = (priors - priors[:, None]).tanh(), (inside + inside.T) / 2
        touching = shared > 0.02
        near = ((shared + 0.15 * lead) * touching).fill_diagonal_(-9)
        alike = likeness + 0.2 * (lead - size_gap) - 2 * touching
        # A tile with few queries repeats them.
        ranks = torch.arange(_NEIGHBOURS, device=own.device) % len(own)
        best = (merit.topk(min(_NEIGHBOURS, len(own))).indices[:, ranks] for merit in (near, alike))
        neighbours = torch.cat([*best], dim=1)
        pairs = bbox_overlaps(own, own), inside, inside.T, likeness, size_gap, lead
        relations = torch.stack([pair.gather(1, neighbours) for pair in pairs], dim=-1)
        more |= dict(neighbours=neighbours, relations=relations)
        return cls(corners=corners, embeddings=embeddings, priors=priors, **more)


class Truth(NamedTuple):
    """A tile's objects in pre-training, and which of them the simulated person drew."""

    corners: Tensor
    labels: Tensor
    drawn: Tensor


class Decided(NamedTuple):
    """Each query's logit of being an object, of its likeliest class being right, and its box."""

    objectness: Tensor
    named: Tensor
    corners: Tensor


@MODELS.register_module()
class PatchDecoder(BaseModule):
    """Gives calibrated probabilities on datasets that it has never seen.

    Args:
        members: How many small decoders are averaged. Pre-training has few datasets, and each
            alone follows their accidents.
        noise: In training, a tile's cues are shifted by this many of their spreads, and its context
            by ``context_noise``, so that neither tells which dataset it is from.
    """

    def __init__(
        self,
        embed_dims: int = 48,
        num_layers: int = 2,
        members: int = 4,
        noise: float = 0.25,
        context_noise: float = 0.7,
        init_cfg: dict | None = None,
    ) -> None:
        super().__init__(init_cfg)
        self.noise = [noise] * (_CUES + 1) + [context_noise] * _CONTEXT
        self.norm = nn.BatchNorm1d(len(self.noise), eps=1e-6, momentum=None, affine=False)
        self.members = nn.ModuleList(
            _Member(len(self.noise), embed_dims, num_layers) for _ in range(members)
        )

    def forward(self, queries: Queries) -> Decided:
        inputs = self._standardised([queries])
        opinions = [member(inputs, [queries]) for member in self.members]
        return Decided(*(torch.stack(each).mean(dim=0) for each in zip(*opinions, strict=True)))

    def loss(self, queries: Sequence[Queries], truth: Sequence[Truth]) -> dict[str, Tensor]:
        """Each member learns from other tiles of the batch."""
        self.norm(_inputs(queries))  # only gathers the statistics
        losses, step = list[Tensor](), len(self.members)
        for index, member in enumerate(self.members):
            tiles, objects = queries[index::step], truth[index::step]
            counts, inputs = [len(tile.priors) for tile in tiles], self._standardised(tiles)
            shifts = torch.randn(len(tiles), len(self.noise)) * torch.tensor(self.noise)
            inputs = inputs + shifts.repeat_interleave(torch.tensor(counts), dim=0).to(inputs)
            decided = zip(*(part.split(counts) for part in member(inputs, tiles)), strict=True)
            losses += map(_losses, map(Decided._make, decided), tiles, objects)
        totals = torch.stack(losses).sum(dim=0) / (100 * step)
        return dict(zip(('loss_cls', 'loss_iou', 'loss_named'), totals, strict=True))

    def _standardised(self, tiles: Sequence[Queries]) -> Tensor:
        mean, variance = self.norm.running_mean, self.norm.running_var
        assert mean is not None and variance is not None
        return ((_inputs(tiles) - mean) / (variance.sqrt() + 1e-3)).clamp(-5, 5)


def pooled(probabilities: Tensor, corners: Tensor) -> tuple[Tensor, Tensor]:
    """NMS in which the survivor gains what it suppresses, and the others are left with nothing.

    An object is matched to one query, so queries that the decoder cannot choose between share its
    probability.
    """
    kept = nms(corners, probabilities, SAME_OBJECT_IOU)
    overlaps = bbox_overlaps(corners[kept], corners) * (probabilities[kept, None] >= probabilities)
    overlaps, heirs = overlaps.max(dim=0)
    votes, heirs = probabilities * (overlaps / _SURE_IOU * 2 - 1).clamp(0, 1), kept[heirs]
    doubt = torch.ones_like(votes).scatter_reduce(0, heirs, 1 - votes, 'prod')
    totals = torch.zeros_like(votes).index_add(0, heirs, votes).clamp(min=1e-12)
    shifts = (votes / totals[heirs])[:, None] * (corners - corners[heirs])
    return 1 - doubt, corners.index_add(0, heirs, shifts)


class _Member(nn.Module):
    def __init__(self, inputs: int, dims: int, num_layers: int) -> None:
        super().__init__()
        self.embed, self.shortcut = _mlp(inputs, dims), nn.Linear(inputs, 1)
        self.layers = nn.ModuleList(_Layer(dims) for _ in range(num_layers))
        self.head = nn.Sequential(nn.LayerNorm(dims), nn.Linear(dims, 2 + 2 * _BOXES))

    def forward(self, inputs: Tensor, tiles: Sequence[Queries]) -> Decided:
        starts = accumulate((len(tile.priors) for tile in tiles), initial=0)
        neighbours = torch.cat([t.neighbours + n for t, n in zip(tiles, starts, strict=False)])
        relations, feat = torch.cat([tile.relations for tile in tiles]), self.embed(inputs)
        for layer in self.layers:
            feat = layer(feat, neighbours, relations)
        objectness, named, votes = self.head(feat).split([1, 1, 2 * _BOXES], dim=1)
        likeliest = torch.cat([tile.class_probs.amax(dim=1) for tile in tiles])
        # Across and down, a box is a weighted mean of those that its object was offered.
        shares = votes.view(-1, _BOXES, 2).softmax(dim=1).repeat(1, 1, 2)
        return Decided(
            (objectness + self.shortcut(inputs))[:, 0] - 2,
            named[:, 0] + likeliest.logit(0.02),
            (shares * torch.cat([tile.corners for tile in tiles])).sum(dim=1),
        )


class _Layer(nn.Module):
    """Attention among queries. A message depends on both ends and on how they are related."""

    def __init__(self, dims: int, heads: int = 4) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(dims) for _ in range(2))
        self.query, self.key, self.out = (nn.Linear(dims, dims) for _ in range(3))
        self.relation, self.attention = nn.Linear(_RELATIONS, dims), nn.Linear(dims, heads)
        self.feedforward = _mlp(dims, dims)

    def forward(self, feat: Tensor, neighbours: Tensor, relations: Tensor) -> Tensor:
        normed = self.norms[0](feat)
        keys = nn.functional.embedding(neighbours, self.key(normed))
        messages = nn.functional.gelu(
            self.query(normed)[:, None] + keys + self.relation(2 * relations)
        )
        weights = self.attention(messages).softmax(dim=1)
        heard = (messages.unflatten(2, (weights.size(2), -1)) * weights[..., None]).sum(dim=1)
        feat = feat + self.out(heard.flatten(1))
        return feat + self.feedforward(self.norms[1](feat))


def _mlp(inputs: int, dims: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, 2 * dims), nn.GELU(), nn.Linear(2 * dims, dims))


def _inputs(tiles: Sequence[Queries]) -> Tensor:
    return torch.cat([torch.cat([t.cues, t.priors[:, None], t.context], dim=1) for t in tiles])


def _losses(decided: Decided, queries: Queries, truth: Truth) -> Tensor:
    """With Hungarian matching. The first stage has seen the drawn boxes, so those do not count."""
    overlaps = bbox_overlaps(decided.corners.detach(), truth.corners)
    merit = (overlaps + 0.6 * decided.objectness.detach().sigmoid()[:, None]) * (
        overlaps > _MATCHING_IOU
    )
    rows, objects = map(torch.as_tensor, linear_sum_assignment(merit.cpu(), maximize=True))
    matched = merit[rows, objects].cpu() > 0
    rows, objects = rows[matched], objects[matched]
    targets = torch.zeros_like(decided.objectness)
    targets[rows] = (overlaps[rows, objects] - _MATCHING_IOU) / (_SURE_IOU - _MATCHING_IOU)
    counts = (~(overlaps[:, truth.drawn] > 0.45).any(dim=1)).float()

    right = (queries.class_probs[rows].argmax(dim=1) == truth.labels[objects]).float()
    fit = bbox_overlaps(decided.corners[rows], truth.corners[objects], is_aligned=True)
    surprise = partial(nn.functional.binary_cross_entropy_with_logits, reduction='sum')
    losses = [
        surprise(decided.objectness, targets.clamp(max=1), counts),
        3 * counts[rows] @ (1 - fit),
        0.5 * surprise(decided.named[rows], right, counts[rows]),
    ]
    return torch.stack(losses)
