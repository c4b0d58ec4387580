"""Label quality of each fusion method on simulated crowds, as a plot and a Markdown table."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from mmcompletr.annotations import Annotations
from mmcompletr.evaluation import score
from mmcompletr.formats.loading import load_labels
from mmcompletr.fusion import build_aggregator
from mmcompletr.fusion.simulation import Team, simulate_crowd

METHODS = {
    'bdc': 'BDC',
    'bdc-paper': 'BDC as published',
    'mv': 'Majority vote',
    'wbf': 'WBF-EARL',
    'none': 'No aggregation',
}
MEASURES = ('F1', 'AP50', 'AP')
SEEDS = (0, 1, 2)


def experts_and(skill: str) -> dict[int, list[Team]]:
    return {10 * n: [Team('expert', 10 - n), Team(skill, n)] for n in (0, 2, 4, 6, 8)}


SWEEPS = {
    'Average annotators': {n: [Team('average', n)] for n in (2, 3, 5, 10, 25, 100)},
    '% weak of 10, the rest experts': experts_and('weak'),
    '% random of 10, the rest experts': experts_and('random'),
}


def measure(method: str, labels: Annotations, truth: Annotations) -> list[float]:
    """F1 is of the accepted boxes, and AP of all candidates."""
    consensus = build_aggregator(method).fuse(labels)
    ranked = score(consensus.candidates, truth)
    accepted = ranked if consensus.accepted.all() else score(consensus.fused, truth)
    return [accepted.f1, ranked.ap50, ranked.ap]


def plot(results: dict[str, np.ndarray], path: Path) -> None:
    figure, axes = plt.subplots(
        len(MEASURES), len(SWEEPS), figsize=(10, 7), sharex='col', sharey=True, layout='constrained'
    )
    for column, (sweep, values) in zip(axes.T, results.items(), strict=True):
        steps = np.arange(len(values))
        for axis, by_method in zip(column, values.T, strict=True):
            for order, (name, runs) in enumerate(zip(METHODS.values(), by_method, strict=True)):
                axis.plot(
                    steps, runs.mean(axis=0), marker='os^vx'[order], label=name, zorder=-order
                )
                axis.fill_between(steps, runs.min(axis=0), runs.max(axis=0), alpha=0.2, zorder=-9)
        column[-1].set_xticks(steps, map(str, SWEEPS[sweep]))
        column[-1].set_xlabel(sweep)
    for axis, name in zip(axes[:, 0], MEASURES, strict=True):
        axis.set(ylabel=name, ylim=(0, 1.04))
    handles, names = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, names, loc='outside upper center', ncols=len(METHODS), frameon=False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('labels', type=Path, help='clean labels')
    parser.add_argument('--plot', type=Path, required=True, help='the picture to write')
    parser.add_argument('--images', type=int, default=40, help='how many to use, from the first')
    args = parser.parse_args()

    clean = load_labels(args.labels)
    clean = clean.select_images(np.arange(len(clean.images)) < args.images)

    def run(teams: list[Team], seed: int) -> list[list[float]]:
        labels = simulate_crowd(clean, teams, seed=seed).labels
        return [measure(method, labels, clean) for method in METHODS]

    # For each sweep: steps x seeds x methods x measures.
    results = {
        sweep: np.array([[run(teams, seed) for seed in SEEDS] for teams in steps.values()])
        for sweep, steps in SWEEPS.items()
    }
    plot(results, args.plot)
    means = np.concatenate(list(results.values())).mean(axis=0)
    print('| |', ' | '.join(MEASURES), '|\n' + '|---' * (len(MEASURES) + 1) + '|')
    for name, by_measure in zip(METHODS.values(), means.transpose(1, 2, 0), strict=True):
        cells = (' '.join(f'{value:.3f}' for value in seeds) for seeds in by_measure)
        print(f'| {name} |', ' | '.join(cells), '|')


if __name__ == '__main__':
    main()
