"""A simulated review: the truth decides the boxes nearest their threshold, for a second run."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from quality import Quality
from runs import complete
from scipy.special import logit

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes, Origin
from mmcompletr.annotations.geometry import iou
from mmcompletr.completion.merging import same_object
from mmcompletr.completion.review.decisions import ACCEPTED, REJECTED, ImageDecisions, NamedBox
from mmcompletr.completion.review.review_file import to_json
from mmcompletr.engine.weights import Weights
from mmcompletr.formats.files import json_bytes


def most_doubtful(run: Path, count: int) -> Boxes:
    boxes = formats.read(run / 'candidates.json').boxes
    found = boxes[boxes.origin == Origin.COMPLETED]
    thresholds = np.take(Weights.load(run / 'model.safetensors').thresholds.values, found.label)
    return found[np.argsort(abs(logit(found.score) - logit(thresholds)))[:count]]


def decide(boxes: Boxes, truth: Annotations) -> dict[str, ImageDecisions]:
    rows, true = same_object(boxes, truth.boxes)
    fits = iou(boxes.xyxy[rows], truth.boxes.xyxy[true]) >= 0.5
    right = set(rows[fits & (boxes.label[rows] == truth.boxes.label[true])])
    verdicts: dict[str, dict[NamedBox, str]] = defaultdict(dict)
    for row, box in enumerate(NamedBox.all_of(boxes, truth.class_names)):
        verdicts[truth.images[boxes.image[row]].file_name][box] = (
            ACCEPTED if row in right else REJECTED
        )
    return {name: ImageDecisions(said) for name, said in verdicts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        'labels', type=Path, help='partial labels, beside images/ and train_full.json'
    )
    parser.add_argument('out', type=Path, help='an empty folder, or a run on these labels')
    parser.add_argument('--boxes', type=int, default=200, help='to decide (default: 200)')
    args = parser.parse_args()

    images, truth = args.labels.with_name('images'), args.labels.with_name('train_full.json')
    complete(args.labels, images, args.out)
    print(f'before  {Quality.of(args.out, truth)}', flush=True)
    decisions = decide(most_doubtful(args.out, args.boxes), formats.read(truth))
    (review := args.out / 'review.json').write_bytes(json_bytes(to_json(decisions)))
    complete(args.labels, images, args.out, '--review', review)
    print(f'after   {Quality.of(args.out, truth)}')


if __name__ == '__main__':
    main()
