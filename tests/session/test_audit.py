"""The audit's regions are a fair sample, and its intervals hold the truth."""

from dataclasses import replace

import numpy as np
import pytest

from mmcompletr.annotations import Boxes
from mmcompletr.evaluation import score
from mmcompletr.labeling.advice import next_step
from mmcompletr.labeling.assessment import Assessor
from mmcompletr.labeling.auditing import Audit, plan_audit
from mmcompletr.labeling.evidence import region_of
from mmcompletr.labeling.quality import Interval, Quality
from mmcompletr.labeling.questions import choose
from mmcompletr.labeling.regions import shuffled_regions
from mmcompletr.labeling.review.answers import decisions_in, evidence_from
from mmcompletr.labeling.review.decisions import NamedBox, merged
from mmcompletr.labeling.review.journal import Journal
from mmcompletr.labeling.review.statements import Speaker
from mmcompletr.labeling.tallies import Tally, measure
from tests.session.made_up import World


def tally(listed, objects, right):
    return Tally(
        *(np.reshape(column, (-1, 1)).astype(float) for column in (listed, objects, right))
    )


def measure_evenly(sample, audited, elsewhere, regions, class_names=('pear',)):
    suspected = np.full(len(sample.listed), 1 / regions)
    return measure(sample, audited, elsewhere, suspected, regions, class_names)


def holds(interval, value):
    return interval.low - 1e-9 <= value <= interval.high + 1e-9


class Auditor:
    """A session without its folder."""

    def __init__(self, world, path, seed):
        self.world, self.given, self.journal = world, world.findings.given, Journal(path)
        self.journal.entries.append(plan_audit(world.assess(), seed))

    @property
    def speaker(self):
        return Speaker('', self.given, merged(decisions_in(self.journal)))

    @property
    def assessment(self):
        evidence = evidence_from(self.given, self.speaker.decisions, self.journal)
        return self.world.assessor.assess(evidence)

    def audit(self, count):
        speaker = self.speaker
        for region in Audit.under_way(self.journal, self.given).pending()[:count]:
            place = region.file_name, region.bbox
            self.journal.entries.append(speaker.report(*place, self.world.objects_in(*place), ()))

    def answer(self, count):
        speaker, no_doubts = self.speaker, {None: np.zeros(len(self.given.boxes))}
        for q in choose(self.assessment, no_doubts, count):
            shown, said = NamedBox(q.class_name, q.bbox), self.world.class_in(q)
            self.journal.entries.append(speaker.answer(q.file_name, shown, said, None))

    def measured_and_true(self):
        assessment = self.assessment
        quality = Audit.under_way(self.journal, self.given).quality(assessment)
        return quality, score(assessment.labels, self.world.truth)


def test_regions_cover_each_point_once():
    labels = World(images=3).truth
    names, xywh = zip(*shuffled_regions(labels, labels.boxes, seed=1), strict=True)
    regions = Boxes.of(xywh, image=[int(name[0]) for name in names])
    objects = np.bincount(region_of(labels.boxes, regions), minlength=len(regions))
    assert objects.mean() == pytest.approx(3, abs=0.5)
    assert set(objects) <= {1, 2, 3, 4, 5}
    assert regions.xywh[:, 2:].prod(axis=1).sum() == 3 * 240**2
    corners = np.random.default_rng(0).integers(0, 240, (500, 2))
    assert (region_of(Boxes.of(np.c_[corners, 0 * corners], image=2), regions) >= 0).all()


def test_the_estimate_is_the_one_worked_out_by_hand():
    # In 2 of 10 regions, 2 of 8 boxes were wrong and 5 objects missed. The audit has mended those.
    sample, audited = tally([4, 4], [6, 5], [3, 3]), tally([6, 5], [6, 5], [6, 5])
    # Elsewhere are 32 boxes, so 8 wrong and 20 missed. Answers have removed 3, and added 4.
    quality = measure_evenly(sample, audited, tally(32, 33, 29), 10)
    assert quality.precision.value == pytest.approx((44 - 5) / 44, abs=1e-4)
    assert quality.recall.value == pytest.approx(39 / (39 + 16), abs=1e-4)
    assert quality.counts['pear'].value == pytest.approx(55)
    assert (quality.regions, quality.objects) == (2, 11)


@pytest.mark.parametrize('misses', [0.03, 0.3])
def test_intervals_allow_for_objects_that_go_missing_together(misses):
    rng, held = np.random.default_rng(0), []
    for _ in range(300):
        objects = rng.poisson(5, 300)
        right = rng.binomial(objects, 1 - rng.beta(misses, 1 - misses, 300))
        listed = right + rng.poisson(0.5, 300)
        sample, mended = tally(listed[:30], objects[:30], right[:30]), tally(*[objects[:30]] * 3)
        quality = measure_evenly(sample, mended, tally(*[listed[30:].sum()] * 3), 300)
        now_right, now_listed = (objects[:30].sum() + each[30:].sum() for each in (right, listed))
        truths = now_right / now_listed, now_right / objects.sum(), objects.sum()
        intervals = quality.precision, quality.recall, quality.counts['pear']
        held.append([*map(holds, intervals, truths)])
    assert (np.mean(held, axis=0) >= 0.85).all()


@pytest.mark.parametrize(('clumps', 'size'), [(3, 4), (8, 4), (10, 1)])
def test_counts_allow_for_a_rare_class_that_the_sample_may_lack(clumps, size):
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        objects = np.c_[size * rng.poisson(2 / size, 300), np.zeros(300)]
        objects[rng.permutation(300)[:clumps], 1] = size
        right = objects * (rng.random((300, 2)) < (0.8, 0))
        sample, mended = Tally(right[:60], objects[:60], right[:60]), Tally(*[objects[:60]] * 3)
        elsewhere = Tally(*[right[60:].sum(axis=0, keepdims=True)] * 3)
        quality = measure_evenly(sample, mended, elsewhere, 300, ('person', 'bicycle'))
        held.append(holds(quality.counts['bicycle'], clumps * size))
    assert np.mean(held) >= 0.85


def test_good_suspicions_narrow_the_recall_and_bad_ones_leave_it_true():
    rng, margins, held = np.random.default_rng(0), [], []
    for _ in range(150):
        risks, right = rng.gamma(0.7, 2, 300), rng.poisson(2, 300)
        objects = right + rng.poisson(risks)
        sample, mended = tally(right[:50], objects[:50], right[:50]), tally(*[objects[:50]] * 3)
        recall = (objects[:50].sum() + right[50:].sum()) / objects.sum()
        for suspected in (risks, np.ones(300), rng.permutation(risks)):
            elsewhere, shares = tally(*[right[50:].sum()] * 3), suspected[:50] / suspected.sum()
            interval = measure(sample, mended, elsewhere, shares, 300, ('pear',)).recall
            margins.append(interval.margin)
            held.append(holds(interval, recall))
    good, even, bad = np.reshape(margins, (-1, 3)).mean(axis=0)
    assert good / 0.85 < even < bad
    assert (np.reshape(held, (-1, 3)).mean(axis=0) >= 0.85).all()


def test_a_small_sample_without_errors_proves_little():
    perfect = tally([4], [4], [4])
    quality = measure_evenly(perfect, perfect, tally(400, 400, 400), 100)
    assert quality.recall.value == pytest.approx(1)
    assert max(quality.precision.low, quality.recall.low) < 0.75


def test_learning_from_the_audit_and_answering_after_it_do_not_bias_it(tmp_path):
    errors = []
    for seed in range(8):
        auditor = Auditor(World(seed, features=False), tmp_path / 'none', seed)
        auditor.audit(25)
        auditor.answer(60)
        quality, true = auditor.measured_and_true()
        errors.append(
            [quality.precision.value - true.precision, quality.recall.value - true.recall]
        )
    assert np.abs(np.mean(errors, axis=0)).max() < 0.04


def test_later_answers_count_in_full_though_the_rescoring_knows_them_by_heart(tmp_path):
    errors = []
    for seed in range(3):
        world = World(seed)
        seen = world.findings.seen
        # Looks that tell each box from all others, and say nothing else.
        looks = np.random.default_rng(seed).normal(0, 0.2, (len(seen), 256))
        world.assessor = Assessor(replace(world.findings, seen=seen.replace(features=looks)))
        auditor = Auditor(world, tmp_path / 'none', seed)
        auditor.audit(40)
        auditor.answer(200)
        quality, true = auditor.measured_and_true()
        errors.append(quality.precision.value + quality.recall.value - true.precision - true.recall)
    # Judged by the rescoring that knows the answers, each would be 0.12 too low.
    assert abs(np.mean(errors)) / 2 < 0.06


def test_an_audit_of_everything_leaves_no_doubt(tmp_path):
    auditor = Auditor(world := World(images=2), tmp_path / 'none', 0)
    auditor.audit(1000)
    quality, true = auditor.measured_and_true()
    assert true.recall == 1
    assert quality.recall == pytest.approx((1, 1, 1))
    assert quality.counts['fig'] == pytest.approx([np.sum(world.truth.boxes.label == 1)] * 3)


def quality_of(margin, figs=10):
    share = Interval(0.8 - margin, 0.8, 0.8 + margin)
    counts = dict(pear=Interval(0, 0, 0), fig=Interval(figs, figs, figs))
    return Quality(share, share, counts, 20, 10**9, 80)


def test_half_the_margin_takes_four_times_the_regions():
    assert quality_of(0.1).regions_needed(0.05) == 60
    assert quality_of(0.1).regions_needed(0.2) == 0


@pytest.mark.parametrize(
    ('quality', 'doubt', 'advice'),
    [
        (None, 0.4, 'Answer'),
        (None, 0.1, 'Audit about 20 regions'),
        (quality_of(0.16), 0.1, 'Audit about 60 more regions'),
        (quality_of(0.05, figs=1000), 0.1, 'Draw more of fig:'),
        (quality_of(0.05), 0.1, 'Stop'),
    ],
)
def test_the_next_step(quality, doubt, advice):
    assert next_step(World().truth, quality, doubt).text.startswith(advice)
