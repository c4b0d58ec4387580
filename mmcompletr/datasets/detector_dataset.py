"""Finished labels, as an ordinary detector learns from them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.registry import DATASETS

from ..annotations import Boxes
from ..features.tiling import Tile
from ..formats.loading import load_labels
from ..labeling.targets import Targets
from ..labeling.training_labels import balanced_weights, chances, doubtful_places, searched_images
from .completion_dataset import CompletionDataset
from .transforms.loading import LoadTile, sample_of
from .working_set import most_instructive


@DATASETS.register_module()
class DetectorDataset(CompletionDataset):
    """Takes whatever has no box for background. A box that a model added weighs by its score.

    The boxes of a rare class weigh more, or a short training would hardly learn it.
    Each tile is loaded once and kept in memory, so the pipeline starts after ``LoadTile``.

    Args:
        candidates: A label file, such as a run's ``candidates.json``. Its boxes that ``ann_file``
            lacks become targets of weight 0.
        max_gb: Training keeps to the most instructive tiles that fit into this much memory.
    """

    def __init__(
        self, *args: Any, candidates: str | None = None, max_gb: float = 1, **kwargs: Any
    ) -> None:
        self.candidates, self.max_bytes = candidates, max_gb * 1e9
        super().__init__(*args, **kwargs)

    def load_data_list(self) -> list[Tile]:
        self.data_list = super().load_data_list()
        self._searched = searched_images(self.labels)
        given, doubtful = self.store.given.boxes, self._doubtful()
        boxes = Boxes.concatenate([given, doubtful])
        targets = Targets.of(boxes, self.num_classes, chances(boxes))
        weights = np.r_[balanced_weights(given), np.zeros(len(doubtful))].astype(np.float32)
        self.revise(given=replace(targets, weights=weights).learnable(self.labels))

        sizes = [3 * int(np.prod(tile.size)) for tile in self.all_tiles]
        chosen = filter(self.is_complete, most_instructive(self, sizes, self.max_bytes))
        self.work_on(list(chosen))
        self._loaded_tiles = {tile: LoadTile()(sample_of(tile)) for tile in self.data_list}
        return self.data_list

    def get_data_info(self, idx: int) -> dict:
        return super().get_data_info(idx) | self._loaded_tiles[self.data_list[idx]]

    def is_complete(self, tile: Tile) -> bool:
        return self._searched[tile.photo.index]

    def _examples(self) -> Boxes:
        return self.store.given.boxes[~self.store.given.boxes.crowd]

    def _doubtful(self) -> Boxes:
        if not self.candidates:
            return Boxes.of()
        listed = load_labels(Path(self.data_root or '', self.candidates))
        return doubtful_places(self.labels, listed)
