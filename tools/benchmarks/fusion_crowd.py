"""Fusion on a real crowd: F1 by the number of viewers, and the kinds of error that are left."""

import argparse
from pathlib import Path

import numpy as np

from mmcompletr.annotations import Annotations, Boxes
from mmcompletr.annotations.geometry import iou
from mmcompletr.annotations.joining import match_images
from mmcompletr.evaluation import score
from mmcompletr.evaluation.matching import match_boxes
from mmcompletr.formats.loading import load_labels
from mmcompletr.fusion import build_aggregator
from mmcompletr.fusion.votes import Votes

METHODS = ('bdc', 'bdc-paper', 'mv', 'wbf')
VIEWERS = (2, 3, 5)
SEEDS = (0, 1, 2)
HIT, NEAR = 0.5, 0.3


def with_viewers(labels: Annotations, count: int, seed: int) -> Annotations:
    """The answers of that many of each image's viewers, chosen at random."""
    rng = np.random.default_rng(seed)
    views = frozenset(
        (image, int(viewer))
        for image, saw in enumerate(Votes.of(labels).saw.toarray())
        for viewer in rng.permutation(np.flatnonzero(saw))[:count]
    )
    boxes = labels.boxes
    kept = [view in views for view in zip(boxes.image, boxes.annotator, strict=True)]
    return labels.replace(boxes=boxes[np.array(kept)], views=views)


def best_overlap(boxes: Boxes, others: Boxes) -> np.ndarray:
    pairs = zip(boxes.xyxy, boxes.image, strict=True)
    return np.array([iou(box, others[others.image == i].xyxy).max(initial=0) for box, i in pairs])


def unmatched(boxes: Boxes, others: Boxes) -> Boxes:
    boxes = boxes[np.argsort(-boxes.score, kind='stable')]
    return boxes[~match_boxes(boxes, others, np.array([HIT]))[0][0]]


def print_errors(labels: Annotations, truth: Annotations) -> None:
    """For labels of one class."""
    position = match_images(truth.images, labels.images)
    gold = truth.boxes.replace(image=np.array([position[i] for i in truth.boxes.image]))
    fused = build_aggregator().fuse(labels).fused.boxes
    false, missed = unmatched(fused, gold), unmatched(gold, fused)
    near = np.count_nonzero(best_overlap(false, gold) >= NEAR)
    drawn = np.count_nonzero(best_overlap(missed, labels.boxes) >= HIT)
    print(f'{len(false)} false boxes, of which {near} overlap a gold box by {NEAR} or more')
    print(f'{len(missed)} missed gold boxes, of which {drawn} fit a box that someone drew')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('answers', type=Path, help="the crowd's labels")
    parser.add_argument('gold', type=Path, help='the true labels')
    args = parser.parse_args()
    labels, truth = load_labels(args.answers), load_labels(args.gold)

    crowds = {f'{n} viewers': [with_viewers(labels, n, seed) for seed in SEEDS] for n in VIEWERS}
    crowds['All'] = [labels]
    print('| |', ' | '.join(crowds), '|\n' + '|---' * (len(crowds) + 1) + '|')
    for method in METHODS:
        fuse = build_aggregator(method).fuse
        cells = (
            ', '.join(f'{score(fuse(crowd).fused, truth).f1:.3f}' for crowd in samples)
            for samples in crowds.values()
        )
        print(f'| `{method}` |', ' | '.join(cells), '|')
    print_errors(labels, truth)


if __name__ == '__main__':
    main()
