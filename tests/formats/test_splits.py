"""Splits in each tool's layout, on their way to YOLO."""

import json
from pathlib import Path

import pytest

from mmcompletr import formats
from mmcompletr.annotations import InputError
from mmcompletr.formats.loading import load_labels

BOX, OTHER_BOX = [10, 5, 20, 30], [40, 5, 20, 30]
ROW = '0 0.2 0.4 0.2 0.6'
VOC = """<annotation><filename>a.jpg</filename><size><width>100</width><height>50</height></size>
<object><name>pear</name><bndbox><xmin>10</xmin><ymin>5</ymin><xmax>30</xmax><ymax>35</ymax></bndbox>
</object></annotation>"""
TABLE = 'filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,100,50,pear,10,5,30,35'


def splits(labels):
    return {image.file_name: image.split for image in labels.images}


def exported(cli, arguments):
    """The contents of each split's images in a YOLO export."""
    status, printed = cli(f'convert {arguments} --to yolo --out out')
    assert status == 0, printed
    return {
        listing.stem: [Path('out', line).read_bytes() for line in listing.read_text().splitlines()]
        for listing in Path('out').glob('*.txt')
    }


@pytest.mark.parametrize('images', ['', '--images set'])
@pytest.mark.parametrize('given', ['set', 'set/train set/valid set/test'])
@pytest.mark.parametrize('name', ['_annotations.coco.json', '_annotations.csv', 'a.xml', 'a.txt'])
def test_roboflows_folders_are_splits_although_their_images_have_one_name(
    put, photo, coco, cli, name, given, images
):
    content = {'.json': coco(BOX), '.csv': TABLE, '.xml': VOC, '.txt': ROW}[Path(name).suffix]
    expected = {}
    for folder, split in (('train', 'train'), ('valid', 'val'), ('test', 'test')):
        put(f'set/{folder}/{name}', content)
        put(f'set/{folder}/_darknet.labels', 'pear')
        expected[split] = [photo(f'set/{folder}/a.jpg').read_bytes()]
    assert exported(cli, f'{given} {images}') == expected
    assert load_labels(given.split()).annotators == ()


@pytest.mark.parametrize(
    ('train', 'val'),
    [
        ('instances_train2017', 'instances_val2017'),
        ('instances_Train', 'instances_Validation'),
        ('pears_train', 'valid_v2'),
    ],
)
def test_files_named_after_splits_find_their_own_images(put, photo, coco, cli, train, val):
    put(f'set/annotations/{train}.json', coco(BOX))
    put(f'set/annotations/{val}.json', coco(OTHER_BOX))
    expected = {s: [photo(f'set/images/{s}2017/a.jpg').read_bytes()] for s in ('train', 'val')}
    assert exported(cli, 'set') == expected
    assert Path('out/labels/val2017/a.txt').read_text().startswith('0 0.5 ')


@pytest.mark.parametrize('content', ['', '// comment\n{"images": []}'])
def test_a_damaged_split_is_not_passed_over(put, coco, content):
    put('set/train.json', coco(BOX))
    put('set/val.json', content)
    with pytest.raises(InputError, match=r'val.json: not valid JSON'):
        load_labels('set')


def test_without_images_namesakes_get_their_split_in_front(put, coco):
    labels = load_labels([put('train.json', coco(BOX)), put('val.json', coco(BOX))])
    assert splits(labels) == {'train/a.jpg': 'train', 'val/a.jpg': 'val'}


def test_annotators_stay_annotators_beside_their_splits(put, coco):
    paths = [
        put(f'{who}/{split}.json', coco(BOX, images=[f'{split}.jpg']))
        for who in ('ann', 'bo')
        for split in ('train', 'val')
    ]
    for labels in (load_labels(paths), load_labels(['ann', 'bo'])):
        assert labels.annotators == ('ann', 'bo')
        assert splits(labels) == {'train.jpg': 'train', 'val.jpg': 'val'}


def test_a_name_alone_makes_no_split(put, coco):
    assert splits(load_labels(put('test.json', coco(BOX)))) == {'a.jpg': None}
    labels = load_labels([put(f'test/{who}.json', coco(BOX)) for who in ('ann', 'val')])
    assert (labels.annotators, splits(labels)) == (('ann', 'val'), {'a.jpg': None})


def test_an_image_of_two_splits_is_validated_on_unless_their_boxes_differ(put, photo, coco):
    photo('photos/a.jpg')
    paths = [put('train.json', coco(BOX)), put('val.json', coco(BOX))]
    labels = load_labels(paths, 'photos')
    assert (splits(labels), len(labels.boxes)) == ({'a.jpg': 'val'}, 1)
    put('val.json', coco(OTHER_BOX))
    with pytest.raises(InputError, match='Two splits give different boxes'):
        load_labels(paths, 'photos')


def test_cvats_subsets_keep_their_frames_apart_there_and_back(put, photo):
    subsets = ('Train', 'Validation', 'night')
    frames = ''.join(f'<image name="f.png" subset="{subset}"/>' for subset in subsets)
    for subset in subsets:
        photo(f'images/{subset}/f.png')
    labels = load_labels(put('a.xml', f'<annotations>{frames}</annotations>'), 'images')
    assert [(i.path.parent.name, i.split) for i in labels.images] == [
        ('Train', 'train'),
        ('Validation', 'val'),
        ('night', None),
    ]
    formats.write(labels, Path('out.xml'), 'cvat')
    assert all(f'name="f.png" subset="{s}"' in Path('out.xml').read_text() for s in subsets)


def test_cvats_tasks_of_two_subsets_are_no_annotators(put):
    meta = '<meta><task><subset>{}</subset></task></meta>'
    task = f'<annotations>{meta}<image name="f.png"/></annotations>'
    labels = load_labels([put('1.xml', task.format('Train')), put('2.xml', task.format('Test'))])
    assert (labels.annotators, splits(labels)) == ((), {'1/f.png': 'train', '2/f.png': 'test'})


def test_vocs_image_sets_give_the_splits_also_of_unlabelled_images(put, photo):
    for stem in 'abc':
        photo(f'voc/JPEGImages/{stem}.jpg')
        photo(f'voc/SegmentationClass/{stem}.png')
    for stem in 'ab':
        put(f'voc/Annotations/{stem}.xml', VOC.replace('a.jpg', f'{stem}.jpg'))
    for name, stems in {'trainval': 'a\nb', 'val': 'b', 'test': 'c', 'pear_test': 'a'}.items():
        put(f'voc/ImageSets/Main/{name}.txt', stems)
    formats.write(labels := load_labels('voc'), Path('out'), 'voc')
    assert splits(labels) == {'a.jpg': 'train', 'b.jpg': 'val', 'c.jpg': 'test'}
    assert splits(load_labels('out')) == splits(labels)


def test_the_folders_of_label_files_are_splits_wherever_the_images_lie(put, photo):
    for split, stem in (('train', 'a'), ('valid', 'b')):
        put(f'set/{split}/{stem}.xml', VOC)
        photo(f'photos/{stem}.jpg')
    assert splits(load_labels('set', 'photos')) == {'a.jpg': 'train', 'b.jpg': 'val'}


def test_a_splits_images_may_lie_deeper_in_its_folder(put, photo, coco):
    for split in ('train', 'validation'):
        put(f'set/{split}/labels.json', coco(BOX))
        photo(f'set/{split}/data/a.jpg')
    assert splits(load_labels('set')) == {
        'train/data/a.jpg': 'train',
        'validation/data/a.jpg': 'val',
    }


def test_a_tables_column_gives_the_splits(put):
    table = 'image,class,x1,y1,x2,y2,subset\na,pear,1,2,3,4,TRAIN\na,pear,1,2,3,4,valid'
    assert splits(load_labels(put('a.csv', table))) == {'a': 'train', 'valid/a': 'val'}


@pytest.mark.parametrize('elsewhere', [False, True])
@pytest.mark.parametrize(
    'files',
    [
        {'data.yaml': 'train: one/images\nval: two/images'},
        {'data.yaml': 'train: ../one/images\nvalid: ../two/images\ntest: ../gone/images'},
        {'data.yaml': 'train: set/one/images\nValidation: ../set/two/images/'},
        {'data.yaml': 'path: /gone\ntrain: /content/x/one/images\nval: C:\\x\\two\\images'},
        {'data.yaml': 'train: .\nval: [two]\ntest: two'},
        {'data.yaml': 'train: one\nval: two/list.txt', 'two/list.txt': './images/a.jpg'},
        {'data.yaml': 'train: one\nval: data/v.txt', 'v.txt': '/gone/two/images/a.jpg\r\n'},
        {
            'obj.data': 'train = data/t.txt\nvalid = data/v.txt',
            't.txt': 'data/one/images/a.jpg',
            'v.txt': 'data/two/images/a.jpg',
        },
        {'train.txt': 'one/images/a.jpg', 'valid.txt': 'two/images/a.jpg'},
    ],
)
def test_yolos_paths_are_understood_wherever_they_were_written(put, photo, files, elsewhere):
    for folder in ('one', 'two'):
        photo(f'photos/{folder}/a.jpg' if elsewhere else f'set/{folder}/images/a.jpg')
        put(f'set/{folder}/labels/a.txt', ROW)
    put('set/obj.names', 'pear')
    for name, content in files.items():
        put(f'set/{name}', content + '\nnames: [pear]' * (name == 'data.yaml'))
    labels = load_labels('set', 'photos' if elsewhere else None)
    assert list(splits(labels).values()) == ['train', 'val']


def test_a_yaml_may_validate_on_its_training_images_or_name_a_missing_folder(put, photo):
    photo('set/images/a.jpg')
    put('set/labels/a.txt', ROW)
    for val, warned in (('images', False), ('images/val', True)):
        labels = load_labels(put('set/data.yaml', f'train: images\nval: {val}\nnames: [pear]'))
        assert splits(labels) == {'a.jpg': 'train'}
        assert any('holds none of the images' in note for note in labels.notes) == warned


@pytest.mark.parametrize(
    ('line', 'result'),
    [
        ('fuse train.json val.json --out run', 'run/fused.json'),
        ('sample train.json val.json --share 0.5 --out out.json', 'out.json'),
        ('simulate train.json val.json --out out.json', 'out.json'),
    ],
)
def test_splits_survive_the_commands(put, coco, cli, line, result):
    put('train.json', coco(BOX))
    put('val.json', coco(BOX, images=['b.jpg']))
    assert cli(line)[0] == 0
    images = json.loads(Path(result).read_text())['images']
    assert {image['file_name']: image['split'] for image in images} == {
        'a.jpg': 'train',
        'b.jpg': 'val',
    }


def test_val_keeps_a_copy_of_a_photo_on_its_side(put, photo, coco, cli):
    names = [photo(f'photos/{i}.jpg', seed=i // 2).name for i in range(10)]
    put('a.json', coco(*({'bbox': BOX, 'image_id': i + 1} for i in range(10)), images=names))
    contents = exported(cli, 'a.json --images photos --val 0.4')
    assert (len(contents['train']), len(contents['val'])) == (6, 4)
    assert set(contents['train']).isdisjoint(contents['val'])
