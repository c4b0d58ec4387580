"""`complete` and `predict`, as a user meets them."""

import csv
import gc
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from mmengine.config import Config
from mmengine.runner import EpochBasedTrainLoop

from mmcompletr import formats
from mmcompletr.annotations import Boxes, Origin
from mmcompletr.apis import Completer, complete, predict
from mmcompletr.apis.configs import save_config
from mmcompletr.cli.main import main
from mmcompletr.engine import ThresholdHook
from mmcompletr.evaluation import score
from mmcompletr.labeling.events import Complete
from mmcompletr.labeling.learned import read_about
from mmcompletr.labeling.merging import is_new
from mmcompletr.models import FewShotCompleTR, FewShotQueries, FrozenDINOv2
from mmcompletr.runs.folder import fingerprint
from tests.fusion.scenes import crowd
from tests.shapes import rejecting, small_default, write_labels, write_review, write_scenes


@pytest.fixture
def out(tmp_path):
    return tmp_path / 'out'


@pytest.fixture
def moved(finished_run, out):
    return shutil.copytree(finished_run.out, out)


def command(run, out, *more):
    given = [run.labels, '--images', run.images, '--out', out, '--config', run.config, *more]
    return main(['complete', *map(str, given)])


def forbid(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *_: pytest.fail(f'{name} was needless'))


def test_the_input_comes_out_unchanged_and_every_image_is_completed(finished_run):
    given = json.loads(finished_run.labels.read_text())
    written = json.loads((finished_run.out / 'completed.json').read_text())
    assert (written['images'], written['categories']) == (given['images'], given['categories'])
    by_origin = {'drawn': [], 'completed': []}
    for box in written['annotations']:
        by_origin[box['attributes']['origin']].append(box)
    assert by_origin['drawn'] == given['annotations']
    assert {box['image_id'] for box in by_origin['completed']} == {i['id'] for i in given['images']}
    assert is_new(finished_run.completion.found, finished_run.drawn.boxes).all()
    thresholds = finished_run.completion.thresholds
    assert (thresholds.method, thresholds.calibrated, thresholds.cautious) == ('fixed', True, False)


def test_a_new_threshold_repeats_no_work(finished_run, moved, monkeypatch, capsys):
    forbid(monkeypatch, EpochBasedTrainLoop, 'run')
    forbid(monkeypatch, FewShotCompleTR, 'extract_feat')
    assert command(finished_run, moved, '--threshold', 1) == 0
    printed = capsys.readouterr()
    assert 'Added 0 boxes' in printed.out
    assert 'Cache:' in printed.out
    assert 'Nothing was added' in printed.err
    assert command(finished_run, moved) == 0
    assert (moved / 'completed.json').read_text() == (
        finished_run.out / 'completed.json'
    ).read_text()


def test_a_given_threshold_lists_the_same_faint_candidates(finished_run, moved):
    run, faint = finished_run, Boxes.of(np.ones((2, 4)), label=0, score=[0.01, 0.03])
    result = complete(run.labels, run.images, moved, config=run.config, threshold=0.8)
    for thresholds in result.thresholds, Completer(moved, threshold=0.8).thresholds:
        assert thresholds.candidates(faint).score.tolist() == [0.03]


def test_the_cache_is_not_held_open_for_every_tile_at_once(finished_run, moved, monkeypatch):
    """macOS allows a process 256 open files, and 128 tiles have 640."""

    def mapped():
        return sum(type(each) is np.memmap for each in gc.get_objects())

    before, during, fit = mapped(), [], FewShotQueries.fit
    monkeypatch.setattr(FewShotQueries, 'fit', lambda *a: during.append(mapped()) or fit(*a))
    assert command(finished_run, moved, '--seed', 1) == 0
    assert max(during) - before < len(finished_run.truth.images)


def test_an_interrupted_run_goes_on_to_the_same_result(finished_run, moved, monkeypatch):
    (moved / 'training/epoch_2.pth').rename(leftover := moved / 'training/.epoch_2.pth.77.part')
    shutil.rmtree(moved / 'training/detections')
    (moved / 'completed.json').unlink()
    forbid(monkeypatch, FrozenDINOv2, 'extract')
    forbid(monkeypatch, ThresholdHook, 'begin')
    assert command(finished_run, moved) == 0
    assert (moved / 'completed.json').read_text() == (
        finished_run.out / 'completed.json'
    ).read_text()
    assert not leftover.exists()


def test_any_change_of_labels_images_settings_or_review_is_noticed(tmp_path):
    labels, review = write_scenes(tmp_path, images=2), []
    seen = [fingerprint(labels, {}, review)]
    assert fingerprint(write_scenes(tmp_path / 'elsewhere', images=2), {}, review) == seen[0]
    seen.append(fingerprint(labels, {'seed': 1}, review))
    nudged = labels.boxes.replace(xywh=labels.boxes.xywh + 0.5)
    seen.append(fingerprint(labels.replace(boxes=nudged), {}, review))
    write_scenes(tmp_path, images=1, seed=1)
    seen.append(fingerprint(labels, {}, review))
    review.append(Complete(photo='0.png'))
    assert len({*seen, fingerprint(labels, {}, review)}) == 5


def test_a_review_binds_the_next_run(finished_run, moved, tmp_path):
    """It rejects a real shape, which the model would certainly find again."""
    run, accepted = finished_run, finished_run.completion.accepted
    rejected = accepted[accepted.image == 0][:1]
    decisions = {
        '0.png': rejecting(run.drawn.class_names[rejected.label[0]], *rejected.xywh.tolist()),
        '1.png': dict(complete=True),
        '2.png': dict(complete_classes={'disc': True}),
    }
    before = (moved / 'model.safetensors').read_bytes()
    assert command(run, moved, '--review', write_review(tmp_path / 'review.json', decisions)) == 0
    assert (moved / 'model.safetensors').read_bytes() != before
    assert command(run, moved) == 0  # the decisions stay in force
    boxes = formats.read(moved / 'completed.json').boxes
    added = boxes[boxes.origin == Origin.COMPLETED]
    assert is_new(added, rejected).all()
    assert {0, 2} <= set(added.image) - {1} == set(added.image)
    assert set(added.label[added.image == 2]) == {1}


def test_a_small_cache_streams_the_rest_and_complete_images_are_the_yardstick(
    finished_run, tiny_backbone, tmp_path, out
):
    run, cache = finished_run, tmp_path / 'cache'
    images = tuple(replace(image, complete=i < 2) for i, image in enumerate(run.truth.images))
    boxes = Boxes.concatenate(
        [run.truth.boxes[run.truth.boxes.image < 2], run.drawn.boxes[run.drawn.boxes.image >= 2]]
    )
    labels = write_labels(run.truth.replace(images=images, boxes=boxes), tmp_path / 'labels.json')
    hooks = f'_base_.custom_hooks[1].update(directory={str(cache)!r}, max_gb=8e-4)'
    config = small_default(tiny_backbone, tmp_path / 'small.py', more=hooks)
    completion = complete(labels, run.images, out, config=config)
    assert 0 < sum(path.stat().st_size for path in cache.glob('*.npy')) <= 8e5
    assert set(completion.accepted.image) == set(range(2, 8))
    assert score(completion.completed, run.truth).f1 > 0.9
    assert completion.yardstick.images == 1
    assert completion.yardstick.recall > 0.5


def test_several_annotators_are_fused_and_completed_in_one_run(finished_run, tmp_path, out):
    run = finished_run
    votes = crowd(run.truth, expert=3, share=0.2).labels
    labels = write_labels(votes, tmp_path / 'crowd.json')
    completed = complete(labels, run.images, out, config=run.config).completed
    assert set(completed.boxes.origin) == {Origin.FUSED, Origin.COMPLETED}
    assert score(votes, run.truth).f1 < 0.7 < 0.85 < score(completed, run.truth).f1
    assert len((out / 'annotators.csv').read_text().splitlines()) == 1 + 3


def test_someone_elses_files_are_not_overwritten(finished_run, out, capsys):
    out.mkdir()
    (out / 'config.py').write_text('mine')
    assert command(finished_run, out) == 2
    assert 'holds config.py' in capsys.readouterr().err
    assert [path.read_text() for path in out.iterdir()] == ['mine']


def test_an_input_is_not_overwritten(finished_run, moved, capsys):
    labels = str(moved / 'completed.json')
    assert (
        main(['complete', labels, '--images', str(finished_run.images), '--out', str(moved)]) == 2
    )
    assert 'would overwrite the input' in capsys.readouterr().err


@pytest.mark.parametrize(
    ('flag', 'value', 'message'),
    [
        ('--threshold', 30, 'from 0 to 1'),
        ('--seed', -1, 'seed must be'),
        ('--device', 'abacus', "Cannot use the device 'abacus'"),
        ('--config', 'absent.py', 'absent.py'),
        ('--config', Path(__file__).parents[2] / 'configs/_base_/project.py', 'its _base_'),
    ],
)
def test_a_bad_option_gets_a_message(finished_run, out, capsys, flag, value, message):
    assert command(finished_run, out, flag, value) == 2
    assert message in capsys.readouterr().err


def test_a_users_path_stays_text_in_the_saved_config(tmp_path):
    path = 'it\'s "{{ fileDirname }}" \\n'
    save_config(Config(dict(data=dict(root=path, files=[path]))), tmp_path / 'config.py')
    assert Config.fromfile(tmp_path / 'config.py').data == dict(root=path, files=[path])


def test_two_moved_files_predict_without_unpickling(finished_run, tmp_path, out, monkeypatch):
    (run := tmp_path / 'moved').mkdir()
    for name in ('config.py', 'model.safetensors'):
        shutil.copy(finished_run.out / name, run)
    truth = write_scenes(tmp_path / 'new', images=2, seed=5)
    forbid(monkeypatch, torch, 'load')
    found = predict(run, tmp_path / 'new', out).completed
    assert score(found, truth).f1 > 0.9
    assert found.categories == truth.categories
    with (out / 'counts.csv').open(encoding='utf-8-sig') as table:
        header, first, _ = csv.reader(table)
    assert header == ['image', 'disc', 'square']
    assert first == ['0.png', *map(str, np.bincount(found.boxes.label[found.boxes.image == 0]))]


def test_predict_refuses_what_it_cannot_use(finished_run, moved, tmp_path, capsys):
    def error(run, out):
        assert (
            main(['predict', str(run), '--images', str(finished_run.images), '--out', str(out)])
            == 2
        )
        return capsys.readouterr().err

    assert 'no finished run' in error(tmp_path, tmp_path / 'a')
    assert 'Choose another --out' in error(moved, moved)
    about = read_about(moved / 'model.safetensors')
    del about['scale']
    safetensors.torch.save_file({}, moved / 'model.safetensors', dict(mmcompletr=json.dumps(about)))
    assert 'damaged' in error(moved, tmp_path / 'a')
    (moved / 'model.safetensors').write_bytes(b'half')
    assert 'damaged' in error(moved, tmp_path / 'a')
    newer = dict(mmcompletr='{"format_version": 99}')
    safetensors.torch.save_file({}, moved / 'model.safetensors', newer)
    assert 'newer mmcompletr' in error(moved, tmp_path / 'a')


def test_light_commands_import_no_torch(finished_run):
    program = (
        'import sys; from mmcompletr.cli.main import main;'
        "assert main(['evaluate', sys.argv[1], '--truth', sys.argv[1]]) == 0;"
        "assert main(['config', 'completr/default']) == 0;"
        "assert 'torch' not in sys.modules"
    )
    printed = subprocess.check_output(
        [sys.executable, '-c', program, finished_run.labels], text=True
    )
    assert Path(printed.splitlines()[-1]).is_file()


def test_a_doubtful_run_says_so_first_and_again_in_predict(finished_run, out, capsys):
    """Boxes at random places teach nothing, so the held-out ones are not found again."""
    run, rng = finished_run, np.random.default_rng(0)
    anywhere = np.c_[rng.uniform(0, 140, (40, 2)), rng.uniform(30, 70, (40, 2))]
    drawn = run.truth.replace(boxes=Boxes.of(anywhere, image=np.arange(40) % 8))
    labels = write_labels(drawn, out.with_name('labels.json'))
    given = [labels, '--images', run.images, '--out', out, '--config', run.config]
    assert main(['complete', *map(str, given)]) == 0
    printed = capsys.readouterr()
    assert printed.out.startswith('Warning: This run cannot tell that its boxes are good')
    assert re.search(r'This should take about \d+ (seconds|minute)', printed.err)
    assert main(['predict', str(out), '--images', str(run.images), '--out', f'{out}2']) == 0
    assert capsys.readouterr().out.startswith('Warning: The run behind this model cannot tell')


def test_cached_features_and_detections_that_were_cut_short_are_made_again(finished_run, moved):
    for path in (
        *finished_run.completion.cache.glob('*.features.npy'),
        *moved.rglob('*.npz'),
        *moved.rglob('*.photo'),
    ):
        path.write_bytes(path.read_bytes()[:200])
    assert command(finished_run, moved) == 0
    assert score(formats.read(moved / 'completed.json'), finished_run.completion.completed).f1 == 1
