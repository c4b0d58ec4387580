"""An audit's estimates are right, and its intervals hold the truth."""

from dataclasses import replace

import numpy as np
import pytest

from mmcompletr.annotations import Boxes
from mmcompletr.evaluation import score
from mmcompletr.labeling.audit import Audit, Baseline
from mmcompletr.labeling.estimates import measure
from tests.labeling.orchard import Orchard, holds


@pytest.mark.parametrize('flattery', [0, 1.5])
def test_intervals_hold_the_truth_however_the_probabilities_are_off(flattery):
    held = dict(shares=[], totals=[], folders=[], photos=[])
    for seed in range(30):
        orchard = Orchard(seed, flattery=flattery)
        quality, counts = orchard.quality(30, seed), orchard.counts
        true = score(orchard.baseline.labels, orchard.truth)
        held['shares'] += (
            holds(quality.precision, true.precision),
            holds(quality.recall, true.recall),
        )
        held['totals'] += map(holds, quality.counts.values(), counts.sum(axis=0))
        by_folder = np.r_[counts[:10].sum(axis=0), counts[10:].sum(axis=0)]
        held['folders'] += map(holds, [row.objects for row in quality.folders()][2:], by_folder)
        if seed < 8:
            held['photos'] += map(holds, (row.objects for row in quality.photos()), counts.flat)
    assert all(np.mean(each) >= 0.83 for each in held.values()), held


def test_mending_the_worst_photos_afterwards_does_not_bias_the_figures():
    errors = []
    for seed in range(12):
        orchard = Orchard(seed)
        boxes, objects = orchard.baseline.boxes, orchard.truth.boxes
        mended = Boxes.concatenate([objects[objects.image < 12], boxes[boxes.image >= 12]])
        labels = orchard.truth.replace(boxes=mended)
        quality, true = orchard.quality(50, seed, labels), score(labels, orchard.truth)
        errors.append(
            (quality.precision.value - true.precision, quality.recall.value - true.recall)
        )
    assert np.mean(errors, axis=0) == pytest.approx((0, 0), abs=0.025)


def test_the_photos_add_up_to_the_folders_and_those_to_the_total():
    quality = Orchard().quality(30)
    photos = np.reshape([row.objects.value for row in quality.photos()], (30, 2))
    totals = {(row.place, row.class_name): row.objects for row in quality.folders()}
    assert totals['(all)', 'fig'] == quality.counts['fig']
    assert totals['(all)', 'fig'].value == pytest.approx(photos[:, 1].sum(), abs=0.01)
    assert totals['dusk', 'pear'].value == pytest.approx(photos[:10, 0].sum(), abs=0.01)


def test_the_folders_are_those_that_the_photos_lie_in_whatever_the_labels_call_them():
    orchard = Orchard(photos=3)
    labels = orchard.baseline.labels
    images = tuple(
        replace(image, file_name=f'C:/Users/ann/{image.id}.png', found_as=image.file_name)
        for image in labels.images
    )
    quality = orchard.quality(5, labels=labels.replace(images=images))
    assert {row.place for row in quality.folders()} == {'(all)', 'dusk', 'noon'}


def test_an_audit_of_everything_leaves_no_doubt():
    orchard = Orchard(photos=3)
    quality, true = orchard.quality(1000), score(orchard.baseline.labels, orchard.truth)
    assert quality.recall == pytest.approx([true.recall] * 3, abs=1e-4)
    assert quality.precision == pytest.approx([true.precision] * 3, abs=1e-4)
    assert [row.objects for row in quality.photos()] == [(n, n, n) for n in orchard.counts.flat]
    assert quality.regions_needed(0) == quality.regions_for_counts(0) == 0


def test_a_small_sample_without_errors_proves_little():
    truth = Orchard().truth
    orchard = Orchard()
    orchard.baseline = Baseline(
        truth.replace(boxes=truth.boxes.replace(score=truth.boxes.score * 0.9)), Boxes.of()
    )
    quality = orchard.quality(1)
    assert max(quality.precision.low, quality.recall.low) < 0.85


def test_new_photos_widen_the_total_until_the_audit_meets_them():
    orchard = Orchard()
    audit = orchard.audit(40, photos=15)
    # The same reports with the same weights, as if they had been a sample of all photos.
    others = orchard.regions[orchard.regions.image >= 15]
    of_all = Audit(
        Boxes.concatenate([audit.planned, others.replace(score=0 * others.score)]),
        np.r_[audit.turns, np.ones(len(others))],
        np.r_[audit.reported, np.zeros(len(others), bool)],
        audit.objects,
    )
    new, met = (measure(a, orchard.baseline, orchard.baseline.labels) for a in (audit, of_all))
    assert (new.new_photos, met.new_photos) == (15, 0)
    assert new.counts['pear'].margin > 1.2 * met.counts['pear'].margin


def test_small_objects_are_said_to_be_missed_more_only_where_they_are():
    orchard = Orchard()
    assert orchard.quality(60).small_missed_more
    objects = orchard.truth.boxes
    kept = objects[np.random.default_rng(1).random(len(objects)) < 0.7]
    orchard.baseline = Baseline(orchard.truth.replace(boxes=kept), Boxes.of())
    quality = orchard.quality(60)
    assert not quality.small_missed_more
    assert sum(band.objects for band in quality.missed_by_size) == quality.objects


def test_the_regions_that_a_width_needs_bring_about_that_width():
    orchard, shares = Orchard(photos=60), []
    for seed in range(6):
        more = orchard.quality(30, seed).regions_for_counts(0.05, 'pear')
        count = orchard.quality(30 + more, seed).counts['pear']
        shares.append(count.margin / count.value)
    assert np.mean(shares) == pytest.approx(0.05, rel=0.2)
