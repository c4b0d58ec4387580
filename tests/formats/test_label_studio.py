import json
from pathlib import Path

import pytest

from mmcompletr import formats
from mmcompletr.annotations import InputError, Origin
from mmcompletr.formats.loading import load_labels

UPLOAD = '/data/upload/3/1a2b3c4d-a.jpg'


def region(id='r', x=10, size=(100, 50), origin='manual', **changes):
    value = {'x': x, 'y': 10, 'width': 20, 'height': 60, 'rectanglelabels': ['pear'], **changes}
    sizes = dict(zip(('original_width', 'original_height'), size, strict=False))
    names = {'from_name': 'fruit', 'to_name': 'view', 'type': 'rectanglelabels'}
    return {'id': id, 'origin': origin, 'value': value, **names, **sizes}


def answer(who, *regions, **more):
    return {'completed_by': who, 'result': list(regions), **more}


def task(*answers, url=UPLOAD, **more):
    return {'data': {'photo': url, 'row': 4}, 'annotations': list(answers), **more}


def exported(labels):
    formats.write(labels, Path('out.json'), 'label-studio')
    return json.loads(Path('out.json').read_text())


def test_every_annotator_is_kept_and_no_address(put):
    bob = {'id': 8, 'email': 'bob@example.org'}
    labels = load_labels(put('a.json', [task(answer(1, region()), answer(bob, region(x=50)))]))
    assert labels.boxes.xywh.tolist() == [[10, 5, 20, 30], [50, 5, 20, 30]]
    assert [labels.annotators[who] for who in labels.boxes.annotator] == ['1', '8']


def test_checked_unopened_and_skipped_images_stay_apart(put):
    tasks = [
        task(answer(1), url='checked.jpg'),
        task(url='unopened.jpg'),
        task(answer(1, was_cancelled=True), url='skipped.jpg'),
        task(answer(1), answer(2, region()), url='disputed.jpg'),
    ]
    labels = load_labels(put('a.json', tasks))
    assert [image.complete for image in labels.images] == [True, False, False, False]
    assert labels.viewers_by_image() == [['1'], [], [], ['1', '2']]


def test_a_task_listed_twice_votes_once_with_its_latest_answer(put):
    new = task(answer(1, region(x=50), updated_at='2024-02-01'))
    old = task(answer(1, region(x=10), updated_at='2024-01-01'))
    labels = load_labels(put('a.json', [new, old, new]))
    assert labels.boxes.xywh[:, 0].tolist() == [50]
    assert 'Repeated answers' in labels.notes[0]


def test_three_laptops_are_three_annotators_of_one_photo(put):
    paths = [
        put(
            f'{name}.json', [task(answer(1, region(x=x)), url=f'/data/upload/1/{x:08}-a.jpg', id=x)]
        )
        for name, x in (('ann', 10), ('bo', 40), ('cy', 70))
    ]
    labels = load_labels(paths)
    assert (len(labels.images), labels.annotators) == (1, ('ann', 'bo', 'cy'))
    assert labels.boxes.annotator.tolist() == [0, 1, 2]


def test_rotation_is_applied_in_pixels_about_the_corner(put):
    turned = region(x=30, y=20, width=30, height=20, rotation=90, size=(1000, 500))
    labels = load_labels(put('a.json', [task(answer(1, turned))]))
    assert labels.boxes.xywh.tolist() == [[200, 100, 100, 300]]


def test_without_original_sizes_the_image_gives_them(put, photo):
    path = put('a.json', [task(answer(1, region(size=())))])
    with pytest.raises(InputError, match='original_width is missing'):
        load_labels(path)
    photo('photos/a.jpg', (50, 100), orientation=8)
    assert load_labels(path, 'photos').boxes.xywh.tolist() == [[10, 5, 20, 30]]


def test_separate_shape_and_label_controls_are_one_box_there_and_back(put, rows):
    shape = {**region(), 'type': 'rectangle', 'from_name': 'shape'}
    label = {**region(labels=['fig']), 'type': 'labels'}
    labels = load_labels(put('a.json', [task(answer(1, shape, label))]))
    assert rows(labels) == [(UPLOAD, 'fig', 10, 5, 20, 30)]
    results = exported(labels)[0]['predictions'][0]['result']
    assert [(r['type'], r['from_name']) for r in results] == [
        ('rectangle', 'shape'),
        ('labels', 'fruit'),
    ]
    assert rows(load_labels('out.json')) == rows(labels)


def test_the_return_trip_has_one_prediction_and_the_projects_own_names(put, photo):
    photo('photos/a.jpg')
    labels = load_labels(put('a.json', [task(answer(1, region('p'), region('q', x=50)))]), 'photos')
    formats.write(labels, Path('between.json'))
    assert load_labels('between.json').images[0].file_name == 'a.jpg'
    (written,) = exported(load_labels('between.json'))
    assert written['data'] == {'photo': UPLOAD, 'row': 4}
    (prediction,) = written['predictions']
    assert len({result['id'] for result in prediction['result']}) == 2
    assert {(r['from_name'], r['to_name']) for r in prediction['result']} == {('fruit', 'view')}
    assert '<Image name="view" value="$photo"' in Path('out.interface.xml').read_text()


def test_our_accepted_proposal_is_not_a_drawn_box_but_a_changed_one_is(put):
    ours = {'meta': {'text': ['origin: completed']}}
    regions = region('p', origin='prediction'), region('q', origin='prediction-changed')
    labels = load_labels(put('a.json', [task(answer(1, *(r | ours for r in regions)))]))
    assert labels.boxes.origin.tolist() == [Origin.COMPLETED, Origin.DRAWN]
    assert 'not independent votes' in labels.notes[0]


def test_another_models_proposal_that_was_submitted_is_the_persons_box(put):
    labels = load_labels(
        put('a.json', [task(answer(1, region(origin='prediction') | {'score': 0.6}))])
    )
    assert (labels.boxes.origin.tolist(), labels.boxes.score.tolist()) == ([Origin.DRAWN], [1])
    assert 'not independent votes' in labels.notes[0]


def test_a_box_dragged_past_its_corner_covers_the_same_area(put):
    flipped = region(x=30, y=70, width=-20, height=-60)
    labels = load_labels(put('a.json', [task(answer(1, flipped))]))
    assert labels.boxes.xywh.tolist() == [[10, 5, 20, 30]]
    assert 'corners are swapped' in labels.notes[0]


@pytest.mark.parametrize(
    ('first', 'second', 'images'),
    [
        ('https://x.example/image?id=1', 'https://x.example/image?id=2', 2),
        ('https://x.example/a.jpg?camera=1', 'https://x.example/a.jpg?camera=2', 2),
        ('s3://north/a.jpg', 's3://south/a.jpg', 2),
        (
            'https://x.example/a.jpg?X-Amz-Signature=1',
            'https://x.example/a.jpg?X-Amz-Signature=2',
            1,
        ),
    ],
)
def test_urls_are_one_image_only_if_they_differ_in_their_signature_alone(
    put, first, second, images
):
    tasks = [task(answer(1, region()), url=first), task(answer(2, region()), url=second)]
    labels = load_labels(put('a.json', tasks))
    assert (len(labels.images), len(labels.boxes)) == (images, 2)
    assert exported(labels)[0]['data']['photo'] == first


def test_another_models_predictions_are_not_mixed_into_answers(put):
    proposed = task(url='b.jpg', predictions=[{'result': [region() | {'score': 0.5}]}])
    assert load_labels(put('a.json', [proposed])).boxes.score.tolist() == [0.5]
    labels = load_labels(put('b.json', [proposed, task(answer(1, region()))]))
    assert labels.boxes.image.tolist() == [1]


def test_an_export_that_gives_only_the_ids_of_predictions_says_so(put):
    labels = load_labels(put('a.json', [task(predictions=[4])]))
    assert 'predicted boxes are missing from the export' in labels.notes[0]


def test_old_files_and_single_tasks_are_read(put):
    old = {'data': {'image': 'a.jpg'}, 'completions': [{'result': [region(x='10')]}]}
    assert load_labels(put('a.json', old)).boxes.xywh.tolist() == [[10, 5, 20, 30]]


@pytest.mark.parametrize(
    ('tasks', 'message'),
    [
        ([{'image': 'a.jpg', 'label': []}], 'not JSON-MIN'),
        ([{'data': {'left': 'a.jpg', 'right': 'b.jpg'}}], 'exactly one image'),
        ([task(answer(1, region('p'), region('q') | {'to_name': 'other'}))], 'several images'),
        ([task(answer(1, region(x=None), id=5))], r'tasks\[0\], annotation 5, region r: '),
    ],
)
def test_what_cannot_be_read_is_named(put, tasks, message):
    with pytest.raises(InputError, match=message):
        load_labels(put('a.json', tasks))
