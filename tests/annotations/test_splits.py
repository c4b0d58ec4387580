from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

from mmcompletr.annotations import Annotations, Boxes, Category, Image, InputError, Origin
from mmcompletr.annotations.splits import hold_out
from mmcompletr.apis.splitting import with_validation
from mmcompletr.formats.duplicates import photo_ids


def one_box_each(images, origin=Origin.DRAWN):
    boxes = Boxes.of([[0, 0, 5, 5]] * len(images), image=range(len(images)), origin=origin)
    return Annotations(tuple(images), (Category(1, 'pear'),), boxes)


def numbered(count):
    return [Image(i, f'{i}.jpg') for i in range(count)]


def ids_in(labels, split):
    return [image.id for image in labels.images if image.split == split]


def test_the_share_is_held_out_and_the_rest_is_trained_on():
    labels = with_validation(one_box_each(numbered(50)), 0.2)
    assert (len(ids_in(labels, 'val')), len(ids_in(labels, 'train'))) == (10, 40)
    assert labels.held_out.sum() == 10


def test_images_that_people_completed_come_first_and_then_those_that_they_alone_drew_on():
    images = [replace(image, complete=image.id == 7) for image in numbered(10)]
    origins = [Origin.DRAWN if i in (3, 7) else Origin.COMPLETED for i in range(10)]
    assert ids_in(with_validation(one_box_each(images, origins), 0.1), 'val') == [7]
    assert ids_in(with_validation(one_box_each(images, origins), 0.2), 'val') == [3, 7]


def test_given_splits_stay_and_are_topped_up():
    images = numbered(10)
    images[:2] = replace(images[0], split='val'), replace(images[1], split='test')
    labels = with_validation(one_box_each(images), 0.3)
    assert ids_in(labels, 'test') == [1]
    assert len(ids_in(labels, 'val')) == 3 and 0 in ids_in(labels, 'val')
    assert with_validation(labels, 0.1).images == labels.images


def test_images_that_are_not_yet_labelled_are_never_validated_on():
    labels = one_box_each(numbered(4)).replace(images=tuple(numbered(40)))
    held = ids_in(with_validation(labels, 0.5), 'val')
    assert len(held) == 2 and max(held) < 4


@pytest.mark.parametrize('share', [0.01, 0.3, 0.5, 0.99])
def test_duplicates_move_together_and_no_split_is_empty(share):
    labels = hold_out(one_box_each(numbered(12)), share, [i // 3 for i in range(12)])
    splits = np.reshape([image.split for image in labels.images], (4, 3))
    assert (splits == splits[:, :1]).all()
    assert set(splits[:, 0]) == {'train', 'val'}


@pytest.mark.parametrize('seed', range(20))
def test_no_class_is_left_out_of_training(seed):
    rng = np.random.default_rng(seed)
    image, label = rng.integers(12, size=30), rng.choice(5, 30, p=[0.8, 0.08, 0.04, 0.04, 0.04])
    boxes = Boxes.of(np.ones((30, 4)), image=image, label=label, crowd=rng.random(30) < 0.2)
    classes = tuple(Category(i, f'class {i}') for i in range(5))
    labels = Annotations(tuple(numbered(12)), classes, boxes)
    labels = hold_out(labels, rng.uniform(0.1, 0.9), rng.integers(10, size=12).tolist())
    objects = boxes[~boxes.crowd]
    assert labels.held_out.any()
    assert set(objects.label[~labels.held_out[objects.image]]) == set(objects.label)


@pytest.mark.parametrize('seed', range(10))
def test_each_class_gets_about_its_share_although_its_boxes_come_in_herds(seed):
    rng = np.random.default_rng(seed)
    label = rng.permutation(np.repeat([0, 1, 2], [28, 6, 6]))
    image = np.repeat(np.arange(40), rng.choice([2, 5, 20], 40, p=[0.5, 0.3, 0.2]))
    boxes = Boxes.of(np.ones((len(image), 4)), image=image, label=label[image])
    classes = tuple(Category(i, f'class {i}') for i in range(3))
    labels = with_validation(Annotations(tuple(numbered(40)), classes, boxes), 0.2)
    shares = np.bincount(boxes.label, labels.held_out[image]) / np.bincount(boxes.label)
    assert labels.held_out.sum() == 8 and (shares > 0.03).all() and (shares < 0.35).all()


def test_unchecked_labels_in_validation_are_told():
    images = [replace(image, complete=image.id == 0) for image in numbered(10)]
    labels = one_box_each(images, [Origin.DRAWN] + [Origin.COMPLETED] * 9)
    assert 'nobody' not in with_validation(labels, 0.1).notes[-1]
    told = '2 images of 3 that nobody has marked as complete, with 2 unchecked boxes'
    assert told in with_validation(labels, 0.3).notes[-1]


def test_a_copy_of_a_validation_image_is_told_of_and_leaves_training_with_a_share():
    names = {'a_jpg.rf.1.jpg': 'val', 'a_jpg.rf.2.jpg': 'train', 'b.jpg': 'train'}
    labels = one_box_each([Image(i, name, split=names[name]) for i, name in enumerate(names)])
    assert 'a_jpg.rf.2.jpg is a copy of a_jpg.rf.1.jpg' in with_validation(labels, None).notes[0]
    assert ids_in(with_validation(labels, 0.1), 'val') == [0, 1]


def test_the_only_photo_of_a_class_stays_in_training_and_a_note_says_so():
    labels = one_box_each([replace(image, complete=image.id == 0) for image in numbered(3)])
    labels = labels.replace(
        categories=(Category(1, 'pear'), Category(2, 'fig')),
        boxes=labels.boxes.replace(label=np.array([1, 0, 0])),
    )
    split = with_validation(labels, 0.9)
    assert len(ids_in(split, 'val')) == 1 and 0 in ids_in(split, 'train')
    assert 'no box of fig' in split.notes[-1]
    for count in (1, 2):
        unsplit = with_validation(labels.select_images(np.arange(3) < count), 0.5)
        assert not unsplit.held_out.any()
        assert 'No image was held out' in unsplit.notes[-1]


def test_copies_resized_copies_and_augmentations_are_one_photo(tmp_path):
    rng = np.random.default_rng(0)
    first, second = (
        PIL.Image.fromarray(rng.integers(0, 255, (12, 16, 3), np.uint8)).resize((640, 480))
        for _ in range(2)
    )
    pictures = {
        'a.png': first,
        'copy.png': first,
        'small.jpg': first.resize((320, 240)),
        'b_jpg.rf.1f.jpg': second,
        'b_jpg.rf.2e.jpg': second.rotate(180),
        'mirrored.jpg': first.transpose(PIL.Image.Transpose.FLIP_LEFT_RIGHT),
        'turned.jpg': first.rotate(90, expand=True),
        'plain.png': PIL.Image.new('L', (64, 48), 100),
        'plain2.png': PIL.Image.new('L', (64, 48), 101),
    }
    for name, picture in pictures.items():
        picture.save(tmp_path / name)
    ids = photo_ids([Image(name, name, path=tmp_path / name) for name in pictures])
    assert [ids.index(id) for id in ids] == [0, 0, 0, 3, 3, 0, 0, 7, 8]


@pytest.mark.parametrize('share', [0, 20, float('nan')])
def test_a_value_that_is_no_share_is_refused(share):
    with pytest.raises(InputError, match='--val'):
        with_validation(one_box_each(numbered(5)), share)
