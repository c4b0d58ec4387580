"""What a detector learns from, and what it is measured on."""

import os
import shutil
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from mmcompletr.annotations import Boxes, InputError, Origin
from mmcompletr.apis import Session
from mmcompletr.apis.training_data import DetectorData
from mmcompletr.labeling.merging import is_new
from mmcompletr.labeling.training_labels import added, doubtful_places, thresholds_that_count
from tests.fusion.scenes import crowd
from tests.shapes import write_labels, write_scenes


@pytest.fixture
def truth(tmp_path):
    return write_scenes(tmp_path / 'images', images=10, grid=2)


@pytest.fixture
def load(tmp_path):
    def load(labels, val=None):
        val = val and write_labels(val, tmp_path / 'b.json')
        return DetectorData.load(
            write_labels(labels, tmp_path / 'a.json'), tmp_path / 'images', val
        )

    return load


def marked(labels, indices, **fields):
    images = (replace(im, **fields) if i in indices else im for i, im in enumerate(labels.images))
    return labels.replace(images=tuple(images))


def completed_on(labels, indices):
    """A model added the last box of each of these images."""
    boxes = labels.boxes
    by_model = np.isin(boxes.image, indices) & (np.arange(len(boxes)) % 4 == 3)
    origin = np.where(by_model, Origin.COMPLETED, Origin.DRAWN)
    return labels.replace(boxes=boxes.replace(origin=origin))


def numbers(labels):
    return labels and [int(image.path.stem) for image in labels.images]


def test_a_validation_split_is_used_and_a_test_split_is_left_alone(truth, load):
    data = load(marked(marked(truth, [8], split='val'), [9], split='test'))
    assert (numbers(data.training), numbers(data.validation)) == ([*range(8)], [8])


def test_completed_labels_are_validated_only_on_what_people_vouch_for(truth, load):
    labels = completed_on(marked(truth, [7, 8, 9], split='val'), [0, 7])
    assert load(labels).validation is None
    assert numbers(load(marked(labels, [7, 8], complete=True)).validation) == [8]
    with pytest.raises(InputError, match='no box to validate on'):
        load(truth.select_images(np.arange(10) < 7), val=labels)


@pytest.mark.parametrize(('complete', 'held_out'), [(0, None), (2, [0]), (10, [0, 1])])
def test_without_a_split_some_complete_images_are_held_out(truth, load, complete, held_out):
    data = load(marked(truth, range(complete), complete=True))
    assert numbers(data.validation) == held_out
    assert numbers(data.training) == [*range(len(held_out or ()), 10)]


def test_a_copy_of_a_validation_photo_is_not_trained_on(truth, load):
    shutil.copy(truth.images[9].path, truth.images[0].path)
    data = load(truth.select_images(np.arange(10) < 9), truth.select_images(np.arange(10) == 9))
    assert numbers(data.training) == [*range(1, 9)]
    assert any('Kept 1 image out of training' in note for note in data.training.notes)


def test_what_is_wrong_with_the_validation_labels_is_said(truth, load):
    training, val = (truth.select_images(mask) for mask in (np.arange(10) < 9, np.arange(10) == 9))
    renamed = (replace(val.categories[0], name='Ring'), val.categories[1])
    stray = Boxes.of([(50, 50, 0, 9)])
    val = val.replace(categories=renamed, boxes=Boxes.concatenate([val.boxes, stray]))
    notes = '\n'.join(load(training, val).training.notes)
    assert 'no class Ring' in notes
    assert 'b.json' in notes
    assert 'no label file lists' not in notes


def test_an_unlisted_image_is_noted_beside_a_validation_split(truth, load):
    labels = marked(truth.select_images(np.arange(10) < 9), [8], split='val')
    assert any('no label file lists' in note for note in load(labels).training.notes)


def test_thresholds_are_set_on_the_few_images_that_hold_objects_and_outside_crowds(truth):
    def detect(paths):
        assert [int(path.stem) for path in paths] == [1, 2, 8]
        xywh = [[0, 0, 9, 9]] * 6 + [[600, 600, 9, 9]]
        return Boxes.of(xywh, image=2, score=[0.9, 0.8, 0.7, 0.6, 0.4, 0.3, 0.99])

    boxes = truth.boxes[:4].replace(image=np.array([1, 1, 2, 998]))
    boxes = Boxes.concatenate([boxes, Boxes.of([500, 500, 200, 200], image=998, crowd=True)])
    labels = truth.replace(images=truth.images * 100, boxes=boxes)
    assert DetectorData(labels, Boxes.of(), None).thresholds_for(detect).values == (0.5, 0.5)


def test_the_images_common_folder_is_found_once(truth, load, tmp_path, monkeypatch):
    data = load(truth)
    monkeypatch.setattr(os.path, 'commonpath', commonpath := Mock(wraps=os.path.commonpath))
    data.write(tmp_path)
    assert commonpath.call_count == 1


def test_an_image_without_a_box_is_background_only_if_someone_looked(truth, load):
    labels = truth.replace(boxes=truth.boxes[truth.boxes.image < 8])
    assert numbers(load(labels).training) == [*range(8)]
    assert numbers(load(marked(labels, [9], complete=True)).training) == [*range(8), 9]
    assert numbers(load(completed_on(labels, [0])).training) == [*range(10)]


def test_a_crowds_boxes_must_be_fused_first(truth, load):
    with pytest.raises(InputError, match='mmcompletr fuse'):
        load(crowd(truth, average=3).labels)


def test_doubtful_places_are_the_candidates_that_are_no_labels(truth):
    near_misses = Boxes.of([(1, 1, 5, 5)] * 2, image=[0, 1], label=1, origin=Origin.COMPLETED)
    labels = marked(completed_on(truth, [0]), [1], complete=True)
    candidates = labels.replace(boxes=Boxes.concatenate([labels.boxes, near_misses]))
    doubtful = doubtful_places(labels, candidates)
    assert (doubtful.xywh.tolist(), doubtful.image.tolist()) == ([[1, 1, 5, 5]], [0])


def test_a_rejected_box_is_background_and_an_accepted_one_is_certain(finished_run, tmp_path):
    with Session(run := shutil.copytree(finished_run.out, tmp_path / 'run')) as session:
        questions = [each for each in session.ask(25) if each.reason == 'found'][:2]
        session.answer(questions[0], None)
        session.answer(questions[1], 'disc')
    data = DetectorData.load(run, finished_run.images)
    images = [int(question.file_name[0]) for question in questions]
    asked, boxes = Boxes.of([each.bbox for each in questions], image=images), data.training.boxes
    assert is_new(asked, Boxes.concatenate([boxes, data.doubtful]))[0]
    assert not is_new(asked, boxes[~added(boxes)])[1]


def test_thresholds_let_as_many_boxes_pass_as_the_labels_expect():
    def boxes(scores, label, origin=Origin.COMPLETED):
        return Boxes.of(np.ones((len(scores), 4)), label=label, score=scores, origin=origin)

    found = Boxes.concatenate([boxes(np.arange(99, 49, -1) / 100, 0), boxes([0.3] * 5, 1)])
    # The first class expects 20 + 10 / 2 objects. The second is rare, and follows the total of 27.
    labelled = [boxes([1] * 20, 0, Origin.DRAWN), boxes([0.5] * 10, 0), boxes([1] * 2, 1)]
    thresholds = thresholds_that_count(found, Boxes.concatenate(labelled), 2)
    assert thresholds.values == pytest.approx((0.745, 0.725))
