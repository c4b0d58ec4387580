"""How often the intervals of simulated audits hold the truth, and how wide they are.

Each set is a folder in DATA with train_full.json, and a finished run in RUNS. Its photos are put
into three subfolders, in the order of their names. Its new photos are those without a drawn box.
"""

import argparse
import importlib
import importlib.util
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from person import Person
from quality import print_heading, print_row

from mmcompletr import formats
from mmcompletr.annotations import Annotations, Boxes
from mmcompletr.labeling import events, statements
from mmcompletr.labeling.assessment import Assessment
from mmcompletr.labeling.audit import (
    RIGHT_IOU,
    Audit,
    Baseline,
    Plan,
    Region,
    cut_into_regions,
    pairs,
    tabulate,
)
from mmcompletr.labeling.estimates import measure, quality_of
from mmcompletr.labeling.evidence import region_of
from mmcompletr.labeling.findings import Findings
from mmcompletr.labeling.log import EventLog
from mmcompletr.labeling.quality import Count, Quality
from mmcompletr.labeling.questions import choose

FOLDERS, LEAST_NEW_PHOTOS, ANSWERS = 3, 10, 100
# The photos' intervals are checked in every so manieth audit, as they are many.
PHOTOS_EVERY = 8
HELD = 'Photos', 'Subfolders', 'Totals', 'Precision', 'Recall'

# By a column's heading, each value that goes into its mean.
Outcomes = dict[str, list]


class Trial:
    """A run's findings, and the truth on the same photos."""

    def __init__(self, findings: Findings, truth: Annotations, keep: np.ndarray) -> None:
        given, found = findings.given.select_images(keep), findings.detections
        found = found[keep[found.image]]
        names = [image.file_name for image in given.images]
        truth = truth.select_images(np.isin([image.file_name for image in truth.images], names))
        assert [image.file_name for image in truth.images] == names
        assert truth.class_names == given.class_names
        self.folders = np.argsort(np.argsort(names)) * FOLDERS // len(names)
        images = tuple(
            replace(image, file_name=f'{folder}/{image.file_name}')
            for image, folder in zip(given.images, self.folders, strict=True)
        )
        self.truth = truth.replace(images=images)
        self.counts = tabulate(
            truth.boxes.image, truth.boxes.label, (len(names), len(truth.categories))
        )
        found = found.replace(image=(keep.cumsum() - 1)[found.image])
        self.start = Assessment.of(
            Findings(given.replace(images=images), found, findings.thresholds)
        )
        self.baseline = Baseline.of(self.start)
        self.regions = cut_into_regions(self.baseline, np.arange(len(names)))

    def audits(self, regions: int, count: int) -> Outcomes:
        """Of the run as it came. The reports are not applied to the labels."""
        outcomes: Outcomes = defaultdict(list)
        objects, labels = self.truth.boxes, self.baseline.labels
        places, shares = region_of(objects, self.regions), self.shares(labels)
        for seed in range(count):
            plan = Plan.of(self.baseline, self.regions, seed)
            reported = plan.turns.argsort().argsort() < regions
            audit = Audit(
                plan.regions, plan.turns, reported, objects[np.r_[reported, False][places]]
            )
            self.judge(measure(audit, self.baseline, labels), shares, outcomes, seed)
        return outcomes

    def shares(self, labels: Annotations) -> tuple[float, float]:
        right = len(pairs(labels.boxes, self.truth.boxes, RIGHT_IOU)[0])
        return right / len(labels.boxes), right / len(self.truth.boxes)

    def judge(
        self, quality: Quality | None, shares: tuple[float, float], outcomes: Outcomes, seed: int
    ) -> None:
        assert quality
        by_folder = np.eye(FOLDERS)[self.folders].T @ self.counts
        rows = list(quality.folders())
        outcomes['Totals'] += _held(rows[: len(quality.counts)], self.counts.sum(axis=0))
        outcomes['Subfolders'] += _held(rows[len(quality.counts) :], by_folder)
        if not seed % PHOTOS_EVERY:
            outcomes['Photos'] += _held(list(quality.photos()), self.counts)
        for name, share, true in zip(
            HELD[3:], (quality.precision, quality.recall), shares, strict=True
        ):
            outcomes[name].append(share.low <= round(true, 4) <= share.high)
        outcomes['Width'].append(sum(count.high - count.low for count in quality.counts.values()))
        outcomes['Objects'].append(quality.objects)


class Sitting:
    """A session that lives in memory, as opening and saving hundreds would take too long."""

    def __init__(self, now: Assessment, truth: Annotations) -> None:
        self.now, self.truth, self.log = now, truth, EventLog()
        self.person = Person(truth, now.evidence.standing)

    def record(self, said: list[events.Event]) -> None:
        evidence = self.now.evidence
        change = self.log.append(statements.admitted(said, evidence, lambda _: None))
        self.now = self.now.after(evidence.after(*change))

    def answer(self, count: int = ANSWERS, batch: int = 50) -> None:
        for _ in range(count // batch):
            said = (
                statements.answering(self.now.evidence, q, self.person.answer(q), None, '')
                for q in choose(self.now, batch)
            )
            self.record([event for answer in said for event in answer])

    def audit(self, regions: Boxes, count: int, seed: int) -> None:
        plan, images = Plan.of(Baseline.of(self.now), regions, seed), self.truth.images
        said: list[events.Event] = [plan.to_event(images)]
        for row in plan.turns.argsort()[:count]:
            region = Region(images[regions.image[row]].file_name, tuple(regions.xywh[row].tolist()))
            seen = self.person.objects_in(region)
            objects = tuple(events.ReportedObject(class_id=c, bbox=bbox) for c, bbox in seen)
            said.append(events.Report(photo=region.file_name, region=region.bbox, objects=objects))
        self.record(said)

    def mend(self) -> None:
        """On every third photo, delete each wrong box and draw each missing one."""
        boxes, objects, said = self.now.labels.boxes, self.truth.boxes, []
        for kind, table, right in zip(
            (events.Reject, events.Draw),
            (boxes, objects),
            pairs(boxes, objects, RIGHT_IOU),
            strict=False,
        ):
            for row in np.setdiff1d(np.flatnonzero(table.image % 3 == 0), right):
                event = kind(
                    photo=self.truth.images[table.image[row]].file_name,
                    box=int(table.id[row]) if kind is events.Reject else events.new_box_id(),
                    class_id=self.truth.class_names[table.label[row]],
                    bbox=table.xywh[row].tolist(),
                )
                said.append(event)
        self.record(said)


def with_other_work(trial: Trial, work: str, regions: int, count: int) -> Outcomes:
    outcomes: Outcomes = defaultdict(list)
    for seed in range(count):
        sitting = Sitting(trial.start, trial.truth)
        if work == 'answers before':
            sitting.answer()
        sitting.audit(trial.regions, regions, seed)
        if work != 'answers before':
            sitting.answer() if work == 'answers after' else sitting.mend()
        trial.judge(quality_of(sitting.now), trial.shares(sitting.now.labels), outcomes, seed)
    return outcomes


def in_release(trial: Trial, checkout: Path, regions: int, count: int) -> Outcomes:
    """The same detections under the regions and the intervals of 4e9f769."""
    cutting, tallies = (_released(checkout, name) for name in ('regions', 'tallies'))
    baseline, objects = trial.baseline, trial.truth.boxes
    outcomes: Outcomes = defaultdict(list)
    likely = baseline.likely.replace(score=baseline.likely.score.clip(0.02))
    names, xywh = zip(*cutting.shuffled_regions(baseline.labels, likely, 0), strict=True)
    index = {image.file_name: i for i, image in enumerate(trial.truth.images)}
    planned = Boxes.of(xywh, image=[index[name] for name in names])
    boxes, missed, classes = baseline.boxes, baseline.passed_over, baseline.labels.class_names
    places, size = (
        [region_of(b, planned) for b in (boxes, objects, missed)],
        min(regions, len(planned)),
    )
    for seed in range(count):
        turns = np.r_[np.random.default_rng(seed).permutation(len(planned)), -1]
        of_box, of_object, of_missed = (np.where(turns < size, turns, -1)[at] for at in places)
        seen, shape = of_object >= 0, (size, len(classes))
        sample = tallies.Tally.of(boxes, of_box, objects[seen], of_object[seen], shape)
        elsewhere = np.bincount(boxes.label[of_box < 0], minlength=len(classes))[None]
        suspected = np.bincount(of_missed + 1, missed.score, size + 1)[1:] / missed.score.sum()
        mended, elsewhere = (tallies.Tally(*[table] * 3) for table in (sample.objects, elsewhere))
        totals = tallies.measure(sample, mended, elsewhere, suspected, len(planned), classes).counts
        low, _, high = np.transpose([*totals.values()])
        true = trial.counts.sum(axis=0)
        outcomes['Totals'] += [*(low <= true) & (true <= high)]
        outcomes['Width'].append(np.sum(high - low))
        outcomes['Objects'].append(seen.sum())
    return outcomes


def _released(checkout: Path, module: str) -> Any:
    if 'released' not in sys.modules:
        spec = importlib.util.spec_from_file_location(
            'released', checkout / 'mmcompletr/__init__.py'
        )
        assert spec
        sys.modules['released'] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f'released.completion.{module}')


def _held(rows: list[Count], truth: np.ndarray) -> list[bool]:
    """A class that is neither there nor labelled would hold too easily."""
    both = zip(rows, truth.flat, strict=True)
    return [r.objects.low <= true <= r.objects.high for r, true in both if true or r.labelled]


def trials(data: Path, runs: list[Path], new: bool) -> Iterator[tuple[str, Trial]]:
    for run in runs:
        findings, name = Findings.load(run / 'findings'), run.name.partition('_')[0]
        assert findings
        keep = np.ones(len(findings.given.images), bool)
        keep[findings.given.boxes.image] = not new
        if keep.sum() >= LEAST_NEW_PHOTOS:
            yield name, Trial(findings, formats.read(data / name / 'train_full.json'), keep)


def _print_rows(rows: Iterator[tuple[str, list[float]]], title: str) -> None:
    table = []
    for name, figures in rows:
        print_row(name, *(f'{figure:.2f}' for figure in figures))
        table.append(figures)
    print_row(f'**{title}**', *(f'{figure:.2f}' for figure in np.mean(table, axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data', type=Path, metavar='DATA')
    parser.add_argument('runs', type=Path, nargs='+', metavar='RUN', help='named SET or SET_...')
    parser.add_argument('--release', type=Path, required=True, help='a checkout of 4e9f769')
    parser.add_argument('--regions', type=int, default=30)
    parser.add_argument('--audits', type=int, default=40, help='on each set (default: 40)')
    parser.add_argument('--sittings', type=int, default=5, help='audits with other work, likewise')
    args = parser.parse_args()

    def compared(trial: Trial) -> list[float]:
        ours = trial.audits(args.regions, args.audits)
        theirs = in_release(trial, args.release, args.regions, args.audits)
        ratios = [np.mean(ours[name]) / np.mean(theirs[name]) for name in ('Width', 'Objects')]
        return [*(np.mean(ours[name]) for name in HELD), *ratios, np.mean(theirs['Totals'])]

    runs = dict(trials(args.data, args.runs, new=False))
    if args.audits:
        print_heading('Set', *HELD, 'Width', 'Objects', 'Totals in 4e9f769')
        _print_rows(((name, compared(trial)) for name, trial in runs.items()), 'runs')
        # An audit of all regions could not be wrong.
        new = [
            t for t in trials(args.data, args.runs, new=True) if len(t[1].regions) > args.regions
        ]
        _print_rows(((f'{name}, new', compared(trial)) for name, trial in new), 'new photos')
    if args.sittings:
        print_heading('Other work', *HELD)
        for work in ('answers before', 'answers after', 'edits after'):
            outcomes = [
                with_other_work(t, work, args.regions, args.sittings) for t in runs.values()
            ]
            print_row(
                work, *(f'{np.mean([np.mean(o[name]) for o in outcomes]):.2f}' for name in HELD)
            )


if __name__ == '__main__':
    main()
