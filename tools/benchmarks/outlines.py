"""Outline a finished run's boxes, and score the masks of the rightly found objects.

TRUTH has an outline for every object. RUN is a folder of `complete`, and is not changed.
The time includes SAM's encoder only if the feature cache does not hold these photos yet.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import shapely
from quality import print_heading, print_row

from mmcompletr.annotations import Boxes, Origin
from mmcompletr.annotations.geometry import iou
from mmcompletr.annotations.outlines import Outline
from mmcompletr.features.outline_style import Style
from mmcompletr.features.tracer import Tracer
from mmcompletr.formats.loading import load_labels
from mmcompletr.labeling.audit import RIGHT_IOU, pairs
from mmcompletr.labeling.findings import Findings
from mmcompletr.runs.folder import RunFolder


def ellipse(xywh: np.ndarray) -> Outline:
    disc = shapely.Point(1, 1).buffer(1)
    return Outline(shapely.transform(disc, lambda points: xywh[:2] + points * xywh[2:] / 2))


def outlines_of(boxes: Boxes) -> list[Outline]:
    """An object without one counts as its box."""
    rows = zip(boxes.extra, boxes.xyxy, strict=True)
    return [Outline.of(extra) or Outline(shapely.box(*corners)) for extra, corners in rows]


def scores(made: list[Outline], boxes: Boxes, truth: Boxes) -> list[str]:
    true = outlines_of(truth)
    masks = [a.iou(b) for a, b in zip(made, true, strict=True)]
    areas = np.array([a.area / b.area - 1 for a, b in zip(made, true, strict=True)])
    overlaps = iou(boxes.xyxy, truth.xyxy)
    figures = np.mean(masks), overlaps.mean(), np.mean(overlaps >= 0.75)
    return [*(f'{figure:.3f}' for figure in figures), f'{np.median(areas):+.1%}']


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('truth', type=Path, metavar='TRUTH')
    parser.add_argument('run', type=Path, metavar='RUN')
    parser.add_argument('--images', type=Path, required=True)
    parser.add_argument('--given', type=int, default=10, help='outlines, for the last row')
    parser.add_argument('--photos', type=int, default=12, help='use only the first so many')
    args = parser.parse_args()

    labels, truth = (
        whole.select_images(np.arange(len(whole.images)) < args.photos)
        for file in (args.run / 'completed.json', args.truth)
        for whole in [load_labels(file, args.images)]
    )
    assert labels.class_names == truth.class_names
    assert [i.path for i in labels.images] == [i.path for i in truth.images]
    added = labels.boxes[labels.boxes.origin == Origin.COMPLETED]
    rows, objects, _ = pairs(added, truth.boxes, RIGHT_IOU)
    findings = Findings.load(RunFolder(args.run).findings)
    detections = findings.detections if findings else Boxes.of()  # without, no box is tightened

    tracer = Tracer(labels)
    first, photos = labels.boxes.image == 0, len(labels.images) - 1
    tracer.outlined(labels.boxes[first], Style())  # this loads the model
    started = time.process_time()
    tracer.outlined(labels.boxes[~first], Style())
    print(
        f'{len(rows)} rightly found objects. {(time.process_time() - started) / photos:.1f} '
        f'processor seconds a photo of {(~first).sum() / photos:.0f} objects.\n'
    )

    print_heading('', 'Mask IoU', 'Box IoU', 'Boxes at 0.75', 'Median error of area', 'Pull')
    right, wanted = added[rows], truth.boxes[objects]
    print_row('Ellipse', *scores([*map(ellipse, right.xywh)], right, wanted), '')
    drawn, known, _ = pairs(labels.boxes, truth.boxes, 0.99)
    for given in (0, args.given):
        extra = labels.boxes.extra.copy()
        chosen = np.random.default_rng(0).permutation(len(drawn))[:given]
        extra[drawn[chosen]] = truth.boxes.extra[known[chosen]]
        tracer.labels = labels.replace(boxes=labels.boxes.replace(extra=extra))
        style = tracer.learn(detections)
        made = tracer.outlined(right, style, tighten=True)
        figures = scores(outlines_of(made), made, wanted)
        print_row(f'SAM, {given} outlines given', *figures, style.pull)


if __name__ == '__main__':
    main()
