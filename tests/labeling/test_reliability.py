import numpy as np
import pytest

from mmcompletr.labeling.reliability import Reliability, rate_people

PEOPLE = ('ann', 'bob', 'cy')


def simulated(error_rates, classes, pairs=90, seed=0):
    """Each box is answered by two of the three. Half of the boxes hold no object."""
    rng, answers = np.random.default_rng(seed), [None, *range(classes)]

    def answer(truth, person):
        slips = rng.random() < error_rates[person]
        return answers[(truth + slips * rng.integers(1, classes + 1)) % (classes + 1)]

    truths = rng.integers(1, classes + 1, pairs) * rng.integers(2, size=pairs)
    return [
        {PEOPLE[p % 3]: answer(truth, p % 3) for p in (i, i + 1)} for i, truth in enumerate(truths)
    ]


@pytest.mark.parametrize('classes', [1, 8])
def test_the_careless_one_is_told_from_those_who_disagree_with_them(classes):
    rated = rate_people(boxes := simulated((0, 0, 0.3), classes))
    assert [rated[name].is_careless for name in PEOPLE] == [False, False, True]
    agreed = np.mean([len(set(box.values())) == 1 for box in boxes if 'cy' in box])
    assert rated['cy'].accuracy == pytest.approx(agreed, abs=0.04)
    assert rated['ann'].accuracy > 0.95


def test_agreement_counts_as_right_answers_and_a_lone_answer_as_nothing():
    rated = rate_people([{'ann': 1, 'bob': 1}] * 20 + [{'ann': None}, {'cy': 1}])
    assert list(rated) == ['ann', 'bob']
    assert rated['ann'] == pytest.approx(Reliability(20, 24.5, 0.5), abs=0.05)


def test_of_two_who_disagree_neither_is_preferred():
    rated = rate_people(
        [{'ann': 1, 'bob': None}, {'ann': 2, 'bob': 2}] * 2 + [{'ann': 1, 'bob': 2}]
    )
    assert rated['ann'].accuracy == pytest.approx(rated['bob'].accuracy, abs=1e-6)
