"""A second run into a folder costs the user nothing that the first gave, or that they added."""

import json
import shlex
import shutil
from pathlib import Path

import pytest
from mmengine.runner import EpochBasedTrainLoop

from mmcompletr import formats
from mmcompletr.apis.configs import load_config
from mmcompletr.cli.main import exit_status
from mmcompletr.engine.runner import build_runner
from tests.runs.folders import COMPLETE, contents, result_in, run

SAME = f'{COMPLETE} --threshold 0.02'


@pytest.fixture
def epochs(monkeypatch):
    """Those that are trained, counted from 0."""
    trained, run_epoch = [], EpochBasedTrainLoop.run_epoch

    def counting(loop):
        trained.append(loop.epoch)
        run_epoch(loop)

    monkeypatch.setattr(EpochBasedTrainLoop, 'run_epoch', counting)
    return trained


def boxes_in(path):
    return len(formats.read(Path(path), Path('images')).boxes)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:5000])


def test_a_bad_device_leaves_the_result_as_it_was(finished):
    before = contents(finished)
    assert run(f'{COMPLETE} --seed 1 --device abacus') == 2
    assert contents(finished) == before


def test_a_stopped_retraining_keeps_the_old_model_and_the_answers(finished, epochs, monkeypatch):
    def stop_after_one(loop, run_epoch=EpochBasedTrainLoop.run_epoch):
        if loop.epoch:
            raise KeyboardInterrupt
        run_epoch(loop)

    review = dict(mmcompletr_review=1, images=[dict(file_name='2.png', complete=True)])
    Path('more.json').write_text(json.dumps(review))
    before = result_in(contents(finished))
    with monkeypatch.context() as patch:
        patch.setattr(EpochBasedTrainLoop, 'run_epoch', stop_after_one)
        assert run(f'{SAME} --seed 1 --review more.json') == 130
    after = result_in(contents(finished))
    assert b'2.png' in after.pop('events.jsonl')
    assert b'2.png' not in before.pop('events.jsonl', b'')
    assert after == before

    assert run(f'{SAME} --seed 1') == 0
    assert (finished / 'model.safetensors').read_bytes() != before['model.safetensors']
    assert not (finished / '.unfinished').exists()
    assert run(f'{SAME} --seed 1') == 0
    assert epochs == [0, 1]


def test_an_earlier_export_follows_the_labels(finished, capsys):
    assert boxes_in('run/completed-yolo') > 18
    assert run(f'{COMPLETE} --threshold 1 --to label-studio') == 0
    for name in ('completed.json', 'completed-yolo', 'completed-label-studio.json'):
        assert boxes_in(finished / name) == 18 + 1  # the review accepted one
    notes = capsys.readouterr().err
    assert f'{Path("run/completed-yolo")}, from an earlier --to yolo' in notes
    assert f'Set {Path("run/completed-label-studio.interface.xml")} as' in notes
    assert '.unfinished' not in notes + (finished / 'report.html').read_text('utf-8')
    assert not list(finished.rglob('*.bak'))


def test_a_command_in_a_note_names_the_published_export(finished, capsys):
    assert run("predict run --images new --out it's --threshold 0.02 --to yolo") == 0
    (command,) = (line for line in capsys.readouterr().err.splitlines() if 'data=' in line)
    assert "data=it's/completed-yolo/data.yaml" in shlex.split(command)


def test_an_export_that_is_an_input_stays_and_is_called_old(finished, capsys):
    before = contents('run/completed-yolo')
    assert run(f'{COMPLETE} --threshold 1 --review run/completed-yolo') == 0
    assert contents('run/completed-yolo') == before
    assert 'still holds earlier labels' in capsys.readouterr().err


def test_edited_files_are_kept_as_copies_and_others_stay(finished, capsys):
    edited = 'detector.py', 'completed-yolo/labels/0.txt'
    for name in (*edited, 'notes.txt', 'completed-yolo/labels.cache', 'completed-csv.csv'):
        (finished / name).write_text(f'my {name}')
    mine = {name: text for name, text in contents(finished).items() if text.startswith(b'my ')}
    assert run(SAME) == 0
    now = {name: text for name, text in contents(finished).items() if text.startswith(b'my ')}
    assert now == {f'{name}.bak' if name in edited else name: mine[name] for name in mine}
    notes = capsys.readouterr().err
    assert 'kept as detector.py.bak' in notes
    assert 'kept as 0.txt.bak' in notes


def test_a_users_folder_is_not_exported_into(finished, capsys):
    (finished / 'completed-voc').mkdir()
    (finished / 'completed-voc/mine.xml').touch()
    assert run(f'{SAME} --to voc') == 2
    assert 'completed-voc is in the way' in capsys.readouterr().err


def test_files_of_images_that_left_the_dataset_go(finished):
    labels = formats.read(Path('labels.json'))
    fewer = labels.replace(images=labels.images[:3], boxes=labels.boxes[labels.boxes.image < 3])
    formats.write(fewer, Path('labels.json'))
    shutil.rmtree(finished)
    Path('released').rename(finished)
    (old_boxes,) = finished.glob('report/boxes/*')
    assert run(SAME) == 0
    assert not list(finished.glob('completed-yolo/*/3.png'))
    assert not list(finished.glob('completed-yolo/*/3.txt'))
    assert len(list(finished.glob('report/pictures/*'))) == 3
    assert len(list(finished.glob('report/boxes/*'))) == 3
    assert not old_boxes.exists()


def test_a_released_folder_has_no_digests_so_its_changed_files_are_kept_once(finished):
    again = 'complete labels.json --images images --config brief.py --out released --threshold'
    Path('released/detector.py').write_text('mine')
    old = contents('released')
    assert run(f'{again} 1') == 0
    copies = {name: text for name, text in contents('released').items() if name.endswith('.bak')}
    assert {'detector.py.bak', 'completed-yolo/labels/2.txt.bak'} <= set(copies)
    assert all(text == old[name.removesuffix('.bak')] for name, text in copies.items())
    assert not any(name.startswith(('report', 'model')) for name in copies)
    assert run(f'{again} 0.3') == 0
    assert len(list(Path('released').rglob('*.bak'))) == len(copies)


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        (dict(format_version=99), 'newer mmcompletr'),
        (dict(files={'report/../../labels.json': None}), 'outside its folder'),
    ],
)
def test_a_record_that_cannot_be_followed_is_refused(finished, capsys, change, message):
    record = finished / 'run.json'
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    assert run(SAME) == 2
    assert message in capsys.readouterr().err


def test_the_detector_config_follows_its_run_but_may_leave_it(finished, finished_once):
    def places(config):
        cfg = load_config(config)
        return Path(cfg.train_dataloader.dataset.ann_file), Path(cfg.work_dir)

    moved = finished.rename("it's {{moved}} 图").resolve()
    Path('child.py').write_text(f'_base_ = {str(moved / "detector.py")!a}')
    assert places(moved / 'detector.py') == (moved / 'completed.json', moved / 'detector')
    assert places('child.py') == places(moved / 'detector.py')
    alone = shutil.copy(moved / 'detector.py', 'alone.py')
    assert places(alone)[0] == finished_once / 'run/completed.json'


@pytest.mark.parametrize(('cut', 'repeated'), [((2,), [1]), ((1, 2), [0, 1])])
def test_a_truncated_checkpoint_gives_way_to_the_one_before(
    finished, epochs, caplog, cut, repeated
):
    completed = (finished / 'completed.json').read_bytes()
    shutil.rmtree(finished / 'findings')
    for epoch in cut:
        cut_short(finished / f'training/epoch_{epoch}.pth')
    assert run(SAME) == 0
    assert epochs == repeated
    assert 'epoch_2.pth is cut short' in caplog.text
    assert (finished / 'completed.json').read_bytes() == completed


def test_a_truncated_checkpoint_that_is_asked_for_gets_a_message(finished, capsys):
    cut_short(checkpoint := finished / 'training/epoch_2.pth')
    with build_runner(load_config('run/config.py', dict(work_dir='work'))) as runner:
        assert exit_status(lambda: runner.load_checkpoint(str(checkpoint))) == 2
    assert 'epoch_2.pth is cut short' in capsys.readouterr().err
