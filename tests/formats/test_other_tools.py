"""The formats that are only read: LabelMe, VIA, Mechanical Turk and Zooniverse."""

import base64
import io
import json
import math

import numpy as np
import PIL.Image
import pycocotools.mask
import pytest

from mmcompletr.annotations import InputError
from mmcompletr.formats.files import csv_bytes
from mmcompletr.formats.loading import load_labels

BOX = (10, 5, 20, 30)
SQUARE = (10, 10, 20, 20)


@pytest.fixture
def table(put):
    """Save dicts as CSV, with JSON in the cells that are no text."""

    def table(*records):
        cells = ([c if isinstance(c, str) else json.dumps(c) for c in r.values()] for r in records)
        return put('export.csv', csv_bytes([records[0], *cells]))

    return table


def labelme(*shapes, name='a.jpg'):
    listed = [{'label': 'pear', 'shape_type': s[0], 'points': s[1], **dict(*s[2:])} for s in shapes]
    return {'shapes': listed, 'imagePath': name, 'imageWidth': 100, 'imageHeight': 50}


@pytest.mark.parametrize(
    ('shapes', 'box'),
    [
        ([('rectangle', [[30, 5], [10, 35]])], BOX),
        ([('rectangle', [[10, 5], [30, 5], [30, 35], [10, 35]])], BOX),
        ([('rotation', [[20, 5], [30, 20], [20, 35], [10, 20]])], BOX),
        (
            [('circle', [[20, 20], [26, 28]]), ('point', [[1, 1]]), ('line', [[1, 1], [2, 2]])],
            SQUARE,
        ),
        ([('polygon', [[x, 5], [x + 5, 5], [x, 35]], {'group_id': 0}) for x in (10, 25)], BOX),
    ],
)
def test_labelmes_shapes(put, rows, shapes, box):
    assert rows(load_labels(put('a.json', labelme(*shapes)))) == [('a.jpg', 'pear', *box)]


def test_labelmes_mask_and_further_fields_stay(put):
    PIL.Image.fromarray(np.tri(4, dtype=bool)).save(png := io.BytesIO(), 'PNG')
    fields = {'mask': base64.b64encode(png.getvalue()).decode(), 'track_id': 4, 'kie_linking': []}
    (extra,) = load_labels(put('a.json', labelme(('mask', [[9, 5], [12, 8]], fields)))).boxes.extra
    assert extra['attributes'] == {'track_id': 4}
    mask = pycocotools.mask.decode(extra['segmentation'])
    assert mask.sum() == 10 and (mask[5:9, 9:13] == np.tri(4)).all()


def test_a_labelme_folder_keeps_three_kinds_of_image_apart(put, photo):
    for stem in ('renamed', 'empty', 'unopened'):
        photo(f'photos/{stem}.jpg')
    put('photos/renamed.json', labelme(('rectangle', [[1, 1], [5, 5]], {'score': 0.5})))
    put('photos/empty.json', labelme(name='..\\old\\empty.jpg'))
    labels = load_labels('photos')
    states = {image.file_name: image.complete for image in labels.images}
    assert states == {'empty.jpg': True, 'renamed.jpg': False, 'unopened.jpg': False}
    assert (labels.boxes.image.tolist(), labels.boxes.score.tolist()) == ([1], [0.5])


RECT = {'name': 'rect', 'x': 10, 'y': 5, 'width': 20, 'height': 30}


def via(shape=RECT, **attributes):
    region = {'shape_attributes': shape, 'region_attributes': attributes}
    return {'a.jpg304': {'filename': 'a.jpg', 'regions': [region], 'file_attributes': {}}}


@pytest.mark.parametrize(
    ('content', 'box'),
    [
        (via(fruit='pear'), BOX),
        (via(fruit={'fig': False, 'pear': True}), BOX),
        (via(ripe='yes', Label='pear'), BOX),
        ({'_via_settings': {}, '_via_img_metadata': via(fruit='pear')}, BOX),
        (via({'name': 'circle', 'cx': 20, 'cy': 20, 'r': 10}, fruit='pear'), SQUARE),
        (via(dict(name='ellipse', cx=20, cy=20, rx=15, ry=10, theta=math.pi / 2), a='pear'), BOX),
        (
            via(dict(name='polygon', all_points_x=[10, 30, 20], all_points_y=[5, 5, 35]), a='pear'),
            BOX,
        ),
    ],
)
def test_vias_shapes_and_classes(put, rows, content, box):
    assert rows(load_labels(put('a.json', content))) == [('a.jpg', 'pear', *box)]


def test_via_does_not_guess_which_attribute_is_the_class(put):
    with pytest.raises(InputError, match=r'which region attribute is the class \(fruit, ripe\)'):
        load_labels(put('a.json', via(fruit='pear', ripe='yes')))


def test_vias_table_lists_images_without_regions_as_not_yet_labelled(table, rows):
    def row(name, shape, attributes):
        return {
            '#filename': name,
            'region_shape_attributes': shape,
            'region_attributes': attributes,
        }

    labels = load_labels(table(row('a.jpg', RECT, {'fruit': 'pear'}), row('b.jpg', {}, {})))
    assert rows(labels) == [('a.jpg', 'pear', *BOX)]
    assert [image.complete for image in labels.images] == [False, False]


def test_a_row_of_vias_that_has_lost_its_shape_is_refused(put):
    content = 'filename,region_shape_attributes,region_attributes\na.jpg,,{}'
    with pytest.raises(InputError, match='line 2: region_shape_attributes is missing'):
        load_labels(put('a.csv', content))


TURKED = {'label': 'pear', 'left': 10, 'top': 5, 'width': 20, 'height': 30}


def in_columns(boxes):
    size = {'Answer.x.inputImageProperties.width': 100, 'Answer.x.inputImageProperties.height': 50}
    return {'Answer.x.boundingBoxes': boxes, **size}


def in_one_cell(boxes):
    result = {'boundingBoxes': boxes, 'inputImageProperties': {'width': 100, 'height': 50}}
    return {'Answer.taskAnswers': [{'annotatedResult': result}]}


@pytest.mark.parametrize('form', [in_columns, in_one_cell])
def test_each_turk_worker_is_an_annotator_unless_rejected(table, rows, form):
    def assignment(worker, boxes, status='Approved', name='a.jpg'):
        about = {'WorkerId': worker, 'AssignmentStatus': status}
        return {**about, 'Input.photo': f'https://x.example/{name}', **form(boxes)}

    labels = load_labels(
        table(
            assignment('A1', [TURKED]),
            assignment('A2', []),
            assignment('A3', [TURKED], 'Rejected'),
            assignment('A3', [], 'Rejected', 'b.jpg'),
            assignment('A2', [], 'Submitted', 'c.jpg'),
        )
    )
    assert rows(labels) == [('/a.jpg', 'pear', *BOX)]
    assert labels.images[0].size == (100, 50)
    assert labels.viewers_by_image() == [['A1', 'A2'], ['A2'], []]
    assert [image.complete for image in labels.images] == [False, True, False]


def classification(user, *marks, workflow='1', width=100):
    return {
        'classification_id': '9',
        'user_name': user,
        'workflow_id': workflow,
        'metadata': {'subject_dimensions': [{'naturalWidth': width, 'naturalHeight': 50}]},
        'annotations': [
            {'task': 'T0', 'value': 'Yes'},
            {'task': 'T1', 'value': [{'tool': 0, 'tool_label': 'pear', **m} for m in marks]},
        ],
        'subject_data': {'7': {'retired': None, '#Image': 'a.jpg'}},
    }


MARK = {'x': 10, 'y': 5, 'width': 20, 'height': 30}


@pytest.mark.parametrize(
    'mark',
    [
        MARK,
        {'x_center': 20, 'y_center': 20, 'width': 20, 'height': 30},
        {'x': 5, 'y': 10, 'width': 30, 'height': 20, 'angle': 90},
        {'x': 20, 'y': 20, 'rx': 15, 'ry': 10, 'angle': -90},
        {'points': [{'x': 10, 'y': 5}, {'x': 30, 'y': 5}, {'x': 20, 'y': 35}]},
    ],
)
def test_zooniverses_marks(table, rows, mark):
    labels = load_labels(table(classification('ann', mark, {'x': 1, 'y': 1})))
    assert rows(labels) == [('a.jpg', 'pear', *BOX)]


def test_each_volunteer_who_could_draw_votes_once(table):
    path = table(
        classification('ann', MARK, MARK),
        classification('bo'),
        classification('cy', workflow='2'),
        classification('di', MARK, width=640),
        classification('ann', MARK),
    )
    labels = load_labels(path)
    assert (labels.viewers_by_image(), len(labels.boxes)) == ([['ann', 'bo']], 1)
    assert any('line 5: left out' in note for note in labels.notes)


@pytest.mark.parametrize(
    ('marks', 'message'), [([], 'no answer holds a box'), ([MARK | {'frame': 1}], 'only one image')]
)
def test_classifications_that_give_no_boxes_on_one_image_are_refused(table, marks, message):
    with pytest.raises(InputError, match=message):
        load_labels(table(classification('ann', *marks)))
