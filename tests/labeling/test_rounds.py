from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from mmcompletr.annotations import Boxes, Origin
from mmcompletr.formats.npz import load_boxes_if_whole, save_boxes
from mmcompletr.labeling.events import Complete
from mmcompletr.labeling.holding_out import hold_out
from mmcompletr.labeling.linear import fit_logistic, fit_softmax
from mmcompletr.labeling.rounds import Round, SelfTraining, Steps, finish_round
from mmcompletr.labeling.targets import TargetStore
from tests.labeling.test_thresholds import evidence_of, simulated


@pytest.fixture
def scene():
    found, real = simulated(0, 1, objects=400)
    evidence = evidence_of(found[:100].replace(score=np.ones(100)))
    seen = found.replace(origin=np.full(len(found), Origin.COMPLETED))
    return seen, real, evidence


def begun(evidence):
    drawn, rng = evidence.labels.boxes, np.random.default_rng(0)
    held_out, hidden_images = hold_out(drawn, drawn, evidence, 0.3, rng)
    return Round(replace(TargetStore.of(evidence), held_out=held_out, hidden_images=hidden_images))


def steps(seen):
    return Steps(lambda: seen, self_training=SelfTraining(0.5, 1), calibrates=True)


def test_nothing_is_learned_or_hidden_on_a_complete_image(scene):
    seen, _, evidence = scene
    evidence = evidence.after(Complete(photo=i.file_name) for i in evidence.given.images[:20])
    before = begun(evidence)
    found = finish_round(before, evidence, steps(seen), rounds_left=2).store.found
    assert len(found) > 100
    assert min(*found.boxes.image, *before.store.held_out.image) == 20


def test_the_last_round_accepts_as_many_although_its_scores_have_shifted(scene):
    seen, real, evidence = scene
    second = finish_round(begun(evidence), evidence, steps(seen), rounds_left=1)
    assert not len(second.store.held_out)
    shifted = seen.bare.replace(score=seen.score**0.5)
    last = finish_round(second, evidence, steps(shifted), rounds_left=0).thresholds
    assert (last.method, last.held_out) == ('estimated', 30)
    assert last.accepts(shifted).sum() == pytest.approx(real.sum(), rel=0.08)


def test_the_linear_fits_find_the_frequencies_of_their_groups():
    features, ones = np.repeat(np.eye(2), 4, axis=0), np.ones(8)
    outcomes = np.array([1, 1, 1, 0, 1, 0, 0, 0])
    table, bias = fit_logistic(features, outcomes, ones, decay=1e-4)
    assert expit(table + bias) == pytest.approx([0.75, 0.25], abs=0.01)
    table, biases = fit_softmax(features, np.eye(2)[outcomes], ones, decay=1e-4)
    assert expit(np.diff(table + biases)).ravel() == pytest.approx([0.75, 0.25], abs=0.01)


@pytest.mark.parametrize('length', [0, 100])
def test_detections_that_were_cut_short_count_as_missing(tmp_path, length):
    seen = Boxes.of([1, 2, 3, 4], features=np.ones((1, 5), np.half))
    save_boxes(seen, path := tmp_path / '0.npz')
    assert load_boxes_if_whole(path).features.tolist() == seen.features.tolist()
    path.write_bytes(path.read_bytes()[:length])
    assert load_boxes_if_whole(path) is None
