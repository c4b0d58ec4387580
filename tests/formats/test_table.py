import csv
from pathlib import Path

import pytest

from mmcompletr import formats
from mmcompletr.annotations import InputError
from mmcompletr.formats.loading import load_labels

HEADER = 'image_id,class_name,x_min,y_min,x_max,y_max\n'
CLEAN = HEADER + 'ä.jpg,pear,10.5,20,1130,40.25\n'


@pytest.mark.parametrize(
    'content',
    [
        CLEAN,
        '\ufeff' + CLEAN,
        CLEAN.replace('\n', '\r\n'),
        CLEAN.replace('\n', '\r'),
        CLEAN.replace(',', '\t'),
        CLEAN.replace(',', ' , '),
        CLEAN.replace('\n', ',,\n\n,,,,,\n'),
        HEADER + CLEAN,
        'ä.jpg,10.5,20,1130,40.25,pear',
        'Orchard, north\n\nä.jpg,10.5,20,1130,40.25,pear,,',
        'ä.jpg;10,5;20;1130;40,25;pear;2000;90',
        'Orchard, "north" side\n\n' + CLEAN,
        'sep=;\n' + HEADER.replace(',', ';') + 'ä.jpg;pear;10,5;20;1130;40,25',
        HEADER + 'ä.jpg,pear,"10,5",20,1130,"40,25"',
        'Label,File Name,XMin (px),Y-MIN,xMax,YMAX\npear,ä.jpg,10.5,20,1.13e3,40.25',
        'image,class,x0,y0,x1,y1\nä.jpg,pear,10.5,20,1130,40.25',
        'image,class,x1,y1,x2,y2,x3,y3,x4,y4\nä.jpg,pear,11,20,1130,21,1129,40.25,10.5,39',
        'image,class,x0,y0,x1,y1,x2,y2,x3,y3\nä.jpg,pear,11,20,1130,21,1129,40.25,10.5,39',
        'image,class,xcenter,ycenter,width,height\nä.jpg,pear,570.25,30.125,1119.5,20.25',
        'image,label,category,x1,y1,x2,y2,score\nä.jpg,3.0,pear,10.5,20,1130,40.25,NA',
        'image,class,left,top,right,bottom,x1,y1,x2,y2\nä.jpg,pear,10.5,20,1130,40.25,11,22,13,24',
        'image,class,x,y,w,h,x1,y1\nä.jpg,pear,10.5,20,1119.5,20.25,11,22',
        'image,class,x,y,w,h,x1,y1,x2,y2\nä.jpg,pear,570,30,1119.5,20.25,10.5,20,1130,40.25',
        'image,width,height,class,x,y,box_w,box_h\nä.jpg,2000,90,pear,10.5,20,1119.5,20.25',
        'image,class,class_label,x1,y1,x2,y2\nä.jpg,3,pear,10.5,20,1130,40.25',
        'image,class,x,y,width,height\nä.jpg,pear,10.5,20,1119.5,20.25',
        'filename,width,height,class,xmin,ymin,xmax,ymax\nä.jpg,2000,90,pear,10.5,20,1130,40.25',
        'file,width,height,class,xmin,ymin,xmax,ymax\nä.jpg,1119.5,20.25,pear,10.5,20,1130,40.25',
    ],
)
def test_every_way_to_save_a_table_gives_the_same_box(put, rows, content):
    assert rows(load_labels(put('a.csv', content))) == [('ä.jpg', 'pear', 10.5, 20, 1119.5, 20.25)]


@pytest.mark.parametrize(
    ('content', 'message'),
    [
        (HEADER + 'a,pear,10,5,20,30,40', 'line 2: more cells than the header'),
        (HEADER + 'a,pear,10,20,"1,130",40', "thousands separators in '1,130' in line 2"),
        ((HEADER + 'a,pear,10,20,1.130,40').replace(',', ';'), 'thousands separators'),
        (HEADER + 'a,pear,10.5,20,"30,5",40', 'one decimal mark'),
        (HEADER + '\na,pear,ten,20,30,40', "line 3: x_min must be a number .found 'ten'"),
        ('a.jpg,50,20,10,10,pear', 'add a header'),
        ('foto,a,b,c,d,art\na.jpg,1,2,3,4,pear', 'no header row'),
        ('a.jpg,0,10,20,30,40', 'no header row'),
        (HEADER + 'a,pear,,,,', 'x_min is missing'),
        (HEADER + 'a,,1,2,3,4', 'the class is missing'),
        (HEADER + 'a,pear,0.1,0.2,0.3,0.4', 'in pixels, not fractions'),
        (CLEAN.replace('x_min', 'x_min (%)'), r'x_min \(%\) must be in pixels'),
        (CLEAN.replace('y_max', 'y_max (µm)'), 'must be in pixels'),
        (HEADER.replace(',y_max', ''), 'no header row with a column for y_max'),
        (HEADER.replace('\n', ',xmin\n'), 'two columns are named x_min'),
        (CLEAN.encode('cp1252'), 'line 2: the encoding is not UTF-8'),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(put, content, message):
    with pytest.raises(InputError, match=message):
        load_labels(put('a.csv', content))


def test_no_finding_records_that_a_reader_looked(put, rows):
    table = (
        'image_id,class_name,class_id,rad_id,x_min,y_min,x_max,y_max\n'
        'clear,No finding,14,R1,,,,\n'
        'clear,No finding,14,R2,,,,\n'
        'doubted,No finding,14,R1,,,,\n'
        'doubted,Nodule/Mass,8,R2,10.0,20.0,30.5,50.0\n'
    )
    labels = load_labels(put('train.csv', table))
    assert rows(labels) == [('doubted', 'Nodule/Mass', 10, 20, 20.5, 30)]
    assert labels.class_names == ('Nodule/Mass',)
    assert labels.viewers_by_image() == [['R1', 'R2'], ['R1']]
    assert [image.complete for image in labels.images] == [True, False]


@pytest.mark.parametrize(
    ('table', 'note'),
    [
        (HEADER + 'a.jpg,pear,1,2,3,4\nb.jpg,pear,0,0,0,0', 'four zeros'),
        (HEADER + 'a.jpg,pear,1,2,3,4\nb.jpg,No finding,0,0,1,1', 'its box is left out'),
        ('b.jpg,,,,,\na.jpg,1,2,3,4,pear', 'no header'),
    ],
)
def test_each_way_to_mark_an_empty_image_gives_a_negative_and_a_note(put, rows, table, note):
    labels = load_labels(put('a.csv', table))
    assert rows(labels) == [('a.jpg', 'pear', 1, 2, 2, 2)]
    assert [image.file_name for image in labels.images if image.complete] == ['b.jpg']
    assert any(note in told for told in labels.notes)


def test_open_images_gives_shares_and_groups(put, photo, rows):
    path = put(
        'a.csv',
        'ImageID,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\n'
        'a,/m/1,1,0.1,0.3,0.1,0.7,1\na,/m/2,1,0,1,0,1,-1',
    )
    labels = load_labels(path, photo('photos/a.jpg').parent)
    assert rows(labels) == [('a.jpg', '/m/1', 10, 5, 20, 30), ('a.jpg', '/m/2', 0, 0, 100, 50)]
    assert labels.boxes.crowd.tolist() == [True, False]
    with pytest.raises(InputError, match='give --images'):
        load_labels(path)


def test_annotators_who_may_be_one_person_are_pointed_out(put):
    table = 'image,class,x1,y1,x2,y2,worker\na,pear,1,2,3,4,ann\na,pear,1,2,3,4,Ann'
    assert 'annotators look alike' in load_labels(put('a.csv', table)).notes[0]


def test_deepforests_scores_are_scores(put):
    table = 'xmin,ymin,xmax,ymax,label,scores,image_path\n1,2,3,4,pear,0.25,a.jpg'
    assert load_labels(put('a.csv', table)).boxes.score.tolist() == [0.25]


def test_the_extent_stands_in_for_a_size_but_never_passes_for_one(put, photo):
    labels = load_labels(put('a.csv', HEADER + 'a,pear,10,20,30.5,40'))
    assert (labels.images[0].width, labels.images[0].height) == (31, 40)
    assert 'extent of the boxes' in labels.notes[0]
    for to in ('yolo', 'label-studio'):
        with pytest.raises(InputError, match='size of a is unknown'):
            formats.write(labels, Path(to), to)
    photo('images/a.png')
    for to in ('coco', 'cvat', 'voc', 'csv'):
        formats.write(labels, Path(to), to)
        assert load_labels(to, 'images').images[0].size == (100, 50)


def test_names_do_not_become_formulas(put, coco):
    source = coco([1, 2, 3, 4], images=['@a.jpg'], categories=[{'id': 1, 'name': '=1+1'}])
    formats.write(load_labels(put('a.json', source)), Path('a.csv'), 'csv')
    (row,) = csv.DictReader(Path('a.csv').read_text().splitlines())
    assert (row['image_id'], row['class_name']) == ("'@a.jpg", "'=1+1")


@pytest.mark.parametrize('remark', ['```', 'Checked on Monday,,,,,', 'Total,1,10.5,20,1130,40.25'])
def test_a_remark_below_the_table_is_no_image(put, remark):
    labels = load_labels(put('a.csv', f'{CLEAN}b.jpg\n{remark}\n'))
    assert [image.file_name for image in labels.images] == ['ä.jpg', 'b.jpg']
    assert any('line 4: the line is left out' in note for note in labels.notes)


def test_an_empty_score_and_a_stray_full_stop_are_noted(put):
    content = HEADER.replace('\n', ',score\n') + 'a.jpg,pear,1,2,3,4,0.5\na.jpg,pear.,1,2,3,4,'
    notes = ' '.join(load_labels(put('a.csv', content)).notes)
    assert 'empty score, which counts as 1: 1.' in notes
    assert "are kept apart ('pear', 'pear.')" in notes


def test_a_name_that_tells_objects_apart_is_no_name_of_their_class(put):
    table = 'image,class,name,x,y,w,h\na.jpg,1,tree 1,1,2,3,4\na.jpg,1,tree 2,5,6,7,8'
    labels = load_labels(put('a.csv', table))
    assert (labels.class_names, labels.boxes.extra[1]) == (
        ('1',),
        {'attributes': {'name': 'tree 2'}},
    )
    assert 'a class has several values of name' in labels.notes[0]
    slip = table.replace('tree 1', 'fig').replace('tree 2', 'Fig')
    assert load_labels(put('a.csv', slip)).class_names == ('Fig', 'fig')


@pytest.mark.parametrize('column', ['rotation', 'Angle (deg)'])
def test_an_angle_of_unknown_unit_and_pivot_turns_nothing_and_is_told(put, column):
    labels = load_labels(put('a.csv', f'image,class,x,y,w,h,{column}\na.jpg,pear,1,2,3,4,90'))
    assert labels.boxes.xywh.tolist() == [[1, 2, 3, 4]] and 'turns no box' in labels.notes[0]


def test_a_row_of_sums_is_no_box_where_names_have_no_suffix(put, rows):
    labels = load_labels(put('a.csv', f'{HEADER}0001,1,1,2,3,4\n0002,1,1,2,3,4\nTotal,2,2,4,6,8'))
    assert [row[0] for row in rows(labels)] == ['0001', '0002'] and labels.class_names == ('1',)
    assert 'line 4: the line is left out' in labels.notes[0]


def test_classes_that_are_only_numbers_keep_them(put, photo):
    table = HEADER + ''.join(f'a.jpg,{number},1,2,3,4\n' for number in ('10.0', 0, 2, '2.0'))
    labels = load_labels(put('a.csv', table), photo('photos/a.jpg').parent)
    assert labels.class_names == ('0', '2', '10')
    formats.write(labels, Path('b.csv'), 'csv')
    for each in (labels, load_labels('b.csv', 'photos')):
        formats.write(each, Path('out'), 'yolo')
        assert Path('out/labels/a.txt').read_text().split()[::5] == ['10', '0', '2', '2']


@pytest.mark.parametrize('cell', ['NA', 'NaN', '#N/A', '#REF!', '\\N'])
def test_a_class_that_a_failed_lookup_left_is_told(put, cell):
    labels = load_labels(put('a.csv', f'{CLEAN}b.jpg,{cell},1,2,3,4'))
    assert 'line 3: the class looks like an empty cell' in labels.notes[0]


def test_the_name_of_a_file_is_no_name_of_a_class(put):
    labels = load_labels(put('a.csv', 'name,image_id,class,x1,y1,x2,y2\na.jpg,a,3,1,2,3,4'))
    assert labels.class_names == ('3',)


def test_a_detector_may_mean_the_centre_by_x_and_y_so_their_reading_is_told(put):
    labels = load_labels(put('a.csv', 'image,class,x,y,w,h,conf\na.jpg,pear,9,9,4,4,0.5'))
    assert any('x and y are read as the top left corner' in note for note in labels.notes)
