"""What only the user can say about their files, and the safe reading until they do."""

import json
from pathlib import Path

import pytest

from mmcompletr import formats
from mmcompletr.annotations import InputError, Origin
from mmcompletr.formats.loading import load_labels

BOX = [10, 5, 20, 30]
BNDBOX = '<bndbox><xmin>10</xmin><ymin>5</ymin><xmax>30</xmax><ymax>35</ymax></bndbox>'
VOC = f'<annotation><object><name>pear</name>{{}}{BNDBOX}</object></annotation>'
SHAPE = {'label': 'pear', 'points': [[10, 5], [30, 35]], 'shape_type': 'rectangle'}
HEADER = 'image,class,x,y,w,h,score,annotator,origin\n'
# By suffix: a label file with a box, and an empty one.
FILES = {
    'txt': ('0 0.2 0.4 0.2 0.6', ''),
    'xml': (VOC.format(''), '<annotation/>'),
    'json': ({'shapes': [SHAPE]}, {'shapes': []}),
}


@pytest.fixture(params=FILES)
def folder(request, put, photo):
    def folder(boxed, empty):
        for i in range(boxed + empty):
            put(f'set/{i}.{request.param}', FILES[request.param][i >= boxed])
            photo(f'set/{i}.jpg')
        return put('set/classes.txt', 'pear').parent

    return folder


def checked(labels):
    return sum(image.complete for image in labels.images)


def test_the_user_says_what_mostly_empty_files_mean(folder, cli):
    status, printed = cli(f'convert {folder(2, 3)} --to coco --out a.json')
    assert status == 2 and 'most label files are empty (3 of 5)' in printed
    for choice, negatives in (('unlabelled', 0), ('checked', 3)):
        assert cli(f'convert set --to coco --out a.json --empty-files {choice}')[0] == 0
        assert (len(load_labels('a.json').images), checked(load_labels('a.json'))) == (5, negatives)


@pytest.mark.parametrize(('boxed', 'empty'), [(3, 3), (1, 2)])
def test_a_few_empty_files_are_checked_images(folder, boxed, empty):
    assert checked(load_labels(folder(boxed, empty))) == empty


@pytest.mark.parametrize('to', ['yolo', 'voc'])
def test_our_own_empty_files_are_in_no_doubt(folder, to):
    formats.write(load_labels(folder(1, 3), empty_files='checked'), Path('out'), to)
    assert checked(load_labels('out')) == 3


def test_photos_may_be_held_back_without_editing_a_folder_of_labels(folder, cli, rows):
    Path(folder(3, 0), '1.jpg').unlink()
    status, printed = cli('check set --images set')
    assert status == 2 and '--skip-missing' in printed
    labels = load_labels('set', 'set', skip_missing=True)
    assert rows(labels) == [('0.jpg', 'pear', *BOX), ('2.jpg', 'pear', *BOX)]
    assert 'left out with their labels: 1 (such as 1)' in labels.notes[-1]


def test_photos_may_be_held_back_without_editing_a_label_file(put, photo, coco, cli):
    photo('photos/b.jpg')
    put('a.json', coco(BOX, {'bbox': [1, 2, 3, 4], 'image_id': 2}, images=['a.jpg', 'b.jpg']))
    line = 'convert a.json --images photos --to coco --out b.json'
    assert cli(line)[0] == 2
    assert 'such as a.jpg' in cli(f'{line} --skip-missing')[1]
    written = json.loads(Path('b.json').read_text())
    assert [(box['image_id'], box['bbox']) for box in written['annotations']] == [(2, [1, 2, 3, 4])]
    Path('photos/b.jpg').unlink()
    with pytest.raises(InputError, match='no images that can be found'):
        load_labels('a.json', 'photos', skip_missing=True)


@pytest.mark.parametrize(
    ('name', 'content'),
    [
        ('a.txt', '0 0.2 0.4 0.2 0.6 0.4'),
        ('a.xml', VOC.format('<confidence>0.4</confidence>')),
        ('a.json', {'shapes': [SHAPE | {'score': 0.4}]}),
        ('a.json', {'shapes': [SHAPE | {'attributes': {'Confidence': 0.4}}]}),
        ('a.csv', f'{HEADER}a.jpg,pear,10,5,20,30,0.4'),
        ('a.csv', 'image,class,x,y,w,h,confidence_score\na.jpg,pear,10,5,20,30,0.4'),
        ('a.csv', f'{HEADER}a.jpg,pear,10,5,20,30,,,Prediction'),
        (
            'a.xml',
            '<annotations><image name="a.jpg"><box label="pear" source="auto" '
            'xtl="10" ytl="5" xbr="30" ybr="35"/></image></annotations>',
        ),
    ],
)
def test_a_prediction_is_not_drawn_unless_the_user_vouches_for_it(put, photo, name, content):
    put(f'set/{name}', content)
    labels = load_labels(photo('set/a.jpg').parent)
    assert labels.boxes.origin.tolist() == [Origin.COMPLETED]
    assert any('--trust-predictions' in note for note in labels.notes)
    assert load_labels('set', trust_predictions=True).boxes.origin.tolist() == [Origin.DRAWN]


@pytest.mark.parametrize(
    ('ends', 'drawn'),
    [
        (['1', '', 'NA'], [True, True, True]),
        (['0.4', '', 'NA', '1'], [False, False, False, True]),
        (['0.4,NA', '0.4,ann', ',ann', '0.4,,drawn', ',,manual'], [False, *[True] * 4]),
    ],
)
def test_beside_predictions_only_a_sign_of_a_person_makes_a_row_drawn(put, ends, drawn):
    table = HEADER + ''.join(f'a.jpg,pear,10,5,20,30,{end}\n' for end in ends)
    assert (load_labels(put('a.csv', table)).boxes.origin == Origin.DRAWN).tolist() == drawn


def test_a_confidence_is_a_score_unless_it_is_a_rating(put, coco):
    boxes = ({'bbox': [10, 5, 20, 30], 'confidence': value} for value in (0.4, 3, 'high'))
    boxes = load_labels(put('a.json', coco(*boxes))).boxes
    assert boxes.origin.tolist() == [Origin.COMPLETED, Origin.DRAWN, Origin.DRAWN]
    assert boxes.score.tolist() == [0.4, 1, 1]
