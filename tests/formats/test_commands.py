"""`check`, `convert`, and how results are written."""

import subprocess
import sys
from pathlib import Path

import pytest

from mmcompletr.annotations import InputError
from mmcompletr.formats import FORMATS
from mmcompletr.formats.loading import load_labels
from mmcompletr.runs.outputs import write_result

BOX = [10, 5, 20, 30]


@pytest.fixture
def faulty(put, photo, coco):
    photo('photos/a.jpg')
    photo('photos/small.jpg', (10, 10))
    put('photos/broken.jpg', 'x')
    boxes = [
        [1, 2, 0, 4],
        [9, 9, -3, 4],
        [200, 2, 3, 4],
        [90, 2, 15, 4],
        [1, 2, float('nan'), 4],
        {'bbox': BOX, 'id': 1},
        {'bbox': BOX, 'category_id': 9},
        {'bbox': BOX, 'image_id': 9},
        [1, 2, 3],
    ]
    images = ['a.jpg', 'small.jpg', 'broken.jpg', 'gone.jpg', {'id': 1, 'file_name': 'b.jpg'}]
    categories = [{'id': 1, 'name': 'pear'}, {'id': 2, 'name': 'Pear '}]
    put('a.json', coco(*boxes, images=images, categories=categories))
    put('b.json', '{')


ERRORS = [
    'a.json, images[1], small.jpg: the sizes disagree (100 x 50 here, 10 x 10 as displayed)',
    'a.json, images[2], broken.jpg: the image is unreadable',
    'a.json, images[3], gone.jpg: the image is missing',
    'a.json, images[4]: duplicate image id (id 1)',
    'a.json, annotations[2]: the box lies wholly outside',
    'a.json, annotations[4]: a coordinate is not finite',
    'a.json, annotations[6]: unknown category (category_id 9)',
    'a.json, annotations[7]: unknown image (image_id 9)',
    'a.json, annotations[8]: bbox must hold 4 numbers',
    'b.json: not valid JSON',
]
WARNINGS = [
    'a.json, annotations[0]: the box is empty',
    'a.json, annotations[1]: the box ends before it starts',
    'a.json, annotations[3]: the box reaches outside',
    'a.json, annotations[5]: duplicate annotation id',
    'a.json, b.json: classes look alike, but are spelled differently and are kept apart '
    "('pear', 'Pear ')",
]


def test_check_lists_every_problem_at_once(faulty, cli):
    status, printed = cli('check a.json b.json --images photos')
    assert status == 2
    for line in [f'error: {e}' for e in ERRORS] + [f'warning: {w}' for w in WARNINGS]:
        assert line in printed
    assert '10 errors, 5 warnings' in printed


def test_loading_runs_the_same_checks(faulty):
    with pytest.raises(InputError, match='10 problems') as raised:
        load_labels(['a.json', 'b.json'], 'photos')
    assert all(error in str(raised.value) for error in ERRORS)


def test_blemished_boxes_stay_as_they_are_with_a_short_warning(put, coco):
    boxes = [[1, 2, 0, 4]] * 10 + [[-3, 2, 9, 4], [0, 0, 100.2, 50]]
    labels = load_labels(put('a.json', coco(*boxes)))
    assert labels.boxes.xywh.tolist() == boxes
    assert len(labels.notes) == 4
    assert '7 more like it' in labels.notes[2]


def test_check_counts_by_class_and_annotator(put, cli):
    rows = ['a,ann,pear,1,2,3,4', 'a,ann,pear,5,6,7,8', 'b,ann,,,,,', 'a,bo,fig,1,2,3,4', 'c,,,,,,']
    put('a.csv', '\n'.join(['image,annotator,class,x1,y1,x2,y2', *rows]))
    status, printed = cli('check a.csv')
    lines = [' '.join(line.split()) for line in printed.splitlines()]
    assert status == 0
    assert lines[0] == '3 boxes on 3 images: 1 with boxes, 1 checked and empty, 1 not yet labelled'
    assert {'pear 2 1', 'fig 1 1', 'ann 2 2', 'bo 1 1'} < set(lines)


@pytest.mark.parametrize('to', FORMATS)
def test_convert_with_images_and_back(put, photo, coco, cli, rows, to):
    names = ['a.jpg', 'sub/a.jpg']
    for name in names:
        photo(f'photos/{name}')
    put('a.json', coco(BOX, {'bbox': BOX, 'image_id': 2}, images=names))
    for _ in range(2):
        assert cli(f'convert a.json --images photos --to {to} --out new/out')[0] == 0
    assert rows(load_labels('new/out', 'photos')) == [(name, 'pear', *BOX) for name in names]


def test_format_overrides_recognition(put, cli):
    put('a.json', 'image,class,x1,y1,x2,y2\na,pear,1,2,3,4')
    assert cli('check a.json')[0] == 2
    assert cli('check a.json --format csv')[0] == 0


@pytest.mark.parametrize(
    ('to', 'out'),
    [
        ('cvat', 'set/labels/a.txt'),
        ('coco', 'set/data.yaml'),
        ('csv', 'set/images/a.jpg'),
        ('yolo', 'set'),
        ('voc', 'link'),
        ('voc', 'notes'),
    ],
)
def test_no_input_or_foreign_folder_is_overwritten(put, photo, cli, to, out):
    photo('set/images/a.jpg')
    put('set/labels/a.txt', '0 0.5 0.5 0.2 0.2')
    put('set/data.yaml', 'names: [pear]')
    put('notes/mine.txt', 'mine')
    Path('link').symlink_to('set')

    def contents():
        return {path: path.read_bytes() for path in Path().rglob('*') if path.is_file()}

    before = contents()
    assert cli(f'convert set --to {to} --out {out}')[0] == 2
    assert contents() == before


@pytest.mark.parametrize(
    'line', ['convert a.json --to cvat', 'sample a.json --share 1', 'simulate a.json']
)
def test_a_file_in_the_way_is_kept_and_our_own_repeat_is_not(put, coco, cli, line):
    put('a.json', coco(BOX))
    put('thesis.txt', 'mine')
    assert 'kept as thesis.txt.bak' in cli(f'{line} --out thesis.txt')[1]
    assert 'kept as' not in cli(f'{line} --out thesis.txt')[1]
    assert {path.name: path.read_text() for path in Path().glob('*.bak')} == {
        'thesis.txt.bak': 'mine'
    }


def test_only_the_edited_files_of_an_exported_folder_are_kept(put, coco, cli):
    for x in (1, 2):
        boxes = ({'bbox': [x, 2, 3, 4], 'image_id': i} for i in (1, 2))
        put('a.json', coco(*boxes, images=['a.jpg', 'b.jpg']))
        printed = cli('convert a.json --to yolo --out out')[1]
        put('out/labels/b.txt', 'corrected')
    assert 'kept as b.txt.bak' in printed
    assert {path.name: path.read_text() for path in Path().rglob('*.bak')} == {
        'b.txt.bak': 'corrected'
    }


def test_writing_a_folder_again_removes_only_our_stale_files(put, coco):
    write_result(load_labels(put('a.json', coco(BOX))), Path('run'), 'completed', 'voc')
    put('run/completed-voc/mine.txt', 'mine')
    labels = load_labels(put('b.json', coco(BOX, images=['b.jpg'])))
    write_result(labels, Path('run'), 'completed', 'voc')
    assert [path.name for path in Path('run/completed-voc/Annotations').iterdir()] == ['b.xml']
    assert Path('run/completed-voc/mine.txt').exists()
    with pytest.raises(InputError, match='would overwrite the input'):
        write_result(load_labels('run/completed.json'), Path('run'), 'completed')


@pytest.mark.parametrize('to', ['yolo', 'voc'])
def test_names_cannot_leave_the_folder_or_share_a_label_file(put, coco, cli, to):
    names = ['../../a.jpg', 'C:\\photos\\x\\b.jpg', 'C:\\photos\\y\\b.jpg']
    put('a.json', coco(*({'bbox': BOX, 'image_id': i} for i in (1, 2, 3)), images=names))
    assert cli(f'convert a.json --to {to} --out deep/er/out')[0] == 0
    written = sorted(image.file_name for image in load_labels('deep/er/out').images)
    assert written == ['a.jpg', 'x/b.jpg', 'y/b.jpg']
    put('b.json', coco(BOX, images=['a.jpg', 'a.png']))
    assert 'would share one label file' in cli(f'convert b.json --to {to} --out other')[1]


def test_the_light_commands_import_no_torch(put, coco, pytestconfig):
    source = put('a.json', coco(BOX)).resolve()
    script = (
        'import sys; from mmcompletr.cli.main import main;'
        'assert main(["check", sys.argv[1]]) == 0;'
        'assert main(["convert", sys.argv[1], "--to", "voc", "--out", sys.argv[2]]) == 0;'
        'assert not {"torch", "mmengine", "scipy"} & sys.modules.keys()'
    )
    command = [sys.executable, '-c', script, source, source.with_name('voc')]
    subprocess.run(command, check=True, cwd=pytestconfig.rootpath)
