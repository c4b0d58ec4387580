"""What a simulated person's answers are worth, beside other uses of the same modelled time.

Each set is a folder in DATA with images/, train_full.json and drawn_easy_seed0.json. The runs in
RUNS/SET_easy_seed0 are made if they are missing, and are never changed.
"""

import argparse
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
from person import SECONDS_TO_ANSWER, SECONDS_TO_DRAW, Person
from quality import are_right, best_f1, print_heading, print_row
from runs import command, measure

from mmcompletr import formats
from mmcompletr.annotations import Boxes, Origin
from mmcompletr.apis import Session
from mmcompletr.apis.opening import open_findings
from mmcompletr.evaluation import score
from mmcompletr.labeling.assessment import Assessment
from mmcompletr.labeling.questions import Question, choose
from mmcompletr.labeling.review.decisions import NamedBox
from mmcompletr.runs.folder import RunFolder

SETS = ('aquarium', 'chess', 'thermal', 'pears', 'nuclei', 'blood')
ANSWERS, BATCH, EARLY, SLIPS, SWAPS = 300, 25, 50, 0.1, 0.05
STEPS = np.arange(0, ANSWERS + 1, BATCH)
MINUTES = STEPS * SECONDS_TO_ANSWER / 60
DRAWS = (STEPS * SECONDS_TO_ANSWER / SECONDS_TO_DRAW).round().astype(int)
STYLES: dict[str, dict] = {
    'Answers': dict(color='#0b62d6', linewidth=2.5),
    'Answers, 1 in 10 wrong': dict(color='#0b62d6', linestyle=':'),
    'Drawing, then complete': dict(color='#d9730d', linestyle='--', marker='o'),
    'Correcting OWL-ViT': dict(color='#1a936f'),
    'Drawing by hand': dict(color='#777777'),
}


class Trial:
    """One set. Each use of a person's time gives the F1 at each of ``MINUTES``, or NaN."""

    def __init__(self, data: Path, runs: Path) -> None:
        self.images, self.labels, self.runs = data / 'images', data / 'drawn_easy_seed0.json', runs
        self.drawn, self.truth = formats.read(self.labels), formats.read(data / 'train_full.json')
        self.run = self._finished('mmcompletr', self.labels, runs / 'mmcompletr')

    def answering(self, slips: float = 0) -> tuple[np.ndarray, float]:
        """Also what the thresholds cost after ``EARLY`` answers, against the truth's best one."""
        person, cost = Person(self.truth, self.drawn.boxes, slips), np.nan
        with self._session() as session:
            f1 = [self._f1(session.labels.boxes)]
            for answers in STEPS[1:]:
                for question in session.ask(BATCH):
                    session.answer(question, person.answer(question))
                f1.append(self._f1(session.labels.boxes))
                if answers == EARLY and not slips:
                    cost = best_f1(session.save().candidates, self.truth) - f1[-1]
        return np.array(f1), cost

    def answering_all(self) -> float:
        """The F1 once every candidate has been answered, which no learning can pass."""
        start = Assessment.of(open_findings(RunFolder(self.run), None))
        offered = Boxes.concatenate([self.drawn.boxes, start.detections[start.unsettled]])
        # The person names the class, so only the place has to be right.
        places = (b.replace(label=np.zeros_like(b.label)) for b in (offered, self.truth.boxes))
        found = are_right(*places).sum()
        return 2 * found / (found + len(self.truth.boxes))

    def swaps_found(self) -> float:
        """Of classes swapped in the full labels, the share that twice as many questions find."""
        findings, rng = open_findings(RunFolder(self.run), None), np.random.default_rng(0)
        boxes, classes = self.truth.boxes, len(self.truth.categories)
        if classes == 1:
            return np.nan
        rows, labels = rng.permutation(len(boxes))[: round(SWAPS * len(boxes))], boxes.label.copy()
        labels[rows] = (labels[rows] + rng.integers(1, classes, len(rows))) % classes
        findings = replace(
            findings, given=findings.given.replace(boxes=boxes.replace(label=labels))
        )
        asked = [question.box for question in choose(Assessment.of(findings), 2 * len(rows))]
        return float(np.isin(findings.given.boxes.id[rows], asked).mean())

    def drawing_and_completing(self, may_train: bool) -> np.ndarray:
        f1, out = np.full(len(STEPS), np.nan), self.runs / 'drawn-more'
        if may_train or (out / 'completed.json').exists():
            more = Person(self.truth, self.drawn.boxes).draw(DRAWS[-1])
            labels = self.drawn.replace(boxes=Boxes.concatenate([self.drawn.boxes, more]))
            formats.write(labels, path := out.with_suffix('.json'))
            runs = self.run, self._finished('mmcompletr', path, out)
            f1[[0, -1]] = [self._f1(formats.read(run / 'completed.json').boxes) for run in runs]
        return f1

    def correcting_owl_vit(self) -> np.ndarray:
        """In its favour, the truth picks its way of scoring, and a threshold for the unchecked."""
        folder = self._finished('owl-vit', self.labels, self.runs / 'owl-vit')
        offers = (formats.read(path).boxes for path in folder.glob('candidates*.json'))
        return np.max([self._correcting(b[b.origin == Origin.COMPLETED]) for b in offers], axis=0)

    def drawing_by_hand(self) -> np.ndarray:
        boxes = (len(self.drawn.boxes) + DRAWS).clip(max=len(self.truth.boxes))
        return 2 * boxes / (boxes + len(self.truth.boxes))

    def _correcting(self, found: Boxes) -> list[float]:
        found, names = found[np.argsort(-found.score, kind='stable')], self.truth.class_names
        person, checked = Person(self.truth, self.drawn.boxes), found[:ANSWERS]
        said = [
            person.answer(Question(self.truth.images[image].file_name, box.xywh, box.class_name))
            for image, box in zip(checked.image, NamedBox.all_of(checked, names), strict=True)
        ]
        checked = checked.replace(label=np.array([names.index(s) if s else -1 for s in said]))
        f1 = []
        for count in STEPS:
            kept = checked[:count][checked.label[:count] >= 0]
            ranked = Boxes.concatenate([self.drawn.boxes, kept, found[count:]])
            right = are_right(ranked, self.truth.boxes).cumsum()
            f1.append(np.max(2 * right / (np.arange(len(ranked)) + 1 + len(self.truth.boxes))))
        return f1

    def _f1(self, boxes: Boxes) -> float:
        return score(self.drawn.replace(boxes=boxes), self.truth).f1

    def _finished(self, method: str, labels: Path, out: Path) -> Path:
        if not any(out.glob('candidates*.json')):
            measure(command(method, labels, self.images, out))
        return out

    @contextmanager
    def _session(self) -> Iterator[Session]:
        with (
            TemporaryDirectory() as root,
            Session(shutil.copytree(self.run, f'{root}/run')) as session,
        ):
            yield session


def compare(trials: dict[str, Trial], retrained: list[str]) -> dict[str, list[np.ndarray]]:
    """For each set, a curve for each of ``STYLES``."""
    checks = 'All answered', 'Worst batch', f'Threshold cost after {EARLY}', 'Swaps found'
    print_heading('Set', 'At first', *STYLES, *checks)
    curves = {}
    for name, trial in trials.items():
        f1, cost = trial.answering()
        curves[name] = [
            f1,
            trial.answering(SLIPS)[0],
            trial.drawing_and_completing(name in retrained),
            trial.correcting_owl_vit(),
            trial.drawing_by_hand(),
        ]
        ends = (_cell(curve[-1]) for curve in curves[name])
        ceiling, worst = _cell(trial.answering_all()), f'{np.diff(f1).min():+.3f}'
        print_row(
            name, _cell(f1[0]), *ends, ceiling, worst, _cell(cost), _cell(trial.swaps_found())
        )
    return curves


def plot(curves: dict[str, list[np.ndarray]], path: Path) -> None:
    columns = min(len(curves), 3)
    rows = -(-len(curves) // columns)
    size = 3.4 * columns, 2.7 * rows + 0.6
    figure, grid = plt.subplots(
        rows, columns, figsize=size, sharex=True, sharey=True, squeeze=False, layout='constrained'
    )
    for axes, (name, lines) in zip(grid.flat, curves.items(), strict=False):
        for f1, (label, style) in zip(lines, STYLES.items(), strict=True):
            axes.plot(MINUTES[~np.isnan(f1)], f1[~np.isnan(f1)], label=label, **style)
        axes.set(title=name, ylim=(0, 1))
        axes.grid(alpha=0.25)
        axes.spines[['top', 'right']].set_visible(False)
    figure.supxlabel('Modelled minutes of a simulated person', fontsize='medium')
    figure.supylabel('F1 of the labels', fontsize='medium')
    legend = grid[0, 0].get_legend_handles_labels()
    figure.legend(*legend, loc='outside upper center', ncols=len(STYLES), frameon=False)
    figure.savefig(path, dpi=110)


def _cell(value: float) -> str:
    return '-' if np.isnan(value) else f'{value:.3f}'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, metavar='DATA')
    parser.add_argument('runs', type=Path, metavar='RUNS')
    parser.add_argument('--sets', nargs='+', default=SETS)
    parser.add_argument(
        '--retrain',
        nargs='*',
        default=SETS,
        metavar='SET',
        help='those on which to draw more and run `complete` again (default: all)',
    )
    parser.add_argument('--plot', type=Path, metavar='FILE')
    args = parser.parse_args()

    trials = {name: Trial(args.data / name, args.runs / f'{name}_easy_seed0') for name in args.sets}
    curves = compare(trials, args.retrain)
    if args.plot:
        plot(curves, args.plot)


if __name__ == '__main__':
    main()
