"""What the first release wrote opens whole. ``make.py`` tells how it was made."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mmcompletr import formats
from mmcompletr.annotations import InputError, Origin
from mmcompletr.apis import Session, complete, fuse, predict
from mmcompletr.apis.completion import complete_from_checkpoint
from mmcompletr.apis.configs import config_path, load_config
from mmcompletr.apis.workflow import Workflow
from mmcompletr.engine.runner import build_runner
from mmcompletr.evaluation import score
from mmcompletr.labeling.merging import is_new
from tests.release.make import WORKFLOW

pytestmark = pytest.mark.usefixtures('stored')

CHECKPOINT = 'run/training/epoch_2.pth'
BRIEF = dict(min_samples=16, max_samples=16)


def read(path, **options):
    return formats.read(Path(path), **options)


def rows(boxes):
    """Image, class and corners, in an order that small shifts do not change."""
    table = np.c_[boxes.image, boxes.label, boxes.xyxy]
    cells = (table[:, 2:4] + table[:, 4:]) // 140
    return table[np.lexsort([*cells.T, boxes.label, boxes.image])]


def on_the_stored_data():
    data = dict(ann_file='labels.json', data_prefix=dict(img='images'), review='run/decisions.json')
    options = dict(train_dataloader=dict(dataset=data), work_dir='work', log_level='ERROR')
    return load_config('run/config.py', options)


def test_predict_gives_the_old_boxes():
    old, result = read('predicted/candidates.json').boxes, predict('run', 'new', 'again')
    old, new = old[old.score > 0.25], result.found[result.found.score > 0.25]
    assert len(old) == 9
    # The backbone's precision depends on the processor.
    np.testing.assert_allclose(rows(new), rows(old), atol=0.5)
    np.testing.assert_allclose(np.sort(new.score), np.sort(old.score), atol=0.02)
    assert result.thresholds.values == pytest.approx([0.33455, 0.31698], abs=1e-5)


@pytest.mark.parametrize('config', ['tiny.py', 'brief.py'], ids=['same settings', 'new training'])
def test_complete_keeps_the_old_decisions(config):
    Path('brief.py').write_text(f"_base_ = 'tiny.py'\ntrain_dataloader = dict(sampler={BRIEF})")
    decisions, truth = Path('run/decisions.json').read_text(), read('truth.json').boxes
    result = complete('labels.json', 'images', 'run', config=config, to='yolo')
    assert json.loads(Path('run/decisions.json').read_text()) == json.loads(decisions)
    boxes = read('run/completed.json').boxes
    rejected, accepted = truth[1:2], truth[3:4]
    assert is_new(boxes, rejected).all()
    assert accepted.xywh[0].tolist() in boxes[boxes.image == 0].xywh.tolist()
    assert set(result.accepted.label[result.accepted.image == 1]) <= {1}
    assert len(read('run/completed-yolo').boxes) == len(boxes)


def test_the_checkpoint_completes_as_it_did():
    old = read('run/completed.json')
    new = complete_from_checkpoint(on_the_stored_data(), CHECKPOINT, 'again').completed
    assert (old.boxes.origin == Origin.COMPLETED).sum() == 11
    assert score(new, old).f1 > 0.95


def test_training_resumes_from_the_checkpoint():
    cfg = on_the_stored_data()
    cfg.resume, cfg.load_from, cfg.train_cfg.max_epochs = True, CHECKPOINT, 3
    cfg.train_dataloader.sampler.update(BRIEF)
    build_runner(cfg).train()
    assert [path.name for path in Path('work').glob('*.pth')] == ['epoch_3.pth']


def test_the_yolo_export_holds_the_completed_boxes():
    exported, completed = read('run/completed-yolo'), read('run/completed.json')
    assert exported.class_names == completed.class_names
    np.testing.assert_allclose(rows(exported.boxes), rows(completed.boxes), atol=0.01)
    assert sorted(exported.boxes.origin) == sorted(completed.boxes.origin)


def test_fuse_gives_the_old_boxes_in_the_old_folder():
    old = read('fused/fused.json').boxes
    assert set(old.origin) == {Origin.FUSED}
    fuse('crowd.json', 'fused')
    np.testing.assert_allclose(rows(read('fused/fused.json').boxes), rows(old), atol=0.01)


def test_the_workflow_reuses_its_stage():
    (stage,) = Workflow(load_config(config_path('workflows/minneapple'), WORKFLOW)).run()
    assert stage.reused
    assert score(read(stage.output), read('truth.json')).f1 > 0.9


@pytest.mark.parametrize('detections', [True, False], ids=['whole', 'without training'])
def test_the_run_opens_as_a_session(detections):
    old = read('run/completed.json').boxes
    if not detections:
        shutil.rmtree('run/training')
    with pytest.raises(InputError, match='Give their folder as `images`'):
        Session('run')
    with Session('run', images='images') as session:
        assert score(session.labels, read('run/completed.json')).f1 > 0.9
        (question,) = session.ask(1)
        session.answer(question, 'square')
    new = read('run/completed.json').boxes
    drawn = {*map(tuple, old.xywh[old.origin == Origin.DRAWN]), question.bbox}
    assert {*map(tuple, new.xywh[new.origin == Origin.DRAWN])} == drawn
    assert len(read('run/completed-yolo').boxes) == len(new)
    assert len(predict('run', 'new', 'again').found)
