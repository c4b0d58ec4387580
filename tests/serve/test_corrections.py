import pytest

from mmcompletr.labeling.review.decisions import NamedBox
from mmcompletr.serve.corrections import corrections

PEAR = NamedBox('pear', (10, 10, 20, 20))
FIG = PEAR._replace(class_name='fig')
NUDGED = PEAR._replace(xywh=(12, 10, 20, 20))
ROUNDED = PEAR._replace(xywh=(10.03, 10, 20, 20))
FAR = PEAR._replace(xywh=(60, 60, 20, 20))
OVERHANGING, CUT = (PEAR._replace(xywh=(90, 10, width, 20)) for width in (40, 10))


@pytest.mark.parametrize(
    ('shown', 'standing', 'submitted', 'said'),
    [
        pytest.param([PEAR], [], [ROUNDED], [(PEAR, PEAR)], id='accepted'),
        pytest.param([PEAR], [PEAR], [ROUNDED], [], id='nothing new'),
        pytest.param([PEAR], [], [], [(PEAR, None)], id='deleted'),
        pytest.param([PEAR], [PEAR], [FIG], [(PEAR, FIG)], id='renamed'),
        pytest.param([PEAR], [PEAR], [NUDGED], [(PEAR, NUDGED)], id='nudged'),
        pytest.param([PEAR], [], [FAR], [(PEAR, None), (None, FAR)], id='moved away'),
        pytest.param([], [PEAR], [FAR], [(None, FAR)], id='unseen boxes stay'),
        pytest.param([PEAR, FIG], [PEAR, FIG], [FIG], [(PEAR, None)], id='one of a stack'),
        pytest.param([OVERHANGING], [OVERHANGING], [CUT], [], id='cut for showing'),
    ],
)
def test_what_a_submission_says(shown, standing, submitted, said):
    assert corrections(shown, standing, submitted, (100, 100)) == said
