"""How well BDC recovers what was planted in simulated crowds, as Markdown tables."""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from mmcompletr.annotations import Annotations
from mmcompletr.annotations.geometry import iou
from mmcompletr.formats.loading import load_labels
from mmcompletr.fusion import build_aggregator, rate_annotators
from mmcompletr.fusion.simulation import SETTINGS, SKILLS, SimulatedCrowd, Team, simulate_crowd

CROWDS = {**SETTINGS, '5 of each skill': [Team(skill, 5) for skill in SKILLS]}
SEEDS = (0, 1, 2)


def true_quality(crowd: SimulatedCrowd, clean: Annotations) -> np.ndarray:
    """Each annotator's F1 against the clean labels, a hit counting as much as its IoU."""
    boxes, sources = crowd.labels.boxes, clean.boxes[crowd.source]
    right = (crowd.source >= 0) & (boxes.label == sources.label)
    people = len(crowd.habits)
    hits = np.bincount(boxes.annotator, right * iou(boxes.xyxy, sources.xyxy), people)
    image, viewer = np.array(list(crowd.labels.views)).T
    shown = np.bincount(viewer, np.bincount(clean.boxes.image)[image], people)
    return 2 * hits / (shown + np.bincount(boxes.annotator, minlength=people)).clip(1)


def recovery(crowd: SimulatedCrowd, clean: Annotations) -> dict[str, float]:
    consensus = build_aggregator().fuse(crowd.labels)
    ratings, posteriors = rate_annotators(consensus), consensus.posteriors
    assert posteriors is not None
    rated = ratings['compared_boxes'] > 0

    def planted(name: str) -> np.ndarray:
        return np.array([getattr(habits, name) for habits in crowd.habits])

    def error(found: np.ndarray, true: np.ndarray) -> float:
        return np.abs(found - true)[rated].mean()

    confusion = posteriors.confusion / posteriors.confusion.sum(axis=2, keepdims=True)
    false_share = planted('false_boxes') / (planted('false_boxes') + 1 - planted('miss_rate'))
    quality = true_quality(crowd, clean)
    return {
        'Ranking, Spearman': spearmanr(ratings['agreement'][rated], quality[rated]).statistic,
        'Bias, planted size': error(np.zeros(4), planted('bias')),
        'Bias, error': error(posteriors.bias, planted('bias')),
        'Spread, error': error(ratings['spread'], planted('spread')[:, 0]),
        'Confusions, planted size': error(np.eye(confusion.shape[1]), planted('confusion')),
        'Confusions, error': error(confusion, planted('confusion')),
        'Miss rate, error': error(ratings['miss_rate'], planted('miss_rate')),
        'False-box rate, error': error(ratings['false_box_rate'], false_share),
    }


def share_kept(crowd: SimulatedCrowd) -> float:
    """Of the real objects that someone drew, how many have an accepted box of their own."""
    consensus = build_aggregator().fuse(crowd.labels)
    real = crowd.source >= 0
    kept = real & consensus.accepted[consensus.members]
    # Two objects that went into one box count as one, and so does one that became two.
    object_of_box = dict(zip(consensus.members[kept], crowd.source[kept], strict=True))
    return len(set(object_of_box.values())) / len(set(crowd.source[real]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('labels', type=Path, help='clean labels of several classes')
    parser.add_argument('dense', type=Path, help='clean labels to draw only a tenth of')
    args = parser.parse_args()

    clean = load_labels(args.labels)
    columns = [
        [recovery(simulate_crowd(clean, teams, seed=seed), clean) for seed in SEEDS]
        for teams in CROWDS.values()
    ]
    print('| |', ' | '.join(CROWDS), '|\n' + '|---' * (len(CROWDS) + 1) + '|')
    for measure in columns[0][0]:
        cells = (' '.join(f'{run[measure]:.3f}' for run in runs) for runs in columns)
        print(f'| {measure} |', ' | '.join(cells), '|')

    dense = load_labels(args.dense)
    print('\nDrawn objects kept, of three annotators who are each asked for 10%:')
    for skill in ('expert', 'average', 'weak'):
        crowds = (simulate_crowd(dense, [Team(skill, 3)], 0.1, seed) for seed in SEEDS)
        print(skill, *(f'{share_kept(crowd):.1%}' for crowd in crowds))


if __name__ == '__main__':
    main()
