import pytest

from mmcompletr.annotations import Annotations, Boxes, Category, Image, InputError
from mmcompletr.annotations.joining import join

BOX = [10, 5, 20, 30]


def labelled(*images, classes=('pear',), boxes=(BOX,), annotators=(), label=0):
    """A dataset with all its boxes on the first image."""
    images = [{'file_name': image} if isinstance(image, str) else image for image in images]
    return Annotations(
        images=tuple(Image(i, **image) for i, image in enumerate(images, 1)),
        categories=tuple(Category(i, name) for i, name in enumerate(classes, 1)),
        boxes=Boxes.of(boxes, label=label, annotator=len(annotators) - 1),
        annotators=annotators,
    )


def test_classes_are_joined_by_name_and_ids_stay_unique():
    joined = join(
        {
            'ann': labelled('a.jpg', classes=('fig', 'pear'), label=1),
            'bo': labelled('b.jpg', 'a.jpg', classes=('pear', 'plum', 'fig'), label=0),
        }
    )
    assert [(c.id, c.name) for c in joined.categories] == [(1, 'fig'), (2, 'pear'), (3, 'plum')]
    assert [(image.id, image.file_name) for image in joined.images] == [(1, 'a.jpg'), (2, 'b.jpg')]
    assert joined.boxes.label.tolist() == [1, 1]
    assert joined.boxes.image.tolist() == [0, 1]


def test_each_file_is_an_annotator_and_no_box_is_merged():
    twice = labelled('a.jpg', boxes=[BOX, BOX])
    joined = join({'ann': twice, 'bo': twice})
    assert (joined.annotators, joined.boxes.annotator.tolist()) == (('ann', 'bo'), [0, 0, 1, 1])


def test_a_named_annotator_votes_once_across_files():
    first = labelled('a.jpg', annotators=('R1',))
    later = labelled('a.jpg', annotators=('R1',), boxes=[BOX, [1, 2, 3, 4]])
    joined = join({'monday': first, 'friday': later})
    assert (joined.annotators, len(joined.boxes)) == (('R1',), 2)
    assert 'left out 1 box' in joined.notes[0]


def test_numbered_users_belong_to_their_file():
    part = labelled('a.jpg', annotators=('1', '2'))
    assert join({'x': part, 'y': part}).annotators == ('x:1', 'x:2', 'y:1', 'y:2')


@pytest.mark.parametrize('order', [1, -1])
def test_one_persons_empty_answer_is_a_view(order):
    empty = [{'file_name': name, 'complete': True} for name in ('a.jpg', 'b.jpg')]
    parts = [
        ('ann', labelled(*empty, 'c.jpg', boxes=())),
        ('bo', labelled('a.jpg', 'b.jpg', 'c.jpg')),
    ]
    joined = join(dict(parts[::order]))
    assert [image.complete for image in joined.images] == [False, True, False]
    assert joined.viewers_by_image() == [['ann'], ['ann'], []]


@pytest.mark.parametrize(
    ('first', 'second', 'count'),
    [
        ('C:\\ann\\1.jpg', '/home/bo/1.JPG', 1),
        ('images/1a2b3c4d-1.jpg', '1', 1),
        ('a/1.jpg', 'b/1.jpg', 2),
        ('20240101-cam.jpg', '20240102-cam.jpg', 2),
    ],
)
def test_without_files_images_are_joined_by_name(first, second, count):
    assert len(join({'ann': labelled(first), 'bo': labelled(second)}).images) == count


@pytest.mark.parametrize('order', [1, -1])
def test_a_name_that_fits_two_images_is_an_error(order):
    parts = [('ann', labelled('a/1.jpg', 'b/1.jpg')), ('bo', labelled('1.jpg'))]
    with pytest.raises(InputError, match='Cannot tell which'):
        join(dict(parts[::order]))


def test_sizes_must_agree():
    parts = {str(w): labelled({'file_name': 'a.jpg', 'width': w, 'height': 50}) for w in (80, 90)}
    with pytest.raises(InputError, match='90 x 50 here, but 80 x 50'):
        join(parts)


def test_with_files_images_are_joined_by_content(tmp_path):
    def stored(name, content):
        (tmp_path / name).write_text(content)
        return {'file_name': 'IMG_1.jpg', 'path': tmp_path / name}

    parts = {name: labelled(stored(name, content)) for name, content in ('ax', 'by', 'cx')}
    assert join(parts).boxes.image.tolist() == [0, 1, 0]
