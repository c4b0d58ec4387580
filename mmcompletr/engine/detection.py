"""Running the detector over a dataset's own images."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from mmengine.dist import all_gather_object
from mmengine.runner import Runner

from ..annotations import Boxes, Origin
from ..annotations.geometry import to_xywh
from ..completion.calibration import Calibration, calibrate
from ..completion.merging import distinct
from ..completion.tiling import Tile, centred_in
from .access import bare_model, progress, training_set


@torch.no_grad()
def detect(runner: Runner) -> Boxes:
    """Every detection on the un-augmented training images, on every process.

    Hooks share the result for as long as no step is taken.
    """
    step, found = runner.message_hub.get_info('detections', (None, None))
    if step == runner.iter:
        return found

    dataset = training_set(runner).for_prediction()
    loader = runner.build_dataloader(
        dict(
            dataset=dataset,
            sampler=dict(type='DefaultSampler', shuffle=False, round_up=False),
            num_workers=runner.train_dataloader.num_workers,
        ),
        seed=runner.seed,
    )
    model = bare_model(runner).eval()
    parts = []
    for index, batch in zip(
        loader.sampler, progress(loader, 'Detecting', leave=False), strict=True
    ):
        (sample,), item = model.test_step(batch), dataset.data_list[index]
        parts.append(in_image(sample.pred_instances, item['image_index'], item['tile']))
    found = Boxes.concatenate(all_gather_object(Boxes.concatenate(parts)))
    runner.message_hub.update_info('detections', (runner.iter, found), resumed=False)
    return found


def in_image(instances: Mapping[str, Any], image: int, tile: Tile | None) -> Boxes:
    """The predictions that a tile answers for, in its image's pixels."""
    corners, scores, labels = (
        instances[key].double().cpu().numpy() for key in ('bboxes', 'scores', 'labels')
    )
    tile = tile or Tile.whole(0, 0)
    corners = corners + tile.origin
    xywh = to_xywh(corners.round(2)).round(2)
    boxes = Boxes.of(xywh, image=image, label=labels, score=scores, origin=Origin.COMPLETED)
    return boxes[centred_in(corners, tile.core) & np.all(xywh[:, 2:] > 0, axis=1)]


def distinct_detections(runner: Runner) -> Boxes:
    """One box for each object, on the images that are not declared complete."""
    found = detect(runner)
    complete = np.array([image.complete for image in training_set(runner).labels.images])
    return distinct(found[~complete[found.image]])


def calibrated(runner: Runner) -> Calibration:
    store = training_set(runner).store
    return calibrate(distinct_detections(runner), store.shown.boxes, store.held_out)
