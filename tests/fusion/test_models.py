from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import approx_fprime
from scipy.special import expit

from mmcompletr.fusion import Posteriors, build_aggregator, coverage_model, rate_annotators
from mmcompletr.fusion.box_model import GaussianGamma
from mmcompletr.fusion.coverage_model import CoverageModel, log_prior
from mmcompletr.fusion.matching import group, one_to_one
from mmcompletr.fusion.votes import Votes
from tests.fusion.scenes import A, B, crowd, drawn, orchard


def model_of(labels):
    votes = Votes.of(labels, sort=True)
    return CoverageModel(votes, group(votes, 0.3))


def test_gaussian_gamma_update():
    # Errors 0.1 and 0.3: N = 2, mean 0.2, S = 0.02; b = 0.5 + 0.01 + 10 * 2 * 0.04 / 24.
    prior = GaussianGamma.unbiased(1, strength=10, shape=10, rate=0.5)
    posterior = prior.update(np.array([0, 0]), np.tile([[0.1], [0.3]], 4))
    assert [part[0, 0] for part in posterior] == pytest.approx([0.4 / 12, 12, 11, 0.51 + 1 / 30])


def test_likelihood_against_listing_every_pattern_of_votes():
    sensitivity, false_alarm, distractors = (
        np.array([1.0, 0.2, -0.5]),
        np.array([-3.0, -2.5, -4.0]),
        0.7,
    )
    kinds = [(distractors, expit(false_alarm))]
    kinds += [
        (1 / 16, expit(sensitivity + 1.5 * visibility)) for visibility in coverage_model._VISIBILITY
    ]
    mass = {
        pattern: sum(share * stats.bernoulli.pmf(pattern, p).prod() for share, p in kinds)
        for pattern in product([0, 1], repeat=3)
        if any(pattern)
    }
    expected = np.log(mass[1, 1, 0] * mass[0, 1, 0] / sum(mass.values()) ** 2)

    model = model_of(drawn(('a', A), ('b', A), ('b', B), onlookers='c'))
    value, *_ = model.log_likelihood(np.r_[sensitivity, false_alarm, np.log(distractors), 0])
    assert value == pytest.approx(expected)


def test_gradients_against_finite_differences():
    model = model_of(crowd(orchard(2), average=2, weak=2).labels)
    point = np.random.default_rng(0).normal(size=10)
    for function in (model.log_likelihood, log_prior):
        numeric = approx_fprime(point, lambda x, function=function: function(x)[0])
        assert function(point)[1] == pytest.approx(numeric, abs=1e-3)


@pytest.mark.parametrize('seed', range(5))
def test_one_to_one_against_taking_pairs_in_turn(seed):
    rng = np.random.default_rng(seed)
    (left, right), merit = rng.integers(12, size=(2, 60)), rng.integers(20, size=60)
    expected = []
    for pair in sorted(range(60), key=lambda pair: -merit[pair]):
        if left[pair] not in left[expected] and right[pair] not in right[expected]:
            expected.append(pair)
    assert one_to_one(left, right, merit).tolist() == sorted(expected)


def test_no_object_has_two_boxes_of_one_person_or_spans_two_images():
    votes = Votes.of(crowd(orchard(4), weak=10, random=10).labels, sort=True)
    members = group(votes, 0.3)
    assert len({*zip(members, votes.annotator, strict=True)}) == len(votes)
    assert len({*zip(members, votes.image, strict=True)}) == members.max() + 1


def test_intervals_against_draws_from_the_posteriors():
    consensus = build_aggregator().fuse(crowd(orchard(2, (0.7, 0.3)), average=3).labels)
    first = Posteriors(*(part[0] for part in consensus.posteriors.to_dict().values()))
    rng, count = np.random.default_rng(0), 100_000
    precision = rng.gamma(first.shape[0], 1 / first.rate[0], count)
    right = [rng.dirichlet(row, count)[:, j] for j, row in enumerate(first.confusion)]
    frequency = consensus.soft_labels[consensus.accepted].mean(axis=0)
    draws = {
        'shift_x': rng.normal(first.bias[0], (first.strength[0] * precision) ** -0.5),
        'spread': rng.gamma(first.shape[0], 1 / first.rate.mean(), count) ** -0.5,
        'miss_rate': rng.beta(*first.misses, count),
        'class_accuracy': frequency @ right,
    }
    ratings = rate_annotators(consensus)
    for name, values in draws.items():
        interval = [ratings[f'{name}_{end}'][0] for end in ('low', 'high')]
        assert interval == pytest.approx(np.quantile(values, [0.025, 0.975]), rel=0.02, abs=5e-4)
