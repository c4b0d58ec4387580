"""The dataset, with its sampler and its query pool."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from mmengine.registry import init_default_scope

from mmcompletr.annotations import Boxes, InputError
from mmcompletr.datasets import CompletionDataset, TargetSampler
from mmcompletr.datasets.patches import REJECTED
from mmcompletr.datasets.working_set import most_instructive
from tests.shapes import rejecting, write_labels, write_review, write_scenes

PIPELINE = [
    dict(type='LoadTile'),
    dict(type='LoadTargets'),
    dict(type='QueryPool', loader=dict(type='CroppedPatches', size=8)),
    dict(type='PackTargets'),
]


@pytest.fixture
def truth(tmp_path):
    return write_scenes(tmp_path, images=4)


@pytest.fixture
def build(tmp_path):
    def build(labels, **options):
        init_default_scope('mmdet')
        path = str(write_labels(labels, tmp_path / 'labels.json'))
        return CompletionDataset(
            path, data_prefix=dict(img=str(tmp_path)), pipeline=PIPELINE, **options
        )

    np.random.seed(0)
    return build


def only(labels, keep):
    return labels.replace(boxes=labels.boxes[keep])


def samples(dataset):
    return Counter(TargetSampler(dataset, 0, min_samples=2000, max_samples=2000, seed=0))


def test_classes_come_from_the_file_or_in_the_models_order(build, truth):
    assert build(truth).metainfo['classes'] == ('disc', 'square')
    swapped = build(truth, metainfo=dict(classes=('square', 'disc')))
    assert swapped.labels.boxes.label.tolist() == (1 - truth.boxes.label).tolist()
    assert [category.id for category in swapped.labels.categories] == [3, 7]


def test_labels_with_nothing_to_learn_from_say_why(build, truth):
    crowds = truth.replace(boxes=truth.boxes.replace(crowd=np.ones(len(truth.boxes), bool)))
    with pytest.raises(InputError, match=r'no box to learn from.*Crowd boxes'):
        build(crowds)


def test_patches_show_their_class_and_come_from_the_whole_dataset(build, truth):
    discs_here_squares_there = (truth.boxes.image == truth.boxes.label) & (truth.boxes.image < 2)
    dataset = build(only(truth, discs_here_squares_there))
    dataset.pipeline.transforms[2].loader.augmentation = lambda patch: patch
    sample = dataset[0]['data_samples']
    assert (sample.target_label, sample.negative_label) == (0, 1)
    assert sample.positive_patches[0, :, 4, 4].tolist() == [0x20, 0x30, 0xF0]
    assert sample.negative_patches[0, :, 4, 4].tolist() == [0x40, 0xE0, 0x20]


def test_one_class_with_one_box_has_no_negative_patch(build, truth):
    sample = build(only(truth, slice(1)))[0]['data_samples']
    assert sample.positive_patches.shape == (1, 3, 8, 8)
    assert 'negative_patches' not in sample


def test_a_crowd_is_no_patch_and_no_target(build, truth):
    boxes = truth.boxes[:2].replace(crowd=np.array([False, True]), label=np.array([0, 1]))
    dataset = build(truth.replace(boxes=boxes))
    sample = dataset[0]['data_samples']
    assert dataset.pool.classes == [0]
    assert sample.ignored_instances.bboxes.tensor.tolist() == boxes.xyxy[1:].tolist()


def test_a_rejected_box_is_a_negative_patch_and_never_a_target(build, truth, tmp_path):
    review = write_review(
        tmp_path / 'review.json', {'0.png': rejecting('disc', [100, 100, 30, 30])}
    )
    dataset = build(only(truth, slice(1)), review=str(review))
    sample = dataset[0]['data_samples']
    assert sample.negative_label == REJECTED
    assert (len(sample.gt_instances), sample.ignored_instances.soft_labels.tolist()) == (
        1,
        [[0, 0]],
    )
    assert dataset.reviewed.allows(Boxes.of([[101, 100, 30, 30]] * 2, image=[0, 1])).tolist() == [
        False,
        True,
    ]


def test_an_image_without_a_box_is_background_only_if_it_is_declared_complete(build, truth):
    images = (*truth.images[:3], replace(truth.images[3], complete=True))
    partial = only(truth, truth.boxes.image < 2).replace(images=images)
    assert set(samples(build(partial))) == {0, 1, 3}
    papers = build(partial, filter_cfg=dict(filter_empty_gt=True))
    assert [tile.photo.index for tile in papers.data_list] == [0, 1, 3]
    assert len(papers.all_tiles) == 4


def test_a_tile_without_a_box_is_not_background(build, truth):
    dataset = build(only(truth, slice(1)), tiling=dict(typical_side=3, longest=8, margin=1))
    assert len(dataset) == 4 * 9
    assert set(samples(dataset)) == {0}


def test_hidden_boxes_and_images_are_out_of_training(build, truth):
    dataset = build(truth.replace(images=tuple(replace(i, complete=True) for i in truth.images)))
    dataset.revise(held_out=truth.boxes[:2], hidden_images=(3,))
    assert set(samples(dataset)) == {0, 1, 2}
    assert sum(map(len, dataset.pool.by_class.values())) == 3 * 9 - 2
    assert [dataset.is_complete(tile) for tile in dataset.all_tiles] == [True, True, True, False]


def test_the_rarest_class_gets_into_a_small_cache_first(build, truth):
    boxes = Boxes.of([[0, 0, 40, 40]] * 3, image=[0, 1, 3], label=[0, 0, 1])
    dataset = build(truth.replace(boxes=boxes))
    for budget, images in ((0, [3]), (39, [0, 1, 3]), (40, [0, 1, 2, 3])):
        assert [tile.photo.index for tile in most_instructive(dataset, [10] * 4, budget)] == images


def test_a_bounded_subset_covers_the_classes_and_is_spread_over_the_photos(build, tmp_path):
    truth = write_scenes(tmp_path, images=40, grid=1)
    boxes = Boxes.of([[0, 0, 40, 40]] * 41, image=[*range(40), 1], label=[0] * 40 + [1])
    chosen = most_instructive(build(truth.replace(boxes=boxes)), [1] * 40, 1e9, most=6)
    images = [tile.photo.index for tile in chosen]
    assert (len(images), 1 in images, {image // 10 for image in images}) == (6, True, {0, 1, 2, 3})
