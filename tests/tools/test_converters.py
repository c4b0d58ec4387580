import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mmcompletr.apis.configs import config_path, load_config
from mmcompletr.formats.loading import load_labels
from tests.tools import layouts

SRC = Path('src')


@pytest.fixture
def convert(tool):
    return lambda name, *arguments: tool(f'dataset_converters/{name}.py', *arguments)


def dataset_config(name):
    return load_config(config_path(f'_base_/datasets/{name}'))


def splits(name):
    """The training and the test set, read from where the set's config has them."""
    cfg = dataset_config(name)
    root = Path(cfg.data.data_root)
    images = root / cfg.data.data_prefix.img
    return [load_labels(root / each.ann_file, images) for each in (cfg.train_set, cfg.test_set)]


def names(labels):
    return [image.file_name for image in labels.images]


@pytest.mark.parametrize('name', ['bees', 'crowdhuman', 'coco', 'lvis_dense', 'voc', 'vindr_cxr'])
def test_missing_data_says_where_to_get_it(name, convert, capsys):
    assert convert(name, 'nowhere') == 2
    url = dataset_config(name).data.missing_hint.split(' from ')[1].split(',')[0]
    assert url in capsys.readouterr().err
    assert not Path('data').exists()


def test_bees_are_the_densest_images_without_pollen(convert):
    for count in range(8):
        layouts.picture(SRC / f'ML-Data/{count}.jpg')
        objects = [('bee', 1, 2.5, 11, 12, 0)] * count + [('pollen', 3, 3, 5, 5, 0)] * (
            16 - 2 * count
        )
        layouts.voc_file(SRC / f'ML-Data/{count}.xml', objects)
    assert convert('bees', SRC, '--densest', 5) == 0
    train, test = splits('bees')
    assert sorted(names(train) + names(test)) == [f'{count}.jpg' for count in range(3, 8)]
    assert (len(test.images), train.class_names) == (1, ('bee',))
    assert train.boxes.xywh[0].tolist() == [1, 2.5, 10, 9.5]

    assert convert('bees', SRC / 'ML-Data', '--densest', 4, '--classes', 'bee', 'pollen') == 0
    assert splits('bees')[0].class_names == ('bee', 'pollen')
    assert sorted(path.stem for path in Path('data/bees/images').iterdir()) == list('0123')


def write_crowdhuman(last_line=''):
    seen = [2, 2, 8, 8]
    boxes = [
        dict(tag='person', fbox=[-10, 30, 30, 50], vbox=seen),
        dict(tag='person', fbox=seen, vbox=seen, extra=dict(ignore=1)),
        dict(tag='mask', fbox=seen, vbox=seen, extra=dict(box_id=2)),
        dict(tag='person', fbox=[200, 0, 9, 9], vbox=seen, extra=dict(ignore=0)),
    ]
    for split, id in (('train', '1,a'), ('val', '1,b')):
        layouts.picture(SRC / f'Images/{id}.jpg')
        line = json.dumps(dict(ID=id, gtboxes=boxes))
        layouts.write(SRC / f'annotation_{split}.odgt', f'{line}\n\n{last_line}')


def test_crowdhuman_is_clipped_and_keeps_its_ignored_regions(convert, capsys):
    write_crowdhuman()
    assert convert('crowdhuman', SRC) == 0
    assert 'cut 1 box at the edge of the image, and left out 1' in capsys.readouterr().err
    train, test = splits('crowdhuman')
    assert (names(train), names(test)) == (['1,a.jpg'], ['1,b.jpg'])
    assert train.boxes.xywh[0].tolist() == [0, 30, 20, 34]
    assert train.boxes.crowd.tolist() == [False, True, True]
    assert convert('crowdhuman', SRC, '--box', 'vbox') == 0
    assert splits('crowdhuman')[0].boxes.xywh.tolist() == [[2, 2, 8, 8]] * 4


@pytest.mark.parametrize(
    ('line', 'cause'),
    [
        ('{"ID": "1,c", "gtb', 'not valid JSON'),
        ('{"ID": "1,c", "gtboxes": []}', 'the image is missing'),
        ('{"ID": "1,b", "gtboxes": [{"fbox": [1, 2]}]}', 'fbox must hold 4 numbers'),
        ('{"ID": "1,b", "gtboxes": [{"fbox": [1, 2, 3, NaN]}]}', 'not finite'),
    ],
)
def test_a_bad_line_of_crowdhuman_is_named(line, cause, convert, capsys):
    write_crowdhuman(line)
    assert convert('crowdhuman', SRC) == 2
    message = capsys.readouterr().err
    assert 'annotation_train.odgt, line 3' in message
    assert cause in message


def test_coco_is_linked_even_into_its_own_folder(convert):
    root = Path('data/coco')
    layouts.coco(root, [dict(kite=2, dog=-1), {}], [dict(dog=1)])
    before = {path: path.read_bytes() for path in root.rglob('*.*')}
    assert convert('coco', root) == convert('coco', root) == 0
    train, test = splits('coco')
    assert (names(train), names(test)) == (['t0.jpg', 't1.jpg'], ['v0.jpg'])
    assert train.boxes.crowd.tolist() == [False, False, True]
    assert 'segmentation' not in (root / 'train.json').read_text()
    assert (root / 'images/v0.jpg').readlink() == (root / 'val2017/v0.jpg').resolve()
    assert before == {path: path.read_bytes() for path in before}


def test_coco60_has_no_image_with_a_voc_class(convert):
    train = [dict(dog=1, kite=1), dict(kite=2), dict(kite=1, person=-1), dict(cup=1)]
    layouts.coco(SRC, train, [dict(tv=1), dict(cup=1)])
    assert convert('coco', SRC, '--subset', 'coco60') == 0
    train, test = splits('coco60')
    assert (names(train), names(test)) == (['t1.jpg', 't3.jpg'], ['v1.jpg'])
    assert [(each.id, each.name) for each in test.categories] == [(3, 'kite'), (7, 'cup')]
    assert train.boxes.label.tolist() == [0, 0, 1]


def test_coco_dense_has_the_most_crowded_of_vocs_classes(convert, capsys):
    # Pairs: cow 120, sheep 28, bird 21, boat 10, car 6, bus 3. Dogs are common, but alone.
    train = [dict(kite=30, cow=16), dict(sheep=8, bird=7), dict(boat=5, car=4, bus=3, person=-9)]
    layouts.coco(SRC, train + [dict(dog=1)] * 5, [dict(car=15), dict(kite=20), dict(dog=20)])
    assert convert('coco', SRC, '--subset', 'coco_dense') == 0
    train, test = splits('coco_dense')
    assert train.class_names == test.class_names == ('cow', 'sheep', 'bird', 'boat', 'car', 'bus')
    assert (names(train), names(test), len(train.boxes)) == (['t0.jpg', 't1.jpg'], ['v0.jpg'], 31)

    chosen = 'coco', SRC, '--subset', 'coco_dense', '--classes'
    assert convert(*chosen, 'dog', '--min-boxes', 1) == 0
    assert [len(each.images) for each in splits('coco_dense')] == [5, 1]
    assert convert(*chosen, 'dog') == convert(*chosen, 'dodo') == 2
    message = capsys.readouterr().err
    assert 'No box is left' in message
    assert "no class 'dodo'" in message


def test_lvis_dense_is_exhaustive_and_new_to_coco60(convert):
    others = [f'thing_{i}' for i in range(12)]
    train = {
        'train2017/1.jpg': dict(doughnut=30, grape=15),
        'train2017/2.jpg': dict(grape=-15, pea=-30),
        'train2017/3.jpg': dict.fromkeys(others, 2),
    }
    val = {'train2017/4.jpg': dict(grape=15, pea=-1), 'val2017/5.jpg': dict(grape=20)}
    for split, images in (('train', train), ('val', val)):
        content = layouts.coco_like(
            Path('coco'), ['doughnut', 'pea', 'grape', *others], images, True
        )
        layouts.write(SRC / f'lvis_v1_{split}.json', content)
    assert convert('lvis_dense', SRC, '--coco', 'coco') == 0
    train, test = splits('lvis_dense')
    assert train.class_names == ('grape', *others)
    assert len(train.categories) == dataset_config('lvis_dense').num_classes
    assert (names(train), names(test)) == (['1.jpg', '3.jpg'], ['4.jpg', '5.jpg'])


def test_the_tables_of_classes_use_the_sets_own_names(tool):
    import coco
    import lvis_dense
    import voc
    from mmdet.datasets import CocoDataset, LVISV1Dataset, VOCDataset

    assert len(set(CocoDataset.METAINFO['classes']) - set(coco.VOC_CLASSES)) == 60
    assert set(lvis_dense.COCO60_CLASSES.split()) <= set(LVISV1Dataset.METAINFO['classes'])
    assert VOCDataset.METAINFO['classes'] == voc.CLASSES


def test_voc_counts_from_1_and_ignores_the_difficult(convert):
    layouts.voc(SRC)
    assert convert('voc', SRC) == 0
    train, test = splits('voc')
    assert (names(train), names(test)) == (['1.jpg', '3.jpg'], ['2.jpg'])
    assert test.boxes.xywh.tolist() == [[0, 0, 40, 64], [50, 10, 40, 30]]
    assert test.boxes.crowd.tolist() == [False, True]
    assert [test.class_names[label] for label in test.boxes.label] == ['dog', 'cat']


def test_vindr_keeps_who_drew_and_who_only_looked(convert):
    layouts.physionet_vindr(SRC)
    assert convert('vindr_cxr', SRC, '--side', 0) == 0
    assert splits('vindr_cxr')[1].boxes.xyxy.tolist() == [[20, 10, 100, 90]]
    assert convert('vindr_cxr', SRC, '--side', 96) == 0
    train, test = splits('vindr_cxr')
    assert test.boxes.xyxy.tolist() == [[10, 5, 50, 45]]
    assert [train.annotators[who] for who in train.boxes.annotator] == ['R1', 'R2']
    assert train.viewers_by_image() == [['R3'], ['R1', 'R2']]
    inverted, plain = (np.asarray(Image.open(image.path)) for image in train.images)
    assert plain.shape == (64, 96)
    assert (plain[0, [0, -1]].tolist(), inverted[0, [0, -1]].tolist()) == ([255, 0], [0, 255])


def test_vindr_without_test_labels_holds_images_out_and_says_so(convert, capsys):
    layouts.kaggle_vindr(SRC)
    assert convert('vindr_cxr', SRC) == 0
    assert 'favours the method mv' in capsys.readouterr().err
    train, test = splits('vindr_cxr')
    assert (len(train.images), len(train.boxes)) == (5, 10)
    assert test.boxes.xyxy.tolist() == [[22, 12, 100, 90]]
    assert not set(names(train)) & set(names(test))

    (SRC / 'train/a.dicom').write_text('damaged')
    assert convert('vindr_cxr', SRC) == 2
    assert 'a.dicom cannot be read' in capsys.readouterr().err


def test_nothing_is_written_over_a_strangers_file_or_without_the_images(convert, capsys):
    layouts.coco(SRC, [dict(kite=1)], [dict(kite=1)])
    layouts.write(mine := Path('taken/train.json'), 'mine')
    assert convert('coco', SRC, '--out', 'taken') == 2
    assert (mine.read_text(), list(mine.parent.iterdir())) == ('mine', [mine])
    (SRC / 'val2017/v0.jpg').unlink()
    assert convert('coco', SRC) == 2
    assert 'lacks 1 image' in capsys.readouterr().err
    assert not Path('data').exists()
