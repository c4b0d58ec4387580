"""`train` on a run that has been audited."""

import json

import numpy as np
import pytest

from mmcompletr.apis import Session
from mmcompletr.apis.training_data import DetectorData
from mmcompletr.cli.main import main
from mmcompletr.labeling.evidence import region_of
from tests.detectors.small import small_default_detector
from tests.session.made_up import CLASSES, World

WORLD = World(images=12)


@pytest.fixture(scope='module')
def run(tmp_path_factory):
    run = WORLD.write_run(tmp_path_factory.mktemp('audited'))
    with Session(run, seed=0) as session:
        for region in session.audit(30):
            session.report(region, WORLD.objects_in(*region))
    return run


@pytest.fixture(scope='module')
def data(run):
    return DetectorData.load(run, run.with_name('photos'))


def on_trial_photos(boxes, trial):
    photos = [int(path.stem) for path in trial.paths]
    boxes = boxes[np.isin(boxes.image, photos)]
    return boxes.replace(image=np.searchsorted(photos, boxes.image))


def test_it_learns_nothing_in_the_regions_and_gives_up_at_most_a_fifth(data):
    boxes, regions = data.training.boxes, data.trial.audit.regions
    assert 5 < len(regions) < 30
    assert not (region_of(boxes[~boxes.crowd], regions) >= 0).any()
    assert boxes[-len(regions) :].xywh.tolist() == regions.xywh.tolist()
    assert boxes[-len(regions) :].crowd.all()
    assert 0.15 < boxes[: -len(regions)].crowd.mean() <= 0.2


def test_the_truth_wins_and_the_runs_own_boxes_draw(data):
    trial, seen = data.trial, WORLD.findings.detections.bare
    perfect = trial.outcome(on_trial_photos(WORLD.truth.boxes, trial), CLASSES)
    assert perfect.detector.f1 == pytest.approx(1)
    assert 0.3 < perfect.run.f1 < 0.7
    assert (perfect.use_detector, perfect.is_clear) == (True, True)

    own = on_trial_photos(seen[seen.score >= 0.35], trial)
    same = trial.outcome(own.replace(label=1 - own.label), CLASSES[::-1])
    assert (same.detector, same.margin) == (same.run, 0)


def test_an_untrained_detector_is_not_the_one_to_use(run, tmp_path, capsys):
    config = small_default_detector(tmp_path / 'brief.py', epochs=1, samples=4)
    given = run, '--images', run.with_name('photos'), '--out', tmp_path / 'out', '--config', config
    assert main(['train', *map(str, given)]) == 0
    printed = capsys.readouterr().out
    assert "Use the run's model" in printed
    assert f'predict {run} ' in printed
    audit = json.loads((tmp_path / 'out/validation.json').read_text())['audit']
    assert audit['detector']['f1'] < 0.1 < audit['run']['f1']
