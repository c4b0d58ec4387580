"""Running the detector over tiles."""

from collections import ChainMap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from mmengine.dist import all_gather_object
from mmengine.model import BaseModel
from mmengine.runner import Runner

from ..annotations import Boxes, Origin
from ..annotations.geometry import to_xywh
from ..datasets import CompletionDataset
from ..features.tiling import Tile
from .access import bare_model, loading_workers, training_set
from .progress import progress

# What a model may say of a box besides its score and class, and the precision that it is kept in.
_TABLES = dict(
    objectness=torch.double, opinions=torch.float, features=torch.half, class_probs=torch.half
)


@torch.no_grad()
def run_detector(model: BaseModel, dataset: CompletionDataset, num_workers: int = 0) -> Boxes:
    """Every detection on the dataset's tiles. Processes share the work, and all get the result."""
    sampler = dict(type='DefaultSampler', shuffle=False, round_up=False, seed=0)
    loader = Runner.build_dataloader(
        dict(dataset=dataset, sampler=sampler, num_workers=loading_workers(model, num_workers))
    )
    batches = progress(loader, 'Detecting', unit='tile', leave=False)
    model.eval()
    mine = {}
    for index, batch in zip(loader.sampler, batches, strict=True):
        (sample,), item = model.test_step(batch), dataset.data_list[index]
        mine[index] = in_image(sample.pred_instances, item['image_index'], item['tile'])
    # In the dataset's order, so that the number of processes decides no tie.
    by_tile = ChainMap(*all_gather_object(mine))
    return Boxes.concatenate([by_tile[index] for index in range(len(dataset))])


def in_image(instances: Mapping[str, Any], image: int, tile: Tile | None) -> Boxes:
    """The predictions that a tile answers for, in its image's pixels."""
    corners, scores, labels = (
        instances[key].double().cpu().numpy() for key in ('bboxes', 'scores', 'labels')
    )
    tile = tile or Tile.whole(0, 0)
    corners = corners + tile.origin
    xywh = to_xywh(corners.round(2)).round(2)
    boxes = Boxes.of(xywh, image=image, label=labels, score=scores, origin=Origin.COMPLETED)
    tables = {
        name: instances[name].to('cpu', dtype).numpy()
        for name, dtype in _TABLES.items()
        if name in instances
    }
    return boxes.replace(**tables)[tile.answers_for(corners) & np.all(xywh[:, 2:] > 0, axis=1)]


def detect_in(runner: Runner, items: Iterable[dict]) -> Boxes:
    """On these of the training set's tiles, un-augmented."""
    dataset = training_set(runner).for_prediction(items)
    return run_detector(bare_model(runner), dataset, runner.train_dataloader.num_workers)


def latest_detections(runner: Runner) -> Boxes | None:
    """What :func:`detect` last gave, unless a step has been taken since."""
    step, found = runner.message_hub.get_info('detections', (None, None))
    return found if step == runner.iter else None


def detect(runner: Runner) -> Boxes:
    """On the tiles that training draws on. The hooks of one epoch share the result."""
    if (found := latest_detections(runner)) is None:
        found = detect_in(runner, training_set(runner).working_items)
        runner.message_hub.update_info('detections', (runner.iter, found), resumed=False)
    return found
