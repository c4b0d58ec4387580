from pathlib import Path

import numpy as np
import pytest

from mmcompletr.annotations import InputError
from mmcompletr.labeling.review.kept_thresholds import KeptThreshold, read_thresholds


@pytest.mark.parametrize(
    ('adds', 'value'), [(2, 0.45), (None, 0.45), (1, 0.7), (3, 0.2), (0, 0.9), (9, 0.05)]
)
def test_a_threshold_moves_only_to_keep_its_number_of_boxes(adds, value):
    scores = np.array([0.3, 0.8, 0.1, 0.6])
    assert KeptThreshold('pear', 0.45, adds).among(scores) == pytest.approx(value)


@pytest.mark.parametrize(
    'entry',
    [0.4, {'score': 0.4}, {'class': 'a', 'score': 4}, {'class': 'a', 'score': 1, 'adds': -1}],
)
def test_a_bad_threshold_is_refused_with_its_place(entry):
    with pytest.raises(InputError, match=r'review\.json, thresholds'):
        read_thresholds({'thresholds': [entry]}, Path('review.json'))
