import csv
import json
import subprocess
import sys

import numpy as np
import pytest

from mmcompletr import formats
from mmcompletr.cli.main import main
from tests.fusion.scenes import A, B, C, drawn, orchard

HEADER = 'image_id,class_name,class_id,rad_id,x_min,y_min,x_max,y_max\n'
READINGS = HEADER + (
    'one,Nodule,8,R1,10,10,20,20\n'
    'one,Nodule,8,=R2,12,10,22,20\n'
    'one,No finding,14,R3,,,,\n'
    'two,No finding,14,R3,,,,\n'
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'readings.csv').write_text(READINGS)
    formats.write(orchard(6), tmp_path / 'clean.json', 'coco')
    return tmp_path


def run(command):
    return main(command.split())


def boxes_in(path):
    return json.loads(path.read_text())['annotations']


def annotators_in(out):
    rows = csv.DictReader((out / 'annotators.csv').read_text().splitlines())
    return {row['annotator']: row for row in rows}


def test_fuse_readings_with_no_finding(folder, capsys):
    assert run('fuse readings.csv --out out') == 0
    (box,) = boxes_in(folder / 'out/fused.json')
    assert box['bbox'] == pytest.approx([11, 10, 10, 10], abs=0.02)
    assert box['attributes']['origin'] == 'fused'
    people = annotators_in(folder / 'out')
    assert people.keys() == {'R1', "'=R2", 'R3'}
    assert [people['R3'][key] for key in ('images', 'boxes', 'spread')] == ['2', '0', '']
    assert float(people['R3']['miss_rate']) > float(people['R1']['miss_rate'])
    assert 'Coverage looks full' in capsys.readouterr().err
    assert 'Coverage looks full' in (folder / 'out/report.html').read_text(encoding='utf-8')


def test_three_files_with_three_apples_give_three_boxes(folder):
    for name, box in zip('abc', (A, B, C), strict=True):
        formats.write(drawn(('1', box)), folder / f'{name}.json', 'coco')
    assert run('fuse a.json b.json c.json --out out --to csv') == 0
    assert len(boxes_in(folder / 'out/fused.json')) == len(annotators_in(folder / 'out')) == 3
    assert (folder / 'out/fused-csv.csv').exists()


@pytest.mark.parametrize('method', ['bdc', 'bdc-paper', 'mv', 'wbf'])
def test_simulate_then_fuse(folder, method):
    assert run('simulate clean.json --out crowd.json --expert 4 --weak 1') == 0
    assert run(f'fuse crowd.json --out out --method {method}') == 0
    kept, candidates = (boxes_in(folder / f'out/{name}.json') for name in ('fused', 'candidates'))
    assert len(kept) == (len(candidates) if method == 'wbf' else pytest.approx(150, abs=5))
    assert len(candidates) > 160
    assert list(annotators_in(folder / 'out'))[-1] == 'simulated-weak-5'


def test_simulate_follows_its_seed(folder):
    for name, seed in (('a', 1), ('b', 1), ('c', 2)):
        assert run(f'simulate clean.json --out {name}.json --seed {seed}') == 0
    a, b, c = ((folder / f'{name}.json').read_bytes() for name in 'abc')
    assert a == b != c


def test_weights_come_from_a_file(folder):
    (folder / 'weights.json').write_text('{"R1": 3}')
    assert run('fuse readings.csv --out out --method wbf --weights weights.json') == 0
    assert boxes_in(folder / 'out/fused.json')[0]['bbox'] == [10.5, 10, 10, 10]


def test_the_user_hears_of_missing_authors(capsys):
    assert run('fuse clean.json --out out') == 0
    assert 'do not tell several annotators apart' in capsys.readouterr().err


def test_a_fused_box_has_its_nearest_member_s_outline_and_the_user_hears_of_it(folder, capsys):
    labels = drawn(('a', np.subtract(A, 1)), ('b', A), ('c', np.add(A, 1)), ('b', B))
    labels.boxes.extra[:] = [{'segmentation': [[i, 70, 80, 70, 80, 80]]} for i in range(4)]
    formats.write(labels, folder / 'outlined.json', 'coco')
    assert run('fuse outlined.json --out out --coverage partial') == 0
    assert [box['segmentation'][0][0] for box in boxes_in(folder / 'out/fused.json')] == [1, 3]
    assert 'those of 2 other drawn boxes' in capsys.readouterr().err


@pytest.mark.parametrize(
    ('command', 'message'),
    [
        ('fuse annotators.csv --out .', 'would overwrite the input'),
        ('fuse report --format csv --out .', 'would overwrite the input'),
        ('fuse readings.csv --out out --method wbf --weights clean.json', 'a number for each name'),
        ('simulate clean.json --out clean.json', 'would overwrite the input'),
        ('simulate clean.json --out x.json --share 10', 'at most 1'),
        ('simulate clean.json --out x.json --expert 0', 'at least one annotator'),
        ('simulate clean.json --out x.json --seed -1', 'seed'),
        ('simulate clean.json --out x.json --setting full --weak 2', 'either'),
    ],
)
def test_bad_input_changes_nothing(folder, capsys, command, message):
    for name in ('annotators.csv', 'report'):
        (folder / name).write_text(READINGS)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert run(command) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize('name', ['report/mine.txt', 'candidates.json', 'annotators.csv'])
def test_someone_elses_file_is_refused_before_anything_is_written(folder, capsys, name):
    (theirs := folder / 'out' / name).parent.mkdir(parents=True)
    theirs.write_text('theirs')
    assert run('fuse readings.csv --out out') == 2
    assert '`fuse` did not write' in capsys.readouterr().err
    assert [path for path in (folder / 'out').rglob('*') if path.is_file()] == [theirs]
    assert theirs.read_text() == 'theirs'


def test_fusing_again_replaces_its_own_result(folder):
    assert run('fuse readings.csv --out out') == 0
    assert run('fuse readings.csv --out out --method none') == 0
    assert len(boxes_in(folder / 'out/fused.json')) == 2


def test_fusing_imports_nothing_slow_that_it_does_not_need():
    script = (
        'import sys; from mmcompletr.cli.main import main; '
        "status = main(['fuse', 'readings.csv', '--out', 'out']); "
        "sys.exit(status or bool({'torch', 'scipy.ndimage'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, '-c', script]).returncode == 0


@pytest.mark.parametrize('method', ['bdc', 'bdc-paper', 'mv', 'wbf'])
def test_what_only_a_model_boxed_stays_a_models(folder, method):
    header = 'image,class,x,y,w,h,score\n'
    (folder / 'model.csv').write_text(f'{header}a,pear,1,1,9,9,0.4\na,pear,50,1,9,9,0.9')
    (folder / 'ann.csv').write_text(f'{header}a,pear,1,1,9,9,')
    assert run(f'fuse model.csv ann.csv --method {method} --out out') == 0
    boxes = sorted(boxes_in(folder / 'out/candidates.json'), key=lambda box: box['bbox'])
    assert [box['attributes']['origin'] for box in boxes] == ['fused', 'completed']
