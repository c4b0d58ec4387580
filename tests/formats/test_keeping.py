"""What the user gave stays wherever the target can hold it, and a note names what is lost."""

import json
from pathlib import Path

import numpy as np
import PIL.Image
import pycocotools.mask
import pytest
import yaml

from mmcompletr import formats
from mmcompletr.annotations.outlines import Outline
from mmcompletr.formats.images import load_image
from mmcompletr.formats.loading import load_labels

ODD = Path(__file__).parent / 'odd_files'
BOX = [10, 5, 20, 30]
TRIANGLE = [10, 5, 30, 5, 20, 35]
PIECES = [[10, 5, 15, 5, 15, 35, 10, 35], [25, 5, 30, 5, 30, 15]]
RING = np.zeros((50, 100), np.uint8, order='F')
RING[5:35, 10:30] = 1
RING[15:25, 15:25] = 0
MASK = {'size': [50, 100], 'counts': pycocotools.mask.encode(RING)['counts'].decode()}
CVAT = '<annotations><image name="a.jpg" width="100" height="50">{}</image></annotations>'
CORNERS = 'label="pear" xtl="10" ytl="5" xbr="30" ybr="35"'
BNDBOX = '<bndbox><xmin>10</xmin><ymin>5</ymin><xmax>30</xmax><ymax>35</ymax></bndbox>'


def labelme(*shapes, **more):
    listed = [{'label': 'pear', **shape} for shape in shapes]
    return {'imagePath': 'a.jpg', 'imageWidth': 100, 'imageHeight': 50, 'shapes': listed, **more}


def task(*results):
    shared = {'id': 'a', 'original_width': 100, 'original_height': 50}
    listed = [shared | result for result in results]
    return [{'data': {'image': 'a.jpg'}, 'annotations': [{'result': listed}]}]


def through(labels, format):
    notes = formats.write(labels, Path('out'), format)
    return load_labels('out'), ' '.join(notes)


RECTANGLE = {'x': 10, 'y': 10, 'width': 20, 'height': 60, 'rectanglelabels': ['pear']}
WITH_ATTRIBUTES = {
    'a.csv': ',image,label,x,y,w,h,group_id,ripe,image_width,image_height\n'
    '0,a.jpg,pear,10,5,20,30,7,=yes,100,50',
    'cvat.xml': CVAT.format(
        f'<box {CORNERS} group_id="7" z_order="0"><attribute name="ripe">=yes</attribute></box>'
    ),
    'voc.xml': '<annotation><filename>a.jpg</filename><size><width>100</width><height>50</height>'
    '</size><object><name>pear</name><pose>Unspecified</pose><difficult>0</difficult>'
    f'<group_id>7</group_id><ripe>=yes</ripe>{BNDBOX}</object></annotation>',
    'labelme.json': labelme(
        {
            'shape_type': 'rectangle',
            'points': [[10, 5], [30, 35]],
            'group_id': 7,
            'attributes': {'ripe': '=yes'},
        }
    ),
    'tasks.json': task(
        {'type': 'rectanglelabels', 'value': RECTANGLE},
        {'type': 'number', 'from_name': 'group_id', 'value': {'number': 7}},
        {'type': 'choices', 'from_name': 'ripe', 'value': {'choices': ['=yes']}},
    ),
}


@pytest.mark.parametrize('to', ['coco', 'csv', 'cvat', 'voc', 'label-studio', 'yolo'])
@pytest.mark.parametrize('name', WITH_ATTRIBUTES)
def test_attributes_and_groups_are_kept_or_named(put, rows, name, to):
    again, notes = through(load_labels(put(name, WITH_ATTRIBUTES[name])), to)
    assert rows(again) == [('a.jpg', 'pear', *BOX)]
    if to == 'yolo':
        assert 'cannot hold attributes (1 box: ' in notes and 'group_id' in notes
    else:
        assert again.boxes.extra[0]['attributes'] == {'group_id': 7, 'ripe': '=yes'}


def test_a_field_beside_cocos_own_is_an_attribute_that_shadows_no_column(put, coco, rows):
    box = {'bbox': BOX, 'track_id': 7, 'attributes': {'filename': 'b.jpg', 'code': '007'}}
    again, _ = through(load_labels(put('a.json', coco(box))), 'csv')
    assert rows(again) == [('a.jpg', 'pear', *BOX)]
    kept = {'track_id': 7, 'attribute filename': 'b.jpg', 'code': '007'}
    assert again.boxes.extra[0]['attributes'] == kept


@pytest.mark.parametrize(
    'content',
    [
        labelme(flags={'weather': 'rain'}),
        task({'type': 'choices', 'from_name': 'weather', 'value': {'choices': ['rain']}}),
        {'a': {'filename': 'a.jpg', 'file_attributes': {'weather': 'rain'}}},
    ],
)
def test_what_was_said_of_a_whole_image_is_kept_or_named(put, content):
    labels = load_labels(put('a.json', content))
    assert labels.images[0].extra['attributes'] == {'weather': 'rain'}
    assert 'attributes of images (1 image)' in through(labels, 'csv')[1]


@pytest.mark.parametrize(
    ('name', 'content'),
    [
        ('a.xml', CVAT.format('<polygon label="pear" points="10,5;30,5;20,35"/>')),
        (
            'a.xml',
            f'<annotation><object><name>pear</name>{BNDBOX}<polygon><x1>10</x1><y1>5</y1><x2>30'
            '</x2><y2>5</y2><x3>20</x3><y3>35</y3></polygon></object></annotation>',
        ),
        ('a.json', labelme({'points': [[10, 5], [30, 5], [20, 35]]})),
        ('a.json', task({'type': 'polygon', 'value': {'points': [[10, 10], [30, 10], [20, 70]]}})),
        ('a.csv', 'image,label,x1,y1,x2,y2,x3,y3,x4,y4,x5,y5\na.jpg,pear,10,5,30,5,20,35,,,,'),
    ],
)
def test_a_polygon_stays_the_outline_of_its_box(put, name, content):
    boxes = load_labels(put(name, content)).boxes
    assert (boxes.xywh.tolist(), boxes.extra[0]['segmentation']) == ([BOX], [TRIANGLE])


@pytest.mark.parametrize('to', ['yolo-seg', 'cvat'])
@pytest.mark.parametrize(('outline', 'area'), [([TRIANGLE], 300), (PIECES, 175), (MASK, 500)])
def test_outlines_come_back_with_their_pieces_and_holes(put, coco, rows, to, outline, area):
    labels = load_labels(put('a.json', coco({'bbox': BOX, 'segmentation': outline}, [1, 2, 3, 4])))
    again, notes = through(labels, to)
    assert rows(again) == rows(labels)
    assert Outline.of(again.boxes.extra[0]).area == pytest.approx(area, abs=1)
    assert Outline.of(again.boxes.extra[0]).iou(Outline.of(labels.boxes.extra[0])) > 0.999
    assert not again.boxes.extra[1]
    assert ('1 box without an outline as a rectangle' in notes) == (to == 'yolo-seg')
    assert 'Left out outlines (1 box), which --to yolo-seg' in ' '.join(
        formats.write(labels, Path('boxes'), 'yolo')
    )


def test_a_box_that_is_wider_than_its_outline_stays_or_is_said_to_move(put, coco, rows):
    wider = {'bbox': [5, 0, 40, 40], 'segmentation': [TRIANGLE]}
    labels = load_labels(put('a.json', coco(wider, wider)))
    assert 'moves 2 boxes' in ' '.join(formats.write(labels, Path('yolo'), 'yolo-seg'))
    again, _ = through(labels, 'cvat')
    assert rows(again) == rows(labels)
    assert [extra['segmentation'] for extra in again.boxes.extra] == [[TRIANGLE]] * 2


@pytest.mark.parametrize(
    ('second', 'boxes'),
    [
        ('<polygon label="pear" points="40,5;50,5;50,9" group_id="1"/>', [[10, 5, 40, 30]]),
        ('<polygon label="fig" points="40,5;50,5;50,9" group_id="1"/>', [BOX, [40, 5, 10, 4]]),
        ('<polygon label="pear" points="40,5;50,5;50,9" group_id="2"/>', [BOX, [40, 5, 10, 4]]),
        (
            '<mask label="pear" rle="0, 40" left="40" top="5" width="10" height="4" group_id="1"/>',
            [[10, 5, 40, 30]],
        ),
        (f'<box {CORNERS} group_id="1"/>', [BOX]),
        ('<box label="pear" xtl="40" ytl="5" xbr="50" ybr="9" group_id="1"/>', [[10, 5, 40, 30]]),
        ('<ellipse label="pear" cx="45" cy="7" rx="5" ry="2" group_id="1"/>', [[10, 5, 40, 30]]),
        (f'<box {CORNERS} group_id="1"/>' * 2, [BOX] * 3),
    ],
)
def test_outlines_of_one_group_and_class_are_one_object(put, second, boxes):
    first = '<polygon label="pear" points="10,5;30,5;20,35" group_id="1"/>'
    assert load_labels(put('a.xml', CVAT.format(first + second))).boxes.xywh.tolist() == boxes


def test_yolos_keypoints_reach_coco_and_are_named_where_they_are_lost(put, photo):
    photo('set/images/a.jpg')
    put('set/labels/a.txt', '0 0.2 0.4 0.2 0.6 0.15 0.2 1 0 0 0')
    labels = load_labels(put('set/data.yaml', 'names: [pear]\nkpt_shape: [2, 3]'))
    assert labels.boxes.extra[0] == {'keypoints': [15, 10, 1, 0, 0, 0], 'num_keypoints': 1}
    assert len(labels.categories[0].extra['keypoints']) == 2
    assert 'Left out keypoints (1 box), which --to yolo-pose' in through(labels, 'yolo')[1]
    again, notes = through(labels, 'yolo-pose')
    assert again.boxes.extra[0] == labels.boxes.extra[0]
    assert 'keypoints' not in notes and 'yolo pose train' in notes


def test_a_pose_keeps_which_points_swap_in_a_mirror(put, photo):
    photo('set/images/a.jpg')
    put('set/labels/a.txt', '0 0.2 0.4 0.2 0.6 0.15 0.2 2 0.25 0.2 2')
    put('set/data.yaml', 'names: [pear]\nkpt_shape: [2, 3]\nflip_idx: [1, 0]')
    through(load_labels('set'), 'yolo-pose')
    assert yaml.safe_load(Path('out/data.yaml').read_text())['flip_idx'] == [1, 0]


def test_every_row_of_a_pose_has_all_points_and_none_outside(put, coco):
    given = [15, 10, 2, 120, 10, 2], [20, 25, 1], None, 'odd'
    labels = load_labels(put('a.json', coco(*({'bbox': BOX, 'keypoints': k} for k in given))))
    _, notes = through(labels, 'yolo-pose')
    points = ['0.15 0.2 2 0 0 0', '0.2 0.5 1 0 0 0', *['0 0 0 0 0 0'] * 2]
    written = Path('out/labels/a.txt').read_text().splitlines()
    assert written == [f'0 0.2 0.4 0.2 0.6 {each}' for each in points]
    assert yaml.safe_load(Path('out/data.yaml').read_text())['kpt_shape'] == [2, 3]
    assert '2 boxes without valid keypoints' in notes and 'outside the image (1 box)' in notes


def test_label_studio_gets_a_polygon_where_that_moves_no_box(put, coco, rows):
    others = [
        {'bbox': BOX, 'segmentation': PIECES},
        {'bbox': BOX, 'segmentation': MASK},
        {'bbox': [5, 0, 40, 40], 'segmentation': [TRIANGLE]},
        {'bbox': BOX, 'segmentation': [TRIANGLE], 'outlined_by': 'model'},
    ]
    labels = load_labels(put('a.json', coco({'bbox': BOX, 'segmentation': [TRIANGLE]}, *others)))
    again, notes = through(labels, 'label-studio')
    assert rows(again) == rows(labels)
    assert again.boxes.extra.tolist() == [{'segmentation': [TRIANGLE]}, None, None, None, None]
    assert 'Left out outlines (4 boxes)' in notes
    assert '<PolygonLabels name="label_outline"' in Path('out.interface.xml').read_text()


def test_repeated_class_names_keep_their_numbers(put, photo):
    formats.write(load_labels(ODD / 'yolo-dupname/d'), Path('out'), 'yolo')
    assert Path('out/labels/row1.txt').read_text() == '3 0.1875 0.3125 0.25 0.375\n'
    names = yaml.safe_load(Path('out/data.yaml').read_text())['names']
    assert names == dict(enumerate(['unused', 'fig', 'unused', 'pear']))
    rows = put('out/labels/row1.txt', '2 0.5 0.5 0.1 0.1\n0 0.5 0.5 0.2 0.2\n').read_text()
    formats.write(load_labels('out'), Path('a.json'))
    formats.write(load_labels('a.json'), Path('again'), 'yolo')
    assert Path('again/labels/row1.txt').read_text() == rows


@pytest.mark.parametrize(('ids', 'numbers'), [((3, 0), '3 0'), ((2, 1), '1 0'), ((7, 2), '1 0')])
def test_a_tables_class_ids_stay_as_far_as_yolo_can_hold_them(put, photo, ids, numbers):
    rows = ''.join(f'a.jpg,{id},{name},1,2,3,4\n' for id, name in zip(ids, 'xy', strict=True))
    photo('photos/a.jpg')
    labels = load_labels(put('a.csv', f'image,class,name,x1,y1,x2,y2\n{rows}'), 'photos')
    formats.write(labels, Path('b.csv'), 'csv')
    assert {c.name: c.id for c in load_labels('b.csv').categories} == {'x': ids[0], 'y': ids[1]}
    _, notes = through(labels, 'yolo')
    assert ' '.join(Path('out/labels/a.txt').read_text().split()[::5]) == numbers
    assert ('class ids change' in notes) == (ids == (7, 2))


@pytest.mark.parametrize(
    ('arguments', 'file'),
    [(['ls-url/a.json', 'ls-url/photos'], 'row1.jpg'), (['ls-url-subset/e'], 'default/row1.jpg')],
)
def test_label_studio_gets_the_address_of_the_file_that_was_found(arguments, file):
    formats.write(load_labels(*(ODD / path for path in arguments)), Path('a.json'), 'label-studio')
    (first, *_) = json.loads(Path('a.json').read_text())
    assert first['data'] == {'image': f'/data/local-files/?d={file}'}


@pytest.mark.parametrize('folder', ['tif-float', 'tif-rgb16', 'tif-rgbn', 'exif-webp'])
def test_yolo_gets_plain_copies_of_images_that_opencv_would_misread(rows, folder):
    labels = load_labels(ODD / folder / 'a.json', ODD / folder / 'photos')
    again, notes = through(labels, 'yolo')
    assert rows(again) == [('a.png', 'pear', 4, 6, 16, 18)] and 'Converted 1 image' in notes
    np.testing.assert_array_equal(
        PIL.Image.open('out/images/a.png'), load_image(labels.images[0].path)
    )


@pytest.mark.parametrize(
    ('name', 'kind', 'mode', 'copy', 'same'),
    [
        ('a.gif', 'GIF', 'P', 'a.png', False),
        ('a.jpg', 'GIF', 'P', 'a.png', False),
        ('a.pgm', 'PPM', 'L', 'a.png', False),
        ('a.png', 'PNG', 'LA', 'a.png', False),
        ('a.png', 'PNG', 'I;16', 'a.png', False),
        ('a.gif', 'PNG', 'RGB', 'a.png', True),
        ('a.tif', 'TIFF', 'RGB', 'a.tif', True),
    ],
)
def test_an_image_is_converted_for_what_it_holds(put, coco, name, kind, mode, copy, same):
    PIL.Image.new(mode, (100, 50)).save(path := put(f'photos/{name}', ''), kind)
    through(load_labels(put('a.json', coco(BOX, images=[name])), 'photos'), 'yolo')
    assert Path('out/train.txt').read_text() == f'./images/{copy}\n'
    assert (Path('out/images', copy).read_bytes() == path.read_bytes()) == same
