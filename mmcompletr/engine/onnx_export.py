"""The default detector as one ONNX graph, from an image's bytes to the boxes of ``predict``.

Sizes and lengths that depend on the data are beyond torch's exporter, so only the network is
exported. Tiling and NMS are written around it in ONNX Script, whose pairs are (height, width).
"""

# mypy: ignore-errors
import copy
import json
import logging
import math
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
import torch
from mmengine.model import BaseModel
from onnxscript import DOUBLE, FLOAT, INT64, UINT8, script
from onnxscript import opset18 as op
from onnxscript.values import Opset
from torch import Tensor, nn

from ..features.tiling import Tiling
from ..formats.files import write_atomically
from ..labeling.merging import SAME_OBJECT_IOU
from .weights import Weights

ONNX_FORMAT = 1
_ours = Opset('mmcompletr', 1)


@script(_ours)
def _nms(found: FLOAT, most: INT64, overlap: FLOAT) -> FLOAT:
    """Rows of ``found`` are corners, score and label."""
    boxes, scores = op.Unsqueeze(found[:, :4], [0]), op.Unsqueeze(found[:, 4], [0, 1])
    return op.Gather(found, op.NonMaxSuppression(boxes, scores, most, overlap)[:, 2])


@script(_ours)
def _start(place: DOUBLE, step: DOUBLE) -> DOUBLE:
    return op.Round(place * step)


@script(_ours)
def _xyxy(pair: DOUBLE) -> FLOAT:
    return op.Cast(op.Gather(pair, [1, 0, 1, 0]), to=FLOAT.dtype)


@script(_ours)
def _at_scale(
    image: UINT8, zoom: DOUBLE, tiling: DOUBLE, least: FLOAT, most: INT64, overlap: FLOAT
) -> tuple[FLOAT, INT64]:
    """What the tiles of one scale answer for, and their number. It follows ``Tiling.split``."""
    cell, longest, margins = tiling[0], tiling[1], 2 * tiling[2]
    extent = op.Cast(op.Shape(image, start=2), to=DOUBLE.dtype)
    cells = op.Max(op.Round(extent * zoom / cell), 2)
    count = op.Max(op.Ceil((cells - margins) / (longest - margins)), 1)
    size = op.Ceil((cells + margins * (count - 1)) / count)
    step = (cells - size) / op.Max(count - 1, 1)
    # As Pillow resizes.
    working = op.Resize(
        image,
        None,
        None,
        op.Cast(cells * cell, to=INT64.dtype),
        mode='cubic',
        cubic_coeff_a=-0.5,
        antialias=1,
        exclude_outside=1,
        axes=[2, 3],
    )
    counts = op.Cast(count, to=INT64.dtype)
    tiles, found = counts[0] * counts[1], op.ConstantOfShape([0, 6])
    for tile in range(tiles):
        strides = op.Concat(counts[1:], [1], axis=0)
        place = op.Cast(op.Mod(tile / strides, counts), to=DOUBLE.dtype)
        start = _start(place, step)
        seam_before = op.Floor((_start(place - 1, step) + size + start) / 2)
        seam_after = op.Floor((start + size + _start(place + 1, step)) / 2)
        core_start = _xyxy(op.Where(place > 0, seam_before, -1) * cell)
        core_end = _xyxy(op.Where(place + 1 < count, seam_after, cells + 1) * cell)

        first = op.Cast(start * cell, to=INT64.dtype)
        last = op.Cast((start + size) * cell, to=INT64.dtype)
        points = _ours.Network(op.Cast(op.Slice(working, first, last, [2, 3]), to=FLOAT.dtype))
        sure = op.Compress(points, points[:, 4] > least, axis=0)
        clipped = op.Min(op.Relu(sure[:, :4]), _xyxy(size * cell)) + _xyxy(start * cell)
        kept = _nms(op.Concat(clipped, sure[:, 4:], axis=1), most, overlap)

        # As ``Tile.answers_for``.
        quarter = (kept[:, 2:4] - kept[:, :2]) / 4
        reaches = op.And(
            kept[:, 2:4] - quarter >= core_start[:2], kept[:, :2] + quarter < core_end[:2]
        )
        fits = op.And(reaches, quarter > 0)
        own = op.Compress(kept, op.And(fits[:, 0], fits[:, 1]), axis=0)
        corners = own[:, :4] * _xyxy(extent / (cells * cell))
        found = op.Concat(found, op.Concat(corners, own[:, 4:], axis=1), axis=0)
    return found, tiles


@script(default_opset=op)
def _detector(
    image: UINT8['height', 'width', 3],  # noqa: F821
    zooms: DOUBLE[None, 2],
    sides: FLOAT[None, 2],
    tiling: DOUBLE[3],
    least: FLOAT,
    most: INT64[1],
    overlap: FLOAT[1],
    same_object: FLOAT[1],
    thresholds: FLOAT[None],
) -> tuple[FLOAT['objects', 4], FLOAT['objects'], INT64['objects']]:  # noqa: F821
    batch = op.Unsqueeze(op.Transpose(image, perm=[2, 0, 1]), [0])
    found, coarser = op.ConstantOfShape([0, 6]), op.Constant(value_int=1) > 0
    for scale in range(op.Shape(zooms)[0]):
        seen, tiles = _at_scale(batch, op.Gather(zooms, scale), tiling, least, most, overlap)
        coarser = tiles > 1
        side = op.Sqrt((seen[:, 2] - seen[:, 0]) * (seen[:, 3] - seen[:, 1]))
        limits = op.Gather(sides, scale)
        suits = op.And(side >= limits[0], op.Or(side < limits[1], op.Not(coarser)))
        found = op.Concat(found, op.Compress(seen, suits, axis=0), axis=0)
        whole = op.Not(coarser)
        if whole:
            break
    distinct = _nms(found, op.Shape(found, end=1), same_object)
    needed = op.Gather(thresholds, op.Cast(distinct[:, 5], to=INT64.dtype))
    accepted = op.Compress(distinct, distinct[:, 4] >= needed, axis=0)
    boxes, scores, labels = accepted[:, :4], accepted[:, 4], op.Cast(accepted[:, 5], to=INT64.dtype)
    return boxes, scores, labels


class _EveryPoint(nn.Module):
    """From RGB values to a row of corners, score and label for each point of the head."""

    def __init__(self, detector: BaseModel) -> None:
        super().__init__()
        self.detector = copy.deepcopy(detector).cpu().to(memory_format=torch.contiguous_format)

    def forward(self, pixels: Tensor) -> Tensor:
        colours, head = self.detector.data_preprocessor, self.detector.bbox_head
        features = self.detector.extract_feat((pixels - colours.mean) / colours.std)
        _, logits, corners = head.decode(*head(features))
        scores, labels = logits[0].sigmoid().max(dim=1, keepdim=True)
        return torch.cat([corners[0], scores, labels.float()], dim=1)


def export_onnx(detector: BaseModel, weights: Weights, tiling: Tiling, path: Path) -> None:
    """The ``detector`` has a ``WeightedPointHead``, and NMS that is blind to classes."""
    scale, coarse_scales, stretch = weights.scales
    scales, test_cfg = [scale or 1, *coarse_scales], detector.test_cfg
    # A strip that is more than one tile long at every scale shows the sizes that each answers for.
    strip = tiling.split(
        math.ceil(2 * tiling.longest * tiling.cell / scales[-1]), 1, scales[0], coarse_scales
    )
    settings = dict(
        zooms=np.outer(scales, [math.sqrt(stretch), 1 / math.sqrt(stretch)]),
        sides=np.float32(sorted({tile.sides for tile in strip})),
        tiling=np.float64([tiling.cell, tiling.longest, tiling.margin]),
        least=np.float32(test_cfg.score_thr),
        most=np.int64([test_cfg.max_per_img]),
        overlap=np.float32([test_cfg.nms.iou_threshold]),
        same_object=np.float32([SAME_OBJECT_IOU]),
        thresholds=np.float32(weights.thresholds.values),
    )
    model = _detector.to_model_proto(ir_version=8)
    del model.graph.input[1:]
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in settings.items()
    )
    model.functions.append(_network(detector, tiling.cell))
    model = onnx.inliner.inline_local_functions(model)
    names = json.dumps([category.name for category in weights.categories])
    onnx.helper.set_model_props(model, dict(classes=names, mmcompletr_format=str(ONNX_FORMAT)))
    onnx.checker.check_model(model)
    write_atomically(path, model.SerializeToString())


def _network(detector: BaseModel, cell: int) -> onnx.FunctionProto:
    any_size = dict.fromkeys((2, 3), torch.export.Dim.AUTO)
    # The exporter reports on its own deprecations, and on operators that are not used here.
    logging.getLogger('torch.onnx').setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter('ignore')
        exported = torch.onnx.export(
            _EveryPoint(detector).eval(),
            (torch.zeros(1, 3, 6 * cell, 10 * cell),),
            input_names=['pixels'],
            output_names=['points'],
            dynamic_shapes=(any_size,),
            opset_version=op.version,
            dynamo=True,
            verbose=False,
        ).model_proto
    for node in exported.graph.node:
        node.ClearField('metadata_props')  # stack traces, with this machine's paths
    weights = [
        onnx.helper.make_node('Constant', [], [tensor.name], value=tensor)
        for tensor in exported.graph.initializer
    ]
    nodes = [*weights, *exported.graph.node]
    return onnx.helper.make_function(
        _ours.domain, 'Network', ['pixels'], ['points'], nodes, exported.opset_import
    )
