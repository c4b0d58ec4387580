"""What holds for every method."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mmcompletr.annotations import Boxes, InputError
from mmcompletr.fusion import Posteriors, build_aggregator, rate_annotators
from tests.fusion.scenes import A, B, crowd, drawn, orchard, predicted

every_method = pytest.mark.parametrize('method', ['bdc', 'bdc-paper', 'mv', 'wbf', 'none'])
box = st.builds(
    lambda x, y, width, height: [x, y, x + width, y + height],
    *[st.sampled_from([-5, 0, 3, 50])] * 2,
    *[st.sampled_from([0, 1, 10, 12, 60])] * 2,
)
rows = st.lists(st.tuples(st.sampled_from('abc'), box, st.integers(0, 1)), max_size=10)


@every_method
@pytest.mark.filterwarnings('error')
@settings(max_examples=40, deadline=None, derandomize=True)
@given(rows=rows, found=st.none() | st.lists(box, max_size=3))
def test_any_boxes_give_a_sound_consensus(method, rows, found):
    labels = drawn(*rows, classes=2, onlookers='d')
    predictions = None if found is None else predicted(found, probabilities=(1, 0))
    consensus = build_aggregator(method).fuse(labels, predictions)
    boxes = consensus.boxes
    assert np.isfinite(boxes.xywh).all()
    assert ((boxes.score >= 0) & (boxes.score <= 1)).all()
    assert consensus.soft_labels.sum(axis=1) == pytest.approx(1)
    assert np.array_equal(consensus.soft_labels.argmax(axis=1), boxes.label)
    assert len(consensus.weights) == len(consensus.accepted) == len(boxes)
    assert set(consensus.members) - {-1} == set(range(len(boxes)))
    assert rate_annotators(consensus)['boxes'].sum() == len(set(map(str, rows)))


@pytest.mark.parametrize('method', ['bdc', 'bdc-paper', 'mv', 'wbf'])
def test_a_box_listed_twice_is_one_vote(method):
    rows = [('a', A), ('b', A), ('a', B)]
    once, twice = (build_aggregator(method).fuse(drawn(*rows * times)) for times in (1, 2))
    assert np.array_equal(twice.boxes.xywh, once.boxes.xywh)
    assert np.array_equal(twice.boxes.score, once.boxes.score)
    assert twice.notes[0].startswith('Left out 3 exact repeats')


@every_method
@pytest.mark.parametrize('rows', [[], [('a', A), ('b', A)]])
def test_crowd_regions_pass_through(method, rows):
    labels = drawn(*rows)
    region = Boxes.of([10, 10, 10, 10.1], crowd=True, extra={'id': 7})
    labels = labels.replace(boxes=Boxes.concatenate([region, labels.boxes]))
    consensus = build_aggregator(method).fuse(labels)
    fused = consensus.fused.boxes
    assert fused.xywh[fused.crowd].tolist() == [[10, 10, 10, 10.1]]
    assert fused.extra[fused.crowd].tolist() == [{'id': 7}]
    assert consensus.boxes.crowd[consensus.members].tolist() == labels.boxes.crowd.tolist()


@pytest.mark.parametrize('method', ['bdc', 'bdc-paper'])
def test_a_run_resumed_from_saved_posteriors_continues_alike(method, tmp_path):
    clean = orchard(3, (0.5, 0.5))
    labels = crowd(clean, average=3).labels
    found = clean.boxes[clean.boxes.image < 2]
    predictions = predicted(found.xyxy, found.image, np.eye(2)[found.label])
    aggregator = build_aggregator(method)
    posteriors = aggregator.fuse(labels).posteriors
    np.savez(tmp_path / 'state.npz', **posteriors.to_dict())
    with np.load(tmp_path / 'state.npz') as arrays:
        resumed = build_aggregator(method).fuse(labels, predictions, Posteriors.from_dict(arrays))

    straight = aggregator.fuse(labels, predictions, posteriors)
    assert np.array_equal(resumed.boxes.xywh, straight.boxes.xywh)
    assert np.array_equal(resumed.soft_labels, straight.soft_labels)
    assert set(resumed.fused.boxes.image) == {0, 1, 2}


def test_a_written_score_is_for_the_object_and_its_class():
    labels = drawn(('a', A, 0), ('b', A, 1), ('a', B, 1), ('b', B, 0), classes=2)
    consensus = build_aggregator().fuse(labels)
    assert consensus.candidates.boxes.score == pytest.approx(consensus.boxes.score / 2)


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (('vote',), 'Unknown method'),
        (('bdc', 'some'), 'Unknown coverage'),
        (('mv', 'partial'), 'would ignore it'),
        (('bdc', 'auto', {'a': 2}), 'would ignore them'),
    ],
)
def test_options_that_do_not_apply_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        build_aggregator(*arguments)
