"""What the first release wrote opens whole. ``make.py`` tells how it was made."""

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
from tests.release.conftest import WORKFLOW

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


def test_complete_keeps_the_old_decisions():
    Path('brief.py').write_text(f"_base_ = 'tiny.py'\ntrain_dataloader = dict(sampler={BRIEF})")
    decisions, truth = Path('run/decisions.json').read_text(), read('truth.json').boxes
    result = complete('labels.json', 'images', 'run', config='brief.py', to='yolo')
    assert Path('run/decisions.json').read_text() == decisions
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
    assert {*map(tuple, new.xywh[new.origin != Origin.COMPLETED])} == drawn
    assert len(read('run/completed-yolo').boxes) == len(new)
    assert len(predict('run', 'new', 'again').found)


def as_rows(labels):
    names = np.array(labels.class_names)[labels.boxes.label]
    return sorted(zip(labels.boxes.image, names, labels.boxes.xywh.tolist(), strict=True))


def test_the_second_releases_run_opens_with_its_answers_edits_and_audit():
    """``answered.json`` is what that release made of the run, once the studio was closed."""
    old = read('answered.json')
    for _ in range(2):
        with Session('answered', images='images') as session:
            assert as_rows(session.labels) == as_rows(old)
            assert session.labels.class_names == (*old.class_names, 'unused')
            assert [image.complete for image in session.labels.images] == [0, 0, 0, 1]
            assert session.quality.regions == 3
            assert {event.by for event in session.log.events} == {'', 'ann', 'bea', 'cy', 'dee'}
    assert as_rows(read('answered/completed.json')) == as_rows(old)


def test_what_the_second_release_learned_still_applies_to_new_photos():
    old, new = read('answered-found.json').boxes, predict('answered', 'new', 'again').found
    np.testing.assert_allclose(np.sort(new.score)[-9:], np.sort(old.score)[-9:], atol=0.03)


def test_a_studio_that_never_trained_opens():
    with Session.start('untrained', 'images') as session:
        assert session.labels.class_names == ('disc', 'square', 'star', 'unused')
        assert as_rows(session.labels) == sorted(
            [*as_rows(read('labels.json')), (2, 'star', [1, 1, 9, 9])]
        )


def test_an_earlier_prediction_opens_as_a_session():
    with Session('predicted', images='new') as session:
        assert as_rows(session.labels) == as_rows(read('predicted/completed.json'))
        assert not session.can_train


def test_a_damaged_line_of_the_old_journal_costs_no_other_answer():
    lines = (journal := Path('answered/answers.jsonl')).read_text().split('\n')
    journal.write_text('\n'.join([lines[0], lines[1][:20], *lines[2:]]))
    with pytest.raises(InputError, match=r'answers.jsonl, line 2: .* leave it empty'):
        Session('answered', images='images')
    journal.write_text('\n'.join([lines[0], '', *lines[2:]]))
    with Session('answered', images='images') as session:
        assert as_rows(session.labels) == as_rows(read('answered.json'))
