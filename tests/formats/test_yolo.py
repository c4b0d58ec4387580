from pathlib import Path

import pytest
import yaml

from mmcompletr import formats
from mmcompletr.annotations import InputError
from mmcompletr.formats.loading import load_labels

ROW = '1 0.2 0.4 0.2 0.6\n'
BOX = ('pear', 10, 5, 20, 30)


@pytest.fixture
def dataset(put, photo):
    def dataset(row=ROW, settings='names: [fig, pear]'):
        photo('set/images/a.jpg')
        put('set/labels/a.txt', row)
        return put('set/data.yaml', settings).parent

    return dataset


@pytest.mark.parametrize(
    'row',
    [
        ROW,
        '\ufeff\r\n' + ROW.replace('\n', ' \r\n\r\n'),
        ROW.replace(' ', '\t'),
        ROW.replace(' ', ','),
        ROW.replace(' ', ', '),
        ROW.replace('.', ','),
        ROW.replace(' ', ';').replace('.', ','),
        '1.0 2e-1 .4 0.2 0.6',
        '1 0.1 0.1 0.3 0.2 0.2 0.7',
    ],
)
def test_every_way_to_write_a_row_gives_the_same_box(dataset, rows, row):
    assert rows(load_labels(dataset(row))) == [('a.jpg', *BOX)]


@pytest.mark.parametrize(
    ('settings', 'names'),
    [
        ('\ufeffNames:\r\n  1: pear\r\n  "0": fig\r\n', ('fig', 'pear')),
        ('path: /gone\nnames: [no, 01]', ('no', '01')),
        ('nc: "2"', ('0', '1')),
    ],
)
def test_class_names_stay_text(dataset, settings, names):
    assert load_labels(dataset(settings=settings) / 'data.yaml').class_names == names


@pytest.mark.parametrize(
    ('changes', 'message'),
    [
        ({'row': ROW + '2 0.5 0.5 0.1 0.1'}, r'a.txt, line 2: unknown class \(number 2 of 2'),
        ({'row': '1 20 20 20 30'}, 'shares of the image, not pixels'),
        ({'row': '1 0.2 0.4 0.2 0.6 0.5 inf'}, 'line 1: a value is not finite'),
        ({'row': '1 0.2 0.4 0.2'}, 'found 3 values'),
        ({'row': 'class x y w h\n' + ROW}, "line 1: the class must be a number .found 'class'"),
        ({'settings': 'names: [fig'}, 'data.yaml: not valid YAML'),
        ({'settings': '- ' * 5000}, 'nested too deeply'),
        ({'settings': 'train: images'}, 'no "names" list'),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(dataset, changes, message):
    with pytest.raises(InputError, match=message):
        load_labels(dataset(**changes))


def test_classes_without_names_keep_their_numbers(dataset):
    (dataset('10 0.5 0.5 0.1 0.1\n2 0.5 0.5 0.1 0.1') / 'data.yaml').unlink()
    assert load_labels('set').boxes.label.tolist() == [10, 2]


def test_a_sixth_column_is_a_score_and_keypoints_are_not_a_polygon(dataset, rows):
    assert load_labels(dataset(ROW.strip() + ' 0.75')).boxes.score.tolist() == [0.75]
    posed = dataset(ROW.strip() + ' 0.9 0.9', 'names: [fig, pear]\nkpt_shape: [1, 2]')
    assert rows(load_labels(posed)) == [('a.jpg', *BOX)]


TURNED = '1 0.1 0.2 0.25 0.1 0.3 0.6 0.15 0.7'


@pytest.mark.parametrize(
    ('shape', 'ends', 'score', 'tracks'),
    [
        (ROW, ['0', '1'], 1, [0, 1]),
        (ROW, ['1', '1'], 1, [None, None]),
        (ROW, ['0.75 1', '0.75 17'], 0.75, [1, 17]),
        (ROW, ['0.75 1'], 0.75, [1]),
        (TURNED, ['', ''], 1, [None, None]),
        (TURNED, ['0.75'], 0.75, [None]),
        (TURNED, ['4', '5'], 1, [4, 5]),
        (TURNED, ['0.75 1'], 0.75, [1]),
        (ROW, ['0.2 0.2 2', '0 0 0'], 1, [None, None]),
        (ROW, ['0.2 0.2 2 0.9 0.9 1 0.75'], 0.75, [None]),
    ],
)
def test_what_follows_the_shape_is_told_apart(dataset, rows, shape, ends, score, tracks):
    labels = load_labels(dataset(''.join(f'{shape.strip()} {end}\n' for end in ends)))
    assert rows(labels) == [('a.jpg', *BOX)] * len(ends)
    assert set(labels.boxes.score) == {score}
    attributes = [(extra or {}).get('attributes', {}) for extra in labels.boxes.extra]
    assert [each.get('track_id') for each in attributes] == tracks


@pytest.mark.parametrize('angles', [['1.57', '0.2'], ['-30', '10'], ['45', '45']])
def test_an_angle_is_neither_a_score_nor_a_track(dataset, angles):
    with pytest.raises(InputError, match='not by an angle'):
        load_labels(dataset(''.join(f'{ROW.strip()} {angle}\n' for angle in angles)))


def test_rows_that_fit_both_poses_and_polygons_need_a_word_in_the_yaml(dataset, rows):
    doubtful = f'{ROW.strip()} 0.15 0.2 0.25 0.3 0.2 0.5\n' * 2
    with pytest.raises(InputError, match='kpt_shape'):
        load_labels(dataset(doubtful))
    outline = rows(load_labels(dataset(doubtful, 'names: [fig, pear]\ntask: segment')))[0]
    assert outline == ('a.jpg', 'pear', 15, 10, 10, 20)


@pytest.mark.parametrize(
    ('listed', 'name'), [('pear\nfig', 'pear'), ('fig\npear', 'pear'), ('fig\nquince', 'quince')]
)
def test_label_studios_ids_count_unless_the_classes_were_renamed_since(
    dataset, put, rows, listed, name
):
    (dataset() / 'data.yaml').unlink()
    put('set/classes.txt', listed)
    put('set/notes.json', {'categories': [{'id': 0, 'name': 'fig'}, {'id': 1, 'name': 'pear'}]})
    assert {rows(load_labels(given))[0][1] for given in ('.', 'set', 'set/labels')} == {name}


def test_two_folders_that_number_their_classes_differently_are_not_mixed_up(put, photo, rows):
    for split, classes in (('train', 'fig\npear'), ('val', 'pear\nfig')):
        put(f'set/{split}/classes.txt', classes)
        put(f'set/{split}/a.txt', ROW)
        photo(f'set/{split}/a.jpg')
    with pytest.raises(InputError, match='differ'):
        load_labels('set')
    assert [row[1] for row in rows(load_labels(['set/train', 'set/val']))] == ['pear', 'fig']


def test_a_label_file_may_have_any_name_and_a_readme_is_none(put, photo, rows):
    for stem in ('test', 'row%201'):
        photo(f'set/{stem}.jpg')
        put(f'set/{stem}.txt', ROW)
    put('set/classes.txt', 'fig\npear')
    put('set/how we drew.txt', '2024: fallen fruit is left out')
    assert rows(load_labels('set')) == [('row%201.jpg', *BOX), ('test.jpg', *BOX)]


def test_a_trainers_plots_and_predictions_are_no_part_of_the_dataset(put, photo):
    for name in ('train/images/a', 'runs/detect/predict/a', 'tries/first/plot', 'logo'):
        photo(f'set/{name}.jpg')
    for name in ('train/labels/a', 'runs/detect/predict/labels/a', 'guesses/labels/a'):
        put(f'set/{name}.txt', ROW)
    photo('set/guesses/a.jpg')
    labels = load_labels(put('set/data.yaml', 'train: train/images\nnames: [fig, pear]'))
    assert ([image.file_name for image in labels.images], len(labels.boxes)) == (
        ['train/images/a.jpg'],
        1,
    )


def test_a_jfif_is_read_and_exported_under_a_suffix_that_ultralytics_loads(dataset):
    folder = dataset()
    Path('set/images/a.jpg').rename('set/images/a.jfif')
    formats.write(load_labels(folder), Path('out'), 'yolo')
    assert Path('out/train.txt').read_text() == './images/a.jpg\n'


@pytest.mark.parametrize(('boxes', 'end'), [(3, "data.yaml'"), (301, "data.yaml' max_det=602")])
def test_the_command_that_trains_has_room_for_every_box(dataset, boxes, end):
    notes = formats.write(load_labels(dataset(ROW * boxes)), Path('my set'), 'yolo')
    assert notes[-1].endswith(f"yolo detect train model=yolo11n.pt 'data=my set/{end}")


def test_an_empty_file_is_a_negative_and_no_file_is_unlabelled(dataset, put, photo):
    put('set/labels/empty.txt', '')
    photo('set/images/empty.jpg')
    photo('set/images/unopened.jpg')
    labels = load_labels(dataset())
    states = {image.file_name: image.complete for image in labels.images}
    assert states == {'a.jpg': False, 'empty.jpg': True, 'unopened.jpg': False}
    formats.write(labels, Path('out'), 'yolo')
    assert sorted(path.name for path in Path('out/labels').iterdir()) == ['a.txt', 'empty.txt']
    assert 'unopened' not in Path('out/train.txt').read_text()


def test_roboflows_splits_stay_apart(put, photo):
    for split in ('train', 'valid'):
        photo(f'set/{split}/images/a_jpg.rf.9f.jpg')
        put(f'set/{split}/labels/a_jpg.rf.9f.txt', ROW)
    put('set/README.roboflow.txt', 'Exported')
    put('set/data.yaml', 'train: ../train/images\nval: ../valid/images\nnames: [fig, pear]')
    formats.write(load_labels('set'), Path('out'), 'yolo')
    settings = yaml.safe_load(Path('out/data.yaml').read_text())
    assert settings == {'train': 'train.txt', 'val': 'val.txt', 'names': {0: 'fig', 1: 'pear'}}
    assert Path('out/val.txt').read_text() == './images/valid/a_jpg.rf.9f.jpg\n'
    assert Path('out/labels/valid/a_jpg.rf.9f.txt').read_text() == ROW
    assert [image.split for image in load_labels('out').images] == ['train', 'val']


def test_the_yaml_may_stand_apart_from_its_dataset(dataset, put, rows):
    dataset()
    settings = put('configs/fruit.yaml', 'path: ../set\nnames: [fig, pear]')
    assert rows(load_labels(settings)) == [('a.jpg', *BOX)]


def test_classes_txt_with_images_elsewhere(put, photo, rows):
    put('set/classes.txt', 'fig\r\npear\r\n')
    put('set/1a2b3c4d-%61.txt', ROW)
    put('set/notes.json', {})
    with pytest.raises(InputError, match='Give --images'):
        load_labels('set')
    labels = load_labels('set', photo('photos/a.jpg', (50, 100), orientation=6).parent)
    assert rows(labels) == [('a.jpg', *BOX)]
    assert any('only one answer for each image' in note for note in labels.notes)


def test_rows_are_what_ultralytics_accepts_and_images_are_copies(put, photo, coco):
    source = put('a.json', coco({'bbox': [-10, 0, 30, 60], 'score': 0.5, 'iscrowd': 1}))
    original = photo('photos/a.jpg')
    notes = formats.write(load_labels(source, 'photos'), Path('out'), 'yolo')
    assert Path('out/labels/a.txt').read_text() == '0 0.1 0.5 0.2 1\n'
    assert not Path('out/images/a.jpg').samefile(original)
    assert Path('out/images/a.jpg').read_bytes() == original.read_bytes()
    assert {'YOLO cannot hold crowd flags (1 box).'} < set(notes)
    assert notes[0].startswith('Clipped 1 box')


def test_a_row_edited_after_writing_counts_as_drawn(put, coco):
    found = {'bbox': [10, 5, 20, 30], 'score': 0.5, 'attributes': {'origin': 'completed'}}
    formats.write(load_labels(put('a.json', coco(found))), Path('out'), 'yolo')
    put('out/labels/a.txt', '0 0.5 0.5 0.1 0.1\n' + Path('out/labels/a.txt').read_text())
    assert load_labels('out').boxes.score.tolist() == [1, 0.5]


@pytest.mark.parametrize('images', [None, 'set'])
@pytest.mark.parametrize(
    ('home', 'entry'),
    [
        ('{}', 'images'),
        ('{}', '/content/pears/images'),
        ('{}/train', 'images/train'),
        ('train/{}', '../train/images'),
        ('{}', 'train.txt'),
    ],
)
@pytest.mark.parametrize(
    'old',
    [
        ['labels_old/a.txt'],
        ['labels/backup/a.txt'],
        ['old/labels/a.txt', 'old/images/a.jpg'],
        ['old/labels/b.txt', 'old/images/b.jpg', 'old/images/c.jpg'],
    ],
)
def test_a_dataset_is_what_its_yaml_names(put, photo, images, home, entry, old):
    image = photo(f'set/{home.format("images")}/a.jpg')
    put(f'set/{home.format("labels")}/a.txt', ROW)
    put('set/train.txt', './images/a.jpg')
    put('set/data.yaml', f'train: {entry}\nval: {entry}\nnames: [fig, pear]')
    for name in old:
        photo(f'set/{name}') if name.endswith('jpg') else put(f'set/{name}', '0 0.5 0.5 0.1 0.1')
    labels = load_labels('set', images)
    assert ([each.path for each in labels.images], labels.boxes.label.tolist()) == ([image], [1])


@pytest.mark.parametrize('split', ['train', 'val', 'test'])
def test_a_path_that_matches_nothing_is_told_and_costs_no_labels(dataset, split):
    entries = {'train': 'images', 'val': 'images', split: 'images/gone'}
    labels = load_labels(dataset(settings=yaml.dump({**entries, 'names': ['fig', 'pear']})))
    assert len(labels.boxes) == 1
    assert any(f'none of the images ({split}: images/gone)' in note for note in labels.notes)
