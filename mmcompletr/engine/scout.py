"""Suggestions before any training: the proposer's boxes, as the linear heads judge them."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from mmdet.registry import HOOKS, MODELS
from mmengine.config import Config
from mmengine.registry import init_default_scope
from scipy.special import expit
from torch import Tensor

from ..annotations import Boxes, InputError, Origin
from ..annotations.geometry import share_inside, to_xywh
from ..features.photo import Photo
from ..features.store import Arrays
from ..features.tiling import Scales, Tile, Tiling, centred_in, cut
from ..labeling.merging import distinct
from ..labeling.proposals import lessons
from ..models import LinearHeads
from ..models.proposers.base import as_extractor
from .runner import usable_device

# A tile's longer side in the backbone's cells, and how far it reaches into its neighbours.
_CELLS, _MARGIN = 42, 3
# The main directions of the features are taken from the proposals on at most so many tiles.
_SURVEYED_TILES = 16
# The known objects score higher than their like, the more so the fewer they are. So the threshold
# lies a share of the way from plain background to them: these shares, for so many objects.
_KNOWN, _SHARES = (1, 3, 10, 30, 100), (0.4, 0.47, 0.58, 0.68, 0.74)
# That whole way is so many logits long. Where objects fill a photo, most proposals lie on one, so
# the background is this low a quantile of them.
_SPAN, _BACKGROUND = 5, 0.05
# With few boxes, an object's parts look like it. So a box that has this share in common with a
# better suggestion, or the other way round, loses another logit.
_NESTED = 0.6
# On a photo where nothing is missing, every other proposal weighs at least this much.
_CHECKED_WEIGHT = 0.1


@dataclass(eq=False)
class Glimpse:
    """What the frozen models make of one tile. ``corners`` are the proposals, in its pixels."""

    tile: Tile
    maps: list[Tensor]
    corners: Tensor
    embeddings: Tensor

    @classmethod
    def of(cls, tile: Tile, arrays: Arrays) -> Glimpse:
        *maps, corners, embeddings = map(torch.tensor, arrays.values())
        return cls(tile, maps, corners, embeddings)

    def sides(self, corners: Tensor) -> Tensor:
        return (corners[:, 2:] - corners[:, :2]) / corners.new_tensor(self.tile.scale_factor)

    def working(self, boxes: Boxes) -> Tensor:
        return torch.tensor(self.tile.working_corners(boxes.xyxy), dtype=torch.float)


class Example(NamedTuple):
    """A photo, with the ``objects`` on it and the places that were ``rejected``."""

    glimpses: Sequence[Glimpse]
    objects: Boxes
    rejected: Boxes
    complete: bool


class Scout:
    """The frozen parts of a config's model. One thread may ``look`` while another asks."""

    def __init__(self, cfg: Config, device: str | None = None) -> None:
        init_default_scope(cfg.default_scope)
        self._model: Any = MODELS.build(cfg.model).to(usable_device(device)).eval()
        backbone, proposer = self._model.backbone, getattr(self._model, 'proposer', None)
        if not proposer:
            raise InputError(
                f'{cfg.filename} has no proposer, so only training brings suggestions.'
            )
        self._extractors = backbone, as_extractor(proposer, backbone.device)
        named = (hook for hook in cfg.custom_hooks if hook['type'] == 'FeatureCacheHook')
        self._store = HOOKS.build(next(named, dict(type='FeatureCacheHook'))).store
        self._heads: LinearHeads = self._model.linear_heads.cpu()

    def look(self, path: Path, zoom: int) -> list[Glimpse]:
        """The photo's longer side is cut into ``zoom`` tiles."""
        photo, cell = Photo.of(path), self._model.backbone.cell
        cells = zoom * (_CELLS - 2 * _MARGIN) + 2 * _MARGIN
        tiling = Tiling(cell, longest=_CELLS, margin=_MARGIN)
        tiles = cut(photo, tiling, Scales(cells * cell / max(photo.size)))
        return [Glimpse.of(*each) for each in self._store.stream(tiles, self._extractors)]

    def survey(self, glimpses: Sequence[Glimpse], earlier: Survey | None) -> Survey:
        """The ``earlier`` one serves until there are twice as many tiles."""
        glimpses = glimpses[-_SURVEYED_TILES:]
        if earlier and len(glimpses) < 2 * earlier.tiles:
            return earlier
        return Survey(copy.deepcopy(self._heads), glimpses, self._model.backbone.cell)


class Survey:
    """Heads that know the main directions of these photos' features, and no label yet."""

    def __init__(self, heads: LinearHeads, glimpses: Sequence[Glimpse], cell: int) -> None:
        self._heads, self._cell, self.tiles = heads, cell, len(glimpses)
        step = min(self.tiles, 4)
        pooled = [self._pool(each, each.corners[::step]) for each in glimpses]
        heads.describer.fit([torch.cat(block) for block in zip(*pooled, strict=True)])
        heads.embedding.fit(torch.cat([each.embeddings[::step].float() for each in glimpses]))
        self._described: WeakKeyDictionary[Glimpse, Tensor] = WeakKeyDictionary()

    def inputs(self, heads: LinearHeads, glimpse: Glimpse) -> Tensor:
        """Those of each proposal."""
        if glimpse not in self._described:
            self._described[glimpse] = self._describe(glimpse, glimpse.corners)
        sides = glimpse.sides(glimpse.corners)
        return heads.object_inputs(self._described[glimpse], sides, glimpse.embeddings)

    def taught(self, examples: Sequence[Example], num_classes: int) -> Judge | None:
        """None if the proposer fits none of the objects."""
        objects = Boxes.concatenate([example.objects for example in examples])
        if not len(objects):
            return None
        heads = copy.deepcopy(self._heads)
        heads.fit_sizes(torch.tensor(objects.xywh[:, 2:], dtype=torch.float))
        counts = np.bincount(objects.label, minlength=num_classes).clip(1)
        class_weights = counts**-0.5 / np.mean(counts[objects.label] ** -0.5)

        tiles = [(example, glimpse) for example in examples for glimpse in example.glimpses]
        parts = [self._lessons(heads, *tile, class_weights) for tile in tiles]
        inputs, is_object, weights = map(np.concatenate, zip(*parts, strict=True))
        if not is_object.any():
            return None
        heads.fit_objects(inputs, is_object, weights)
        _rescale(heads, inputs, is_object, np.interp(np.log(len(objects)), np.log(_KNOWN), _SHARES))

        named = [self._named(heads, *tile) for tile in tiles]
        described, labels = map(np.concatenate, zip(*named, strict=True))
        heads.fit_classes(described, np.eye(num_classes)[labels])
        return Judge(self, heads)

    def _lessons(
        self, heads: LinearHeads, example: Example, glimpse: Glimpse, class_weights: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        known = Boxes.concatenate([example.objects, example.rejected])
        are_objects = np.arange(len(known)) < len(example.objects)
        weights = np.where(are_objects, class_weights[known.label], 1)
        corners = glimpse.tile.working_corners(known.xyxy)
        is_object, weights = lessons(glimpse.corners.numpy(), corners, weights, are_objects)
        if example.complete:
            weights = np.where(is_object | (weights == 0), weights, weights.clip(_CHECKED_WEIGHT))
        return self.inputs(heads, glimpse).numpy(), is_object, weights

    def _named(
        self, heads: LinearHeads, example: Example, glimpse: Glimpse
    ) -> tuple[np.ndarray, np.ndarray]:
        objects = example.objects[centred_in(example.objects.xyxy, glimpse.tile.core)]
        corners = glimpse.working(objects)
        inputs = heads.class_inputs(self._describe(glimpse, corners), glimpse.sides(corners))
        return inputs.numpy(), objects.label

    def _describe(self, glimpse: Glimpse, corners: Tensor) -> Tensor:
        return self._heads.describer(self._pool(glimpse, corners))

    def _pool(self, glimpse: Glimpse, corners: Tensor) -> list[Tensor]:
        return self._heads.describer.pool(glimpse.maps, corners / self._cell)


class Judge(NamedTuple):
    """Finds the objects on a photo. A box is worth suggesting from a score of a half."""

    survey: Survey
    heads: LinearHeads

    def __call__(self, glimpses: Sequence[Glimpse]) -> Boxes:
        return distinct(Boxes.concatenate([self._in_tile(glimpse) for glimpse in glimpses]))

    def _in_tile(self, glimpse: Glimpse) -> Boxes:
        tile, inputs = glimpse.tile, self.survey.inputs(self.heads, glimpse)
        rows, logits = self.heads.likely_proposals(glimpse.corners, inputs)
        corners = glimpse.corners[rows].numpy() / np.tile(tile.scale_factor, 2) + tile.origin
        labels = self.heads.class_probs(inputs[rows]).argmax(dim=1).numpy()
        scores = expit(_without_parts(corners, logits.numpy()))
        found = Boxes.of(to_xywh(corners), label=labels, score=scores, origin=Origin.COMPLETED)
        return found[tile.answers_for(corners)]


def _without_parts(corners: np.ndarray, logits: np.ndarray) -> np.ndarray:
    inside = share_inside(corners[:, None], corners) > _NESTED
    return logits - ((inside | inside.T) & (logits > logits[:, None].clip(0))).any(axis=1)


def _rescale(heads: LinearHeads, inputs: np.ndarray, is_object: np.ndarray, share: float) -> None:
    """Put the logit 0 at that ``share`` of the way from the background to the objects."""
    table = heads.object_weights[:-1].numpy()
    logits = inputs @ table
    background, known = np.quantile(logits, _BACKGROUND), np.median(logits[is_object])
    factor = _SPAN / max(known - background, 1e-6)
    bias = -factor * background - _SPAN * share
    heads.object_weights = heads.object_weights.new_tensor(np.r_[factor * table, bias])
