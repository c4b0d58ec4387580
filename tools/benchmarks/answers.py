"""What a simulated person's answers are worth, beside other uses of the same modelled time.

Each set is a folder in DATA with images/, train_full.json and drawn_easy_seed0.json. The runs in
RUNS/SET_easy_seed0 are made if they are missing, and are never changed.
"""

import argparse
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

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
DRAWS = round(ANSWERS * SECONDS_TO_ANSWER / SECONDS_TO_DRAW)


class Trial:
    """One set. Each use of a person's time gives the F1 that it ends with."""

    def __init__(self, data: Path, runs: Path) -> None:
        self.images, self.labels, self.runs = data / 'images', data / 'drawn_easy_seed0.json', runs
        self.drawn, self.truth = formats.read(self.labels), formats.read(data / 'train_full.json')
        self.run = self._finished('mmcompletr', self.labels, runs / 'mmcompletr')

    def answering(self, slips: float = 0) -> tuple[np.ndarray, float]:
        """The F1 at each of ``STEPS``, and what the truth's best threshold adds after ``EARLY``."""
        person, cost = Person(self.truth, self.drawn.boxes, slips), np.nan
        with TemporaryDirectory() as root:
            copy = shutil.copytree(
                self.run, f'{root}/run', ignore=shutil.ignore_patterns('training')
            )
            session = Session(copy, images=self.images)
            f1 = [self._f1(session.labels.boxes)]
            for answers in STEPS[1:]:
                for question in session.ask(BATCH):
                    session.answer(question, person.answer(question))
                f1.append(self._f1(session.labels.boxes))
                if answers == EARLY and not slips:
                    cost = best_f1(session.learn().completion.candidates, self.truth) - f1[-1]
        return np.array(f1), cost

    def answering_all(self) -> float:
        """The F1 once every candidate has been answered, which no learning can pass."""
        start = Assessment.of(open_findings(RunFolder(self.run), self.images))
        offered = Boxes.concatenate([self.drawn.boxes, start.detections[start.unsettled]])
        # The person names the class, so only the place has to be right.
        places = (b.replace(label=np.zeros_like(b.label)) for b in (offered, self.truth.boxes))
        found = are_right(*places).sum()
        return 2 * found / (found + len(self.truth.boxes))

    def swaps_found(self) -> float:
        """Of classes swapped in the full labels, the share that twice as many questions find."""
        findings, rng = open_findings(RunFolder(self.run), self.images), np.random.default_rng(0)
        boxes, classes = self.truth.boxes, len(self.truth.categories)
        if classes == 1:
            return np.nan
        rows, labels = rng.permutation(len(boxes))[: round(SWAPS * len(boxes))], boxes.label.copy()
        labels[rows] = (labels[rows] + rng.integers(1, classes, len(rows))) % classes
        findings = replace(
            findings, given=findings.given.replace(boxes=boxes.replace(label=labels))
        )
        asked = [q.box for q in choose(Assessment.of(findings), 2 * len(rows)) if q.box]
        return float(np.isin(findings.given.boxes.id[rows], asked).mean())

    def drawing_and_completing(self) -> float:
        more, out = Person(self.truth, self.drawn.boxes).draw(DRAWS), self.runs / 'drawn-more'
        labels = self.drawn.replace(boxes=Boxes.concatenate([self.drawn.boxes, more]))
        formats.write(labels, path := out.with_suffix('.json'))
        run = self._finished('mmcompletr', path, out)
        return self._f1(formats.read(run / 'completed.json').boxes)

    def correcting_owl_vit(self) -> float:
        """In its favour, the truth picks its way of scoring, and a threshold for the unchecked."""
        folder = self._finished('owl-vit', self.labels, self.runs / 'owl-vit')
        offers = (formats.read(path).boxes for path in folder.glob('candidates*.json'))
        return max(self._correcting(b[b.origin == Origin.COMPLETED]) for b in offers)

    def drawing_by_hand(self) -> float:
        boxes = min(len(self.drawn.boxes) + DRAWS, len(self.truth.boxes))
        return 2 * boxes / (boxes + len(self.truth.boxes))

    def _correcting(self, found: Boxes) -> float:
        found, names = found[np.argsort(-found.score, kind='stable')], self.truth.class_names
        person, checked = Person(self.truth, self.drawn.boxes), found[:ANSWERS]
        said = [
            person.answer(Question(self.truth.images[image].file_name, box.xywh, box.class_name))
            for image, box in zip(checked.image, NamedBox.all_of(checked, names), strict=True)
        ]
        checked = checked.replace(label=np.array([names.index(s) if s else -1 for s in said]))
        ranked = Boxes.concatenate([self.drawn.boxes, checked[checked.label >= 0], found[ANSWERS:]])
        right = are_right(ranked, self.truth.boxes).cumsum()
        return np.max(2 * right / (np.arange(len(ranked)) + 1 + len(self.truth.boxes)))

    def _f1(self, boxes: Boxes) -> float:
        return score(self.drawn.replace(boxes=boxes), self.truth).f1

    def _finished(self, method: str, labels: Path, out: Path) -> Path:
        if not any(out.glob('candidates*.json')):
            measure(command(method, labels, self.images, out))
        return out


def _cell(value: float) -> str:
    return '-' if np.isnan(value) else f'{value:.3f}'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, metavar='DATA')
    parser.add_argument('runs', type=Path, metavar='RUNS')
    parser.add_argument('--sets', nargs='+', default=SETS)
    parser.add_argument(
        '--rivals', action='store_true', help='also draw more and complete again, and run OWL-ViT'
    )
    args = parser.parse_args()

    rivals = ['Drawing, then complete', 'Correcting OWL-ViT'] * args.rivals
    answers = f'{EARLY} answers', f'{ANSWERS} answers', 'One in ten wrong', 'Drawing by hand'
    checks = 'All answered', f'Threshold cost after {EARLY}', 'Swaps found', 'Worst batch'
    print_heading('Set', 'At first', *answers, *rivals, *checks)
    for name in args.sets:
        trial = Trial(args.data / name, args.runs / f'{name}_easy_seed0')
        (f1, cost), (slipping, _) = trial.answering(), trial.answering(SLIPS)
        figures = [f1[0], f1[EARLY // BATCH], f1[-1], slipping[-1], trial.drawing_by_hand()]
        if args.rivals:
            figures += [trial.drawing_and_completing(), trial.correcting_owl_vit()]
        figures += [trial.answering_all(), cost, trial.swaps_found()]
        print_row(name, *map(_cell, figures), f'{np.diff(f1).min():+.3f}')


if __name__ == '__main__':
    main()
