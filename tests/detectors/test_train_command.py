"""`train`, as a user meets it."""

import json
import shlex
import shutil
import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch
from mmdet.apis import inference_detector, init_detector
from mmengine.runner import EpochBasedTrainLoop
from PIL import Image as Picture

from mmcompletr.annotations import Boxes, InputError, Origin
from mmcompletr.annotations.geometry import to_xywh
from mmcompletr.apis import Completer, predict, train
from mmcompletr.apis.configs import config_path, load_config, save_config, without_layout
from mmcompletr.cli.main import main
from mmcompletr.cli.summary import print_completion
from mmcompletr.engine.onnx_export import export_onnx
from mmcompletr.engine.runner import build_model
from mmcompletr.engine.weights import Weights
from mmcompletr.evaluation import score
from mmcompletr.features.photo import Photo
from mmcompletr.features.tiling import Tiling, cut
from mmcompletr.formats.images import load_image
from mmcompletr.models import WeightedPointHead
from tests.detectors.small import shrunk, small_default_detector
from tests.shapes import write_labels, write_scenes

AWKWARD = """it's "a" {{$HOME}} $(run) {{_base_.x}}"""


@pytest.fixture(scope='module')
def data(tmp_path_factory):
    """Eight scenes to train on and two to validate on."""
    root = tmp_path_factory.mktemp('data')
    scenes, first = write_scenes(root / 'images', images=10), np.arange(10) < 8
    training, validation = scenes.select_images(first), scenes.select_images(~first)
    return SimpleNamespace(
        training=training,
        labels=write_labels(training, root / 'train.json'),
        val=write_labels(validation, root / 'val.json'),
        images=root / 'images',
        config=small_default_detector(root / 'small.py'),
        brief=small_default_detector(root / 'brief.py', epochs=2, samples=8),
        out=root / 'detector',
    )


@pytest.fixture(scope='module')
def trained(data):
    return train(data.labels, data.images, data.out, val=data.val, config=data.config, onnx=True)


def command(data, out, *more, labels=None):
    given = [labels or data.labels, '--images', data.images, '--out', out, '--config', data.brief]
    return main(['train', *map(str, [*given, *more])])


def test_it_learns_and_reports_what_it_measured(data, trained):
    assert (trained.validation.images, trained.validation.objects) == (2, 18)
    assert trained.validation.ap50 > 0.9
    stored = json.loads((data.out / 'validation.json').read_text())
    assert stored['detector']['ap50'] == trained.validation.ap50


def test_two_moved_files_find_the_objects_on_a_photo_of_several_tiles(data, trained, tmp_path):
    for name in ('config.py', 'model.safetensors'):
        shutil.copy(data.out / name, tmp_path)
    truth = write_scenes(tmp_path / 'new', images=1, grid=27, seed=5)
    model = Completer(tmp_path).model
    assert len(cut(Photo.of(truth.images[0].path), model.tiling, model.scales)) > 1
    found = predict(tmp_path, tmp_path / 'new', tmp_path / 'found')
    assert found.completed.categories == truth.categories
    assert score(found.candidates, truth).ap50 > 0.9
    assert score(found.completed, truth).f1 > 0.8


def test_mmdetections_own_inference_takes_it(data, trained):
    model = init_detector(
        data.out / 'config.py', str(data.out / 'training/epoch_3.pth'), device='cpu'
    )
    found = inference_detector(model, str(data.images / '0.png')).pred_instances.numpy()
    boxes = Boxes.of(to_xywh(found.bboxes), label=found.labels, score=found.scores)
    truth = data.training.select_images(np.arange(8) == 0)
    assert model.dataset_meta['classes'] == truth.class_names
    assert score(truth.replace(boxes=boxes), truth).ap50 > 0.9


def assert_same_boxes(run, image, at_least):
    session = onnxruntime.InferenceSession(run / 'model.onnx')
    corners, scores, labels = session.run(None, dict(image=image))
    expected = Completer(run)(image)
    assert len(corners) == len(expected) >= at_least
    order = np.abs(corners - expected.xyxy[:, None]).sum(axis=2).argmin(axis=1)
    np.testing.assert_allclose(corners[order], expected.xyxy, atol=0.5)
    np.testing.assert_allclose(scores[order], expected.score, atol=0.02)
    assert labels[order].tolist() == expected.label.tolist()
    classes = session.get_modelmeta().custom_metadata_map['classes']
    assert json.loads(classes) == ['disc', 'square']
    return expected


@pytest.mark.parametrize('part', [np.s_[:], np.s_[:140, 60:]], ids=['whole', 'oblong'])
def test_onnxruntime_finds_the_same_boxes(data, trained, part):
    assert_same_boxes(data.out, np.ascontiguousarray(load_image(data.images / '9.png')[part]), 3)


def test_onnxruntime_also_tiles_stretches_and_looks_at_a_coarser_scale(data, trained, tmp_path):
    cfg, weights = load_config(data.out / 'config.py'), Weights.load(data.out / 'model.safetensors')
    cfg.train_dataloader.dataset.tiling.update(longest=12, margin=2, largest_side=3)
    weights = replace(weights, coarse_scales=(weights.scale / 4, weights.scale / 16), stretch=2)
    save_config(without_layout(cfg), tmp_path / 'config.py')
    weights.save(tmp_path / 'model.safetensors')
    tiling = Tiling(**cfg.train_dataloader.dataset.tiling)
    export_onnx(build_model(cfg, weights, 'cpu').eval(), weights, tiling, tmp_path / 'model.onnx')

    scene = Picture.open(write_scenes(tmp_path / 'new', images=1, grid=12, seed=5).images[0].path)
    scene.paste(Picture.open(data.images / '9.png').resize((840, 840)).crop((0, 0, 560, 280)))
    found = assert_same_boxes(tmp_path, np.array(scene.resize((1188, 594))), 100)
    assert found.xywh[:, 2].max() > 200
    assert_same_boxes(tmp_path, np.array(Picture.open(data.images / '9.png').resize((297, 148))), 5)


def test_onnxruntime_refuses_pixels_of_16_bits(trained):
    with pytest.raises(Exception, match='uint8'):
        onnxruntime.InferenceSession(trained.onnx).run(None, dict(image=np.ones((9, 9, 3), 'u2')))


def test_a_missing_extra_is_named_before_anything_is_read(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, 'onnxscript', None)
    with pytest.raises(InputError, match=r'mmcompletr\[onnx\]'):
        train('missing.json', 'missing', tmp_path, onnx=True)


def test_an_export_that_would_differ_is_refused(data, tmp_path):
    soft = "model['test_cfg'] = dict(nms=dict(type='soft_nms'))"
    config = small_default_detector(tmp_path / 'soft.py', more=soft)
    with pytest.raises(InputError, match='kind of NMS'):
        train(data.labels, data.images, tmp_path / 'out', config=config, onnx=True)


def test_onnxruntime_finds_nothing_on_an_empty_image(trained):
    empty = np.random.default_rng(0).integers(40, 70, (90, 120, 3), np.uint8)
    corners, *_ = onnxruntime.InferenceSession(trained.onnx).run(None, dict(image=empty))
    assert corners.shape == (0, 4)


def test_a_stopped_training_goes_on_to_the_same_model(data, tmp_path, monkeypatch, capsys):
    def run_epoch(loop, plain=EpochBasedTrainLoop.run_epoch):
        epochs.append(loop.epoch)
        if epochs == [0, 1]:
            raise KeyboardInterrupt
        plain(loop)

    assert command(data, tmp_path / 'straight') == 0
    assert 'quality has not been measured' in capsys.readouterr().out
    epochs = []
    monkeypatch.setattr(EpochBasedTrainLoop, 'run_epoch', run_epoch)
    assert [command(data, tmp_path / 'stopped') for _ in range(3)] == [130, 0, 0]
    assert epochs == [0, 1, 1]
    straight, stopped = (tmp_path / name / 'model.safetensors' for name in ('straight', 'stopped'))
    assert straight.read_bytes() == stopped.read_bytes()


def test_a_cpu_with_bfloat16_trains_in_it(data, tmp_path, monkeypatch):
    def forward(head, features, plain=WeightedPointHead.forward):
        precisions.add(features[0].dtype)
        return plain(head, features)

    precisions = set()
    monkeypatch.setattr(WeightedPointHead, 'forward', forward)
    monkeypatch.setattr('torch.cpu.get_capabilities', lambda: dict(avx512_bf16=True), raising=False)
    assert command(data, tmp_path) == 0
    assert torch.bfloat16 in precisions


def test_on_request_it_shows_whether_completing_helped(data, tmp_path, capsys):
    """No square was drawn, so only the added boxes can teach that class."""
    boxes = data.training.boxes
    origin = np.where(boxes.label == 1, Origin.COMPLETED, Origin.DRAWN)
    completed = data.training.replace(boxes=boxes.replace(origin=origin))
    labels = write_labels(completed, tmp_path / 'labels.json')
    options = '--val', data.val, '--compare', '--config', data.config
    assert command(data, tmp_path / 'out', *options, labels=labels) == 0
    stored = json.loads((tmp_path / 'out/validation.json').read_text())
    assert stored['detector']['ap50_by_class']['square'] > 0.9
    assert stored['without_added']['ap50_by_class']['square'] < 0.1
    gain = 100 * (stored['detector']['ap50'] - stored['without_added']['ap50'])
    assert f'Completing changed AP50 by {gain:+.1f}' in capsys.readouterr().out


def test_the_command_that_complete_prints_trains_a_detector(finished_run, data, tmp_path, capsys):
    run = shutil.copytree(finished_run.out, tmp_path / AWKWARD)
    print_completion(finished_run.completion, run, finished_run.images)
    program, *arguments = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert program == 'mmcompletr'
    assert main([*arguments, '--config', str(data.brief)]) == 0
    assert f'A model had added {len(finished_run.completion.accepted)} ' in capsys.readouterr().out
    assert Completer(arguments[-1]).class_names == ('disc', 'square')


def test_it_takes_the_config_of_another_detector(data, tmp_path):
    cfg = load_config(config_path('detectors/faster-rcnn_r50'))
    cfg.train_dataloader.dataset.update(ann_file='replaced.json', data_prefix={})
    cfg.min_epochs = 0
    save_config(shrunk(cfg), config := tmp_path / 'rcnn.py')
    train(data.labels, data.images, tmp_path / 'out', config=config)
    assert len(Completer(tmp_path / 'out', threshold=0)(data.images / '9.png'))
    with pytest.raises(InputError, match='has an export'):
        train(data.labels, data.images, tmp_path / 'out', config=config, onnx=True)


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (['--compare'], 'needs images that people have labelled in full'),
        (['--compare', '--val', 'val.json'], 'both drawn and added boxes'),
        (['--val', 'train.json'], 'leaves no box to learn from'),
        (['--config', config_path('completr/default')], 'not the config of an ordinary detector'),
        (['--device', 'abacus'], "Cannot use the device 'abacus'"),
        (['--seed', -1], 'seed must be'),
    ],
)
def test_a_bad_option_gets_a_message(data, tmp_path, capsys, monkeypatch, options, message):
    monkeypatch.chdir(data.labels.parent)
    assert command(data, tmp_path / 'out', *options) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / 'out').exists()


@pytest.mark.parametrize(
    'text',
    ['train_dataloader = None', "train_dataloader = dict(dataset=dict(type='DetectorDataset'))"],
)
def test_half_a_config_gets_a_message(data, tmp_path, capsys, text):
    (config := tmp_path / 'half.py').write_text(text)
    assert command(data, tmp_path / 'out', '--config', config) == 2
    assert 'not the config of an ordinary detector' in capsys.readouterr().err


def test_a_run_of_complete_is_not_overwritten(finished_run, data, capsys):
    assert command(data, finished_run.out) == 2
    assert 'Choose another --out' in capsys.readouterr().err


def test_every_corrupt_image_is_named(data, trained, tmp_path):
    (new := tmp_path / 'new').mkdir()
    Picture.open(data.images / '0.png').save(whole := new / 'whole.jpg')
    broken = [new / f'broken-{number}.jpg' for number in range(60)]
    for number, path in enumerate(broken):
        path.write_bytes(whole.read_bytes()[: 20 * number])
    with pytest.raises(InputError) as error:
        Completer(data.out)([whole, *broken])
    found = predict(data.out, new, tmp_path / 'out')
    assert [image.file_name for image in found.completed.images] == [whole.name]
    for text in (str(error.value), ' '.join(found.notes)):
        assert [path for path in (whole, *broken) if path.name in text] == broken
