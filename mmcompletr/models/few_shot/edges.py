"""Fitting boxes to the pixels, which tokens are too coarse for."""

from typing import NamedTuple

import torch
from mmdet.registry import MODELS
from mmengine.model import BaseModule
from torch import Tensor, nn
from torchvision.ops import box_iou

from ..layers.pooling import SummedArea
from .scene import Scene, displaced, moved, offsets

# A strip's cells along an edge, and across it: from the box's centre to so many sides from there.
_ALONG, _ACROSS, _REACH = 8, 18, 0.9
# A strip reaches a little past the edge's ends.
_LENGTH = 0.6
# How far an edge is expected from where it was before the pixels are looked at, in sides.
_EDGE_SPREAD = 0.25
# Boxes to learn from are displaced by spreads between these.
_DISPLACEMENT = 0.03, 0.25
_OUTWARDS = (-1.0, -1.0, 1.0, 1.0)


class Fitted(NamedTuple):
    """Boxes, how unsure each edge is in sides, and the logit of the IoU that they had before."""

    corners: Tensor
    spreads: Tensor
    quality: Tensor


@MODELS.register_module()
class EdgeFitter(BaseModule):
    """Says where each edge of a box probably is, from a strip across it.

    One small CNN serves all four edges. It sees only contrasts with the box's inside, which carry
    over between datasets. It learns to undo displacements of known boxes: first on other datasets,
    and then on the drawn ones, whose style it takes on.
    """

    places: Tensor

    def __init__(self, channels: int = 32, init_cfg: dict | None = None) -> None:
        super().__init__(init_cfg)
        self.stem = nn.Sequential(
            nn.Conv2d(7, 16, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(16, 24, (4, 3), stride=(2, 1), padding=1),
            nn.ReLU(inplace=True),
        )
        self.project, self.norm = nn.Linear(24 * _ALONG // 2, channels), nn.LayerNorm(channels)
        self.position = nn.Parameter(0.1 * torch.randn(_ACROSS, channels))
        self.from_box = nn.Linear(2 * channels, channels)
        self.from_afar = nn.Linear(_ACROSS, _ACROSS)
        self.from_near = nn.Conv1d(channels, channels, 5, padding=2)
        self.edge = nn.Linear(channels, 1)
        self.quality = nn.Sequential(
            nn.Linear(2 * channels, channels), nn.ReLU(), nn.Linear(channels, 1)
        )
        # The middles of the cells across a strip, in sides outwards from the edge.
        places = (torch.arange(_ACROSS) + 0.5) * _REACH / _ACROSS - 0.5
        self.register_buffer('places', places, persistent=False)

    def forward(self, strips: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of each edge's ``places``, and of each box's IoU with its object."""
        feat = self.stem(strips.flatten(0, 1).contiguous(memory_format=torch.channels_last))
        feat = self.norm(self.project(feat.permute(0, 3, 2, 1).flatten(2)) + self.position).relu()
        edges = feat.mean(dim=1).unflatten(0, (-1, 4))
        box = edges.mean(dim=1, keepdim=True).expand_as(edges)
        feat = feat + self.from_box(torch.cat([edges, box], dim=-1)).flatten(0, 1)[:, None]
        feat = self.from_near((feat.mT + self.from_afar(feat.mT)).relu()).relu().mT
        logits = self.edge(feat).view(-1, 4, _ACROSS) - (self.places / _EDGE_SPREAD) ** 2 / 2
        edges = feat.mean(dim=1).unflatten(0, (-1, 4))
        return logits, self.quality(torch.cat([edges.mean(dim=1), edges.amax(dim=1)], 1))[:, 0]

    def fit(self, scene: Scene, corners: Tensor) -> Fitted:
        logits, quality = self(strips_of(scene, corners))
        probabilities = logits.softmax(dim=-1)
        edges = probabilities @ self.places
        spreads = (probabilities * (self.places - edges[..., None]) ** 2).sum(dim=-1).sqrt()
        return Fitted(
            scene.clip(moved(corners, edges * edges.new_tensor(_OUTWARDS))), spreads, quality
        )

    def loss(self, strips: Tensor, edges: Tensor, overlaps: Tensor) -> dict[str, Tensor]:
        """On what :func:`exercises` gives."""
        strips = strips.float()
        logits, quality = self(torch.cat([strips[::2], strips[1::2].flip(3)]))
        edges, overlaps = (torch.cat([each[::2], each[1::2]]) for each in (edges, overlaps))
        # Each edge is shared between its two nearest places. Without this, spreads mean nothing.
        places = self.places
        gaps = (places - edges.clamp(places[0], places[-1])[..., None]).abs()
        nearness = (1 - gaps / (places[1] - places[0])).clamp(min=0)
        surprise = -(nearness * logits.log_softmax(dim=-1)).sum(dim=-1)
        errors = (logits.softmax(dim=-1) @ places - edges).abs() + 0.04 * surprise
        weights = (overlaps - 0.25).clamp(0, 0.25)
        return dict(
            loss_edges=weights @ errors.mean(dim=1) / weights.sum().clamp(min=1e-6),
            loss_quality=0.15 * nn.functional.binary_cross_entropy_with_logits(quality, overlaps),
        )


def exercises(scene: Scene, objects: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The strips of displaced objects, how far outwards their edges lie, and their IoUs."""
    chosen = objects[torch.randint(len(objects), (count,))]
    corners = scene.clip(displaced(chosen, objects.new_empty(count).uniform_(*_DISPLACEMENT)))
    overlaps, nearest = box_iou(corners, objects).max(dim=1)
    edges = offsets(corners, objects[nearest]) * corners.new_tensor(_OUTWARDS)
    return strips_of(scene, corners), edges, overlaps


def strips_of(scene: Scene, corners: Tensor) -> Tensor:
    """Boxes x edges x channels x cells along the edge x cells from the inside out."""
    image = _strips(scene.image, corners, _ALONG, _ACROSS)
    *colour, relative = _contrasts(image[..., :3], noise=0.02)
    gradient = image[..., 3] + image[..., 4]
    gradient = gradient / (gradient.mean(dim=(1, 2, 3), keepdim=True) + 0.005)
    *kind, _ = _contrasts(_strips(scene.outline_tokens, corners, 4, 6), noise=0.05)
    tokens = nn.functional.interpolate(
        torch.stack(kind, dim=2).flatten(0, 1), (_ALONG, _ACROSS), mode='bilinear'
    )
    pixels = torch.stack([*colour, relative.mean(dim=-1), gradient, image[..., 5]], dim=2)
    return torch.cat([pixels, tokens.unflatten(0, (-1, 4))], dim=2)


def _strips(table: SummedArea, corners: Tensor, along: int, across: int) -> Tensor:
    wide = table.grid(corners, (along, 2 * across), (_LENGTH, _REACH))
    tall = table.grid(corners, (2 * across, along), (_REACH, _LENGTH)).transpose(1, 2)
    (left, right), (top, bottom) = wide.chunk(2, dim=2), tall.chunk(2, dim=2)
    return torch.stack([left.flip(2), top.flip(2), right, bottom], dim=1)


def _contrasts(strips: Tensor, noise: float) -> tuple[Tensor, Tensor, Tensor]:
    """How each cell differs from the box's inside: towards its outside, in all, and by channel."""
    along, across = strips.shape[2:4]
    inside = strips[:, :, along // 4 : -(along // 4), : across // 3].mean((1, 2, 3), keepdim=True)
    strips = strips - inside
    outwards = nn.functional.normalize(strips[:, :, :, -(across // 3) :].mean((1, 2, 3)), dim=1)
    distances = torch.linalg.vector_norm(strips, dim=-1)
    towards = (strips.flatten(1, 3) @ outwards[..., None]).view_as(distances)
    # Dim objects are brought up to full contrast, but a flat view's noise is not.
    spread = distances.square().mean(dim=(1, 2, 3), keepdim=True).sqrt() + noise
    return towards / spread, distances / spread, strips / spread[..., None]
