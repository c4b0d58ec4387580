import numpy as np
import pytest

from mmcompletr.annotations import InputError
from mmcompletr.fusion import build_aggregator
from tests.fusion.scenes import A, B, C, D, corners, drawn, predicted

paper = build_aggregator('bdc-paper').fuse
majority = build_aggregator('mv').fuse


def test_paper_round_worked_by_hand():
    labels = drawn(('a', [12, 10, 22, 20], 0), ('b', [10, 10, 20, 30], 0), classes=2)
    predictions = predicted(A, probabilities=(0.2, 0.8))
    first = paper(labels, predictions)
    assert corners(first) == [[11, 10, 21, 25]]
    # Each label multiplies the odds by exp(digamma(10) - digamma(1)), or exp(1 + 1/2 + ... + 1/9).
    odds = 0.2 / 0.8 * np.exp(2 * 7129 / 2520)
    assert first.soft_labels[0, 0] == pytest.approx(odds / (1 + odds))
    errors = np.array([[0.2, 0, 0, 0], [0, 0.5, 0, 1]])
    assert first.posteriors.bias == pytest.approx(errors / 11)
    assert first.posteriors.rate == pytest.approx(0.5 + 10 * errors**2 / 22)
    assert first.posteriors.confusion[0, :, 0] == pytest.approx(first.soft_labels[0] + [10, 1])

    second = paper(labels, predictions, first.posteriors)
    height = np.average([10, 20 / (1 + 1 / 11)], weights=[1 / 0.5, 1 / (0.5 + 10 / 22)])
    assert second.boxes.xywh[0, 3] == pytest.approx(height, abs=1e-4)
    assert (second.posteriors.shape == 10.5).all()


def test_paper_keeps_its_weaknesses():
    assert corners(paper(drawn(('a', A), ('b', A), ('c', B)), predicted(A))) == [[30, 30, 40, 40]]
    assert corners(paper(drawn(*zip('abcd', (A, B, C, D), strict=True)))) == []
    missed = paper(drawn(*[(who, box) for who in 'abc' for box in (B, A)]), predicted(A))
    assert corners(missed) == [B]
    assert missed.notes[0].startswith('Left out 3 drawn boxes')


def test_majority_outlines_what_most_viewers_cover():
    rows = [('a', [10, 10, 30, 30]), ('b', [12, 11, 32, 31]), ('c', [13, 13, 34, 33]), ('c', B)]
    assert corners(majority(drawn(*rows))) == [[12, 11, 32, 31]]
    assert corners(majority(drawn(*rows, onlookers='d'))) == [[13, 13, 30, 30]]


def test_nothing_wins_a_tie_and_a_split_vote():
    assert corners(majority(drawn(('a', A), onlookers='b'))) == []
    rows = [(who, A, i % 2) for i, who in enumerate('abcdef')]
    assert corners(majority(drawn(*rows, classes=2, onlookers='ghij'))) == []


def test_wbf_counts_those_who_agree_and_keeps_classes_apart():
    labels = drawn(('a', A, 0), ('b', [12, 10, 22, 20], 0), ('c', A, 1), classes=2)
    consensus = build_aggregator('wbf').fuse(labels)
    assert corners(consensus) == [A, [11, 10, 21, 20]]
    assert consensus.weights.tolist() == [2, 1]

    weighted = build_aggregator('wbf', weights={'b': 3}).fuse(labels)
    assert corners(weighted) == [A, [11.5, 10, 21.5, 20]]
    assert weighted.boxes.score == pytest.approx([4 / 5, 1 / 5])
    assert weighted.weights.tolist() == [2, 0]


@pytest.mark.parametrize(
    ('weights', 'message'),
    [({'z': 1}, "weight for 'z'"), ({'a': 0}, 'above 0'), ({'a': np.nan}, 'above 0')],
)
def test_bad_weights(weights, message):
    with pytest.raises(InputError, match=message):
        build_aggregator('wbf', weights=weights).fuse(drawn(('a', A)))


def test_no_aggregation_keeps_every_box_and_its_author():
    fused = build_aggregator('none').fuse(drawn(('a', A), ('b', A))).fused
    assert fused.boxes.xyxy.tolist() == [A, A]
    assert [fused.annotators[i] for i in fused.boxes.annotator] == ['a', 'b']
