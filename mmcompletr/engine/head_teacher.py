"""Reading what the linear heads learn from out of the feature cache."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from ..datasets import CompletionDataset
from ..features.tiling import Tile
from ..labeling.proposals import fitted, lessons, proposer_share
from ..models import LinearHeads

# The main directions of the features are taken from this many random boxes, on this many tiles.
_SAMPLE_BOXES, _SAMPLE_TILES = 4096, 32
# No more tiles than this teach a head, those with the most drawn boxes first.
_TEACHING_TILES = 400
# Of the proposals that touch no known box, this many stand for all.
_UNKNOWN_PROPOSALS = 12_000
# A box that self-training found weighs this much beside a drawn one.
_FOUND_WEIGHT = 0.3


class HeadTeacher:
    """Fits the heads to a dataset's targets as they are at each call."""

    def __init__(self, heads: LinearHeads, dataset: CompletionDataset, cell: int) -> None:
        self.heads, self.dataset, self.cell = heads, dataset, cell
        self.tiles, self.entries = dataset.working_tiles, dataset.entries
        self.proposing = 'corners' in self.entries[self.tiles[0]].parts
        self._proposals = lru_cache(_TEACHING_TILES)(self._read_proposals)

    def survey(self, rng: np.random.Generator) -> None:
        """Learn the features' main directions. Of the labels, this takes only the sizes."""
        targets = self.dataset.targets
        sides = targets.boxes.xywh[targets.drawn, 2:]
        tiles = [self.tiles[i] for i in rng.permutation(len(self.tiles))[:_SAMPLE_TILES]]
        pooled = []
        for tile in tiles:
            count = _SAMPLE_BOXES // len(tiles)
            centres = rng.random((count, 2)) * tile.size
            halves = rng.choice(sides, count) * tile.scale_factor / 2
            pooled.append(self._pool(tile, np.c_[centres - halves, centres + halves]))
        self.heads.fit_sizes(self._tensor(sides))
        self.heads.describer.fit([torch.cat(block) for block in zip(*pooled, strict=True)])
        self.heads.object_weights = self.heads.object_weights[:0]
        if self.proposing:
            embeddings = [self.entries[tile].load('embeddings')[::2] for tile in tiles]
            self.heads.embedding.fit(self._tensor(np.concatenate(embeddings)))

    def teach(self, rng: np.random.Generator) -> None:
        own = [self.dataset.targets_of(tile) for tile in self.tiles]
        rarity = 1 / self.dataset.targets.soft_labels[self.dataset.targets.drawn].sum(0).clip(1)
        worth = [rarity[targets.boxes.label[targets.drawn]].sum() for targets in own]
        teaching = sorted(np.argsort(np.negative(worth), kind='stable')[:_TEACHING_TILES].tolist())
        drawn = [(i, own[i][own[i].drawn]) for i in teaching if own[i].drawn.any()]
        described = [self._class_inputs(self.tiles[i], t.boxes.xyxy) for i, t in drawn]
        self.heads.fit_classes(
            torch.cat(described).cpu().numpy(), np.concatenate([t.soft_labels for _, t in drawn])
        )
        if self.proposing:
            self._teach_objects(teaching, np.sqrt(rarity), rng)
            fits = [
                fitted(
                    self.tiles[i].working_corners(t.boxes.xyxy),
                    self.entries[self.tiles[i]].load('corners'),
                )
                for i, t in drawn
            ]
            self.heads.proposer_share.fill_(proposer_share(np.concatenate(fits).mean()))
        if self.heads.judges_proposals:
            for index, tile in enumerate(self.tiles):
                corners, inputs = self._proposals(index)
                rows, logits = self.heads.likely_proposals(corners, inputs)
                labels = self.heads.class_probs(inputs[rows]).argmax(1)
                self.dataset.proposals[tile] = dict(
                    proposals=corners[rows].cpu().numpy(),
                    proposals_labels=labels.cpu().numpy(),
                    proposals_scores=logits.sigmoid().cpu().numpy(),
                )

    def _teach_objects(
        self, teaching: list[int], class_weights: np.ndarray, rng: np.random.Generator
    ) -> None:
        everything = self.dataset.targets
        class_weights /= class_weights[everything.boxes.label[everything.drawn]].mean()
        parts = []
        for index in teaching:
            tile, (corners, inputs) = self.tiles[index], self._proposals(index)
            known = self.dataset.targets_in(tile)
            known = known[~known.boxes.crowd]
            found = _FOUND_WEIGHT * known.soft_labels.sum(axis=1)
            weights = np.select(
                [known.drawn, known.rejected], [class_weights[known.boxes.label], 1], found
            )
            taught = lessons(
                corners.cpu().numpy(),
                tile.working_corners(known.boxes.xyxy),
                weights,
                ~known.rejected,
            )
            # A sample of the light ones, each weighing for those left out, saves most of the work.
            least = taught.weights[taught.weights > 0].min(initial=1) * max(
                len(teaching) * len(corners) / _UNKNOWN_PROPOSALS, 1
            )
            rows = rng.random(len(corners)) * least < taught.weights
            taken = inputs.cpu().numpy()[rows], taught.is_object[rows]
            parts.append((*taken, taught.weights[rows].clip(least)))
        features, is_object, weights = map(np.concatenate, zip(*parts, strict=True))
        if is_object.any():
            self.heads.fit_objects(features.astype(np.float32), is_object, weights)

    def _read_proposals(self, index: int) -> tuple[Tensor, Tensor]:
        tile = self.tiles[index]
        corners, embeddings = map(self.entries[tile].load, ('corners', 'embeddings'))
        described = self.heads.describer(self._pool(tile, corners))
        sides = self._tensor((corners[:, 2:] - corners[:, :2]) / tile.scale_factor)
        inputs = self.heads.object_inputs(described, sides, self._tensor(embeddings))
        return self._tensor(corners), inputs.half()

    def _class_inputs(self, tile: Tile, corners: np.ndarray) -> Tensor:
        described = self.heads.describer(self._pool(tile, tile.working_corners(corners)))
        return self.heads.class_inputs(described, self._tensor(corners[:, 2:] - corners[:, :2]))

    def _pool(self, tile: Tile, corners: np.ndarray) -> list[Tensor]:
        entry = self.entries[tile]
        parts = [part for part in ('features', 'semantics') if part in entry.parts]
        maps = [self._tensor(entry.load(part), torch.half) for part in parts]
        return self.heads.describer.pool(maps, self._tensor(corners) / self.cell)

    def _tensor(self, array: np.ndarray, dtype: torch.dtype = torch.float) -> Tensor:
        return torch.tensor(array, dtype=dtype, device=self.heads.proposer_share.device)
