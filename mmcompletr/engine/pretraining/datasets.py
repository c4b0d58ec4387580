"""What the edge fitter and the decoder learn from."""

from __future__ import annotations

import copy
import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.registry import DATASETS
from mmengine.config import Config
from mmengine.logging import print_log
from mmengine.runner import Runner
from torch import Tensor

from ...annotations import Boxes
from ...datasets import CompletionDataset
from ...features.tiling import Tile, centred_in
from ...formats.files import filling
from ...formats.loading import load_labels
from ...labeling.targets import Targets
from ...models.few_shot.decoder import Queries, Truth
from ...models.few_shot.edges import exercises
from ...models.few_shot.scene import Scene
from ..access import bare_model, training_set
from ..hooks.linear_heads import examples_of
from ..runner import build_runner
from .habits import draw


class _FromRuns(torch.utils.data.Dataset):
    """Items that are made once for each set, and kept on disk. All sets are drawn equally often.

    Args:
        sets: Folders in ``data_root`` with ``images/``, the full labels ``train_full.json`` and
            ``drawn_easy_seed0.json`` or ``drawn_random_seed0.json``. A run on those chooses the
            scale, and tunes the edge fitter.
        run: The config of that run, without data.
        cache_dir: Where the items are kept. Empty it when the code or the data change.
        length: That of an epoch.
    """

    def __init__(
        self,
        data_root: str,
        sets: Sequence[str],
        run: dict,
        cache_dir: str,
        length: int,
        **settings: Any,
    ) -> None:
        self.length, self.items = length, []
        key = hashlib.sha256(repr((type(self).__name__, run, settings)).encode()).hexdigest()[:8]
        for name in sets:
            if not (path := Path(cache_dir, f'{name}-{key}.pth')).exists():
                print_log(f'Preparing {name}', 'current')
                with _run_on(Path(data_root, name), run) as (runner, truth), filling(path) as file:
                    torch.save([*self.make(runner, truth, **settings)], file)
            self.items.append(torch.load(path, weights_only=True))

    def make(self, runner: Runner, truth: Boxes, **settings: Any) -> Iterator[Any]:
        raise NotImplementedError

    def __len__(self) -> int:
        return self.length

    def pick(self, index: int) -> Any:
        items = self.items[index % len(self.items)]
        return items[np.random.randint(len(items))]


@DATASETS.register_module()
class EdgeExercises(_FromRuns):
    """Displaced objects, ``per_set`` from each set."""

    def make(self, runner: Runner, truth: Boxes, per_set: int = 0, **_: Any) -> Iterator[Any]:
        dataset, basis = training_set(runner), bare_model(runner).query_generator.basis
        for tile in dataset.working_tiles:
            if len(objects := _truth_in(tile, truth, np.zeros(len(truth), bool)).corners):
                scene = Scene.of(tile, dataset.entries[tile], basis.cpu())
                strips, *rest = exercises(scene, objects, per_set // len(dataset.working_tiles))
                yield from zip(strips.half(), *rest, strict=True)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        strips, edges, overlap = self.pick(index)
        if np.random.random() < 1 / 3:  # objects are as often darker than their background
            strips = strips * torch.tensor([1, 1, -1, 1, 1, 1, 1])[:, None, None]
        return dict(strips=strips, edges=edges, overlaps=overlap)


@DATASETS.register_module()
class Episodes(_FromRuns):
    """The queries on tiles, after the first stage was fitted to what a simulated person drew.

    Each of the ``episodes`` has a ``habit`` and a ``count`` of boxes, and gives so many ``tiles``.
    It may keep only a share of the ``classes``, leave the ``proposer`` out, or use an edge fitter
    that is not ``tuned``, as the studio does before training.
    """

    def make(
        self, runner: Runner, truth: Boxes, episodes: Sequence[dict] = (), tiles: int = 0, **_: Any
    ) -> Iterator[Any]:
        dataset, tuned = training_set(runner), bare_model(runner).query_generator.cpu()
        untuned = copy.deepcopy(tuned)
        untuned.edge_fitter._is_init = False
        untuned.edge_fitter.init_weights()
        truth = truth[np.isin(truth.image, [tile.photo.index for tile in dataset.working_tiles])]
        rng = np.random.default_rng(runner.seed)
        for episode in episodes:
            stage = tuned if episode.get('tuned', True) else untuned
            objects = _some_classes(truth, episode.get('classes', 1), rng)
            count = min(episode['count'], len(objects) // 2 + 1)
            rows, drawn = draw(objects, episode['habit'], count, rng)
            dataset.revise(given=Targets.of(drawn, dataset.num_classes).learnable(dataset.labels))
            if not (examples := examples_of(dataset, torch.device('cpu'))):
                continue
            if not episode.get('proposer', True):
                examples = [each._replace(arrays=_unproposed(each.arrays)) for each in examples]
            stage.fit(examples)
            for index in rng.permutation(len(dataset.working_tiles))[:tiles]:
                tile = dataset.working_tiles[index]
                queries = stage(Scene.of(tile, dataset.entries[tile], stage.basis))
                queries = queries._replace(embeddings=torch.empty(0))
                yield (
                    tuple(queries),
                    tuple(_truth_in(tile, objects, np.isin(range(len(objects)), rows))),
                )

    def __getitem__(self, index: int) -> dict:
        queries, truth = self.pick(index)
        return dict(queries=Queries(*queries), truth=Truth(*truth))


@contextmanager
def _run_on(folder: Path, run: dict) -> Iterator[tuple[Runner, Boxes]]:
    """A run at the end of its training, and the full labels in its order of photos and classes."""
    drawn = next(
        path for h in ('easy', 'random') if (path := folder / f'drawn_{h}_seed0.json').exists()
    )
    with tempfile.TemporaryDirectory() as work_dir:
        cfg = Config(dict(copy.deepcopy(run), work_dir=work_dir), format_python_code=False)
        images = dict(img=str(folder / 'images'))
        cfg.train_dataloader.dataset.update(ann_file=str(drawn), data_prefix=images)
        with build_runner(cfg) as runner:
            runner.train()
            yield runner, _full_labels(folder, training_set(runner))


def _full_labels(folder: Path, dataset: CompletionDataset) -> Boxes:
    full = load_labels(folder / 'train_full.json')
    names = [image.file_name for image in dataset.labels.images]
    images = np.array([names.index(Path(image.file_name).as_posix()) for image in full.images])
    classes = np.array([dataset.labels.class_names.index(name) for name in full.class_names])
    return full.boxes.replace(image=images[full.boxes.image], label=classes[full.boxes.label]).bare


def _truth_in(tile: Tile, truth: Boxes, drawn: np.ndarray) -> Truth:
    corners = truth.xyxy
    rows = (
        (truth.image == tile.photo.index) & centred_in(corners, tile.window) & tile.suits(corners)
    )
    corners = tile.working_corners(corners[rows]).clip(0, np.tile(tile.size, 2))
    return Truth(*map(torch.from_numpy, (corners.astype('f'), truth.label[rows], drawn[rows])))


def _some_classes(truth: Boxes, share: float, rng: np.random.Generator) -> Boxes:
    """Objects of the others are then background. One class stays, by its number of objects."""
    kept = rng.random(truth.label.max() + 1) < share
    kept[rng.choice(truth.label)] = True
    return truth[kept[truth.label]]


def _unproposed(arrays: Any) -> dict:
    return {part: array for part, array in arrays.items() if part not in ('corners', 'embeddings')}
