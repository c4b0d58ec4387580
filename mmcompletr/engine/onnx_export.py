"""The default detector as one ONNX graph, from an image's bytes to its accepted boxes."""

import copy
import json
import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from mmengine.model import BaseModel
from torch import Tensor, nn

from ..features.tiling import Tiling
from ..formats.files import write_atomically
from .weights import Weights

ONNX_FORMAT = 1
_OPSET = 18
# Sizes and lengths that depend on the data are beyond torch's exporter, so these steps are written
# in ONNX itself. The network goes between the two halves.
_SCALING = """
scaling (uint8[height, width, 3] image) => (float[1, 3, h, w] pixels) {
    size = Shape <end = 2> (image)
    extent = Cast <to = 1> (size)
    exact_cells = Mul (extent, cells_per_pixel)
    rounded_cells = Round (exact_cells)
    cells = Max (rounded_cells, least_cells)
    working_extent = Mul (cells, cell)
    working_size = Cast <to = 7> (working_extent)
    planes = Transpose <perm = [2, 0, 1]> (image)
    batch = Unsqueeze (planes, first)
    resized = Resize <
        mode = "cubic", cubic_coeff_a = -0.5, antialias = 1, exclude_outside = 1, axes = [2, 3]
    > (batch, , , working_size)
    pixels = Cast <to = 1> (resized)
}
"""
_CHOOSING = """
choosing (float[n, 4] corners, float[n] best, int64[n] classes)
    => (float[objects, 4] boxes, float[objects] scores, int64[objects] labels) {
    ratios = Div (extent, working_extent)
    factors = Gather (ratios, xyxy)
    limits = Gather (extent, xyxy)
    unclipped = Mul (corners, factors)
    positive = Relu (unclipped)
    all_boxes = Min (positive, limits)
    nms_boxes = Unsqueeze (all_boxes, first)
    nms_scores = Unsqueeze (best, first_two)
    selected = NonMaxSuppression (nms_boxes, nms_scores, most_boxes, same_object, least_score)
    distinct = Gather <axis = 1> (selected, box_column)
    needed = Gather (thresholds, classes)
    sure = GreaterOrEqual (best, needed)
    accepted = Gather (sure, distinct)
    rows = Compress <axis = 0> (distinct, accepted)
    boxes = Gather (all_boxes, rows)
    scores = Gather (best, rows)
    labels = Gather (classes, rows)
}
"""


class _EveryPoint(nn.Module):
    """From RGB values to the box, score and class of each point of the head."""

    def __init__(self, detector: BaseModel) -> None:
        super().__init__()
        self.detector = copy.deepcopy(detector).cpu().to(memory_format=torch.contiguous_format)

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        colours, head = self.detector.data_preprocessor, self.detector.bbox_head
        features = self.detector.extract_feat((pixels - colours.mean) / colours.std)
        _, logits, corners = head.decode(*head(features))
        return corners[0], *logits[0].sigmoid().max(dim=1)


def export_onnx(detector: BaseModel, weights: Weights, tiling: Tiling, path: Path) -> None:
    """The ``detector`` has a ``WeightedPointHead``. An image is scaled as one tile would be."""
    model = _network(detector, tiling.cell)
    scaling, choosing = map(onnx.parser.parse_graph, (_SCALING, _CHOOSING))
    constants = dict(
        cells_per_pixel=np.float32((weights.scale or 1) / tiling.cell),
        least_cells=np.float32(2),
        cell=np.float32(tiling.cell),
        first=np.array([0], np.int64),
        first_two=np.array([0, 1], np.int64),
        xyxy=np.array([1, 0, 1, 0], np.int64),
        most_boxes=np.array([np.iinfo(np.int32).max], np.int64),
        same_object=np.array([detector.test_cfg.nms.iou_threshold], np.float32),
        least_score=np.array([detector.test_cfg.score_thr], np.float32),
        box_column=np.int64(2),
        thresholds=np.array(weights.thresholds.values, np.float32),
    )
    graph = onnx.helper.make_graph(
        [*scaling.node, *model.graph.node, *choosing.node],
        'detector',
        scaling.input,
        choosing.output,
        [
            *model.graph.initializer,
            *(onnx.numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items()),
        ],
    )
    for node in graph.node:
        node.ClearField('metadata_props')  # stack traces, with this machine's paths
    model.graph.CopyFrom(graph)
    names = json.dumps([category.name for category in weights.categories])
    onnx.helper.set_model_props(model, dict(classes=names, mmcompletr_format=str(ONNX_FORMAT)))
    onnx.checker.check_model(model)
    write_atomically(path, model.SerializeToString())


def _network(detector: BaseModel, cell: int) -> onnx.ModelProto:
    any_size = dict.fromkeys((2, 3), torch.export.Dim.AUTO)
    # The exporter reports on its own deprecations, and on operators that are not used here.
    logging.getLogger('torch.onnx').setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')
        program = torch.onnx.export(
            _EveryPoint(detector).eval(),
            (torch.zeros(1, 3, 6 * cell, 10 * cell),),
            input_names=['pixels'],
            output_names=['corners', 'best', 'classes'],
            dynamic_shapes=(any_size,),
            opset_version=_OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program
    return program.model_proto
