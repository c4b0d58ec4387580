"""Each engine gives what transformers' own forward pass gives."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from transformers import Dinov2Model, OwlViTForObjectDetection
from transformers.image_utils import OPENAI_CLIP_MEAN, OPENAI_CLIP_STD

from mmcompletr.annotations import InputError
from mmcompletr.features import extractor
from mmcompletr.features.engines import Engine, on_openvino
from mmcompletr.models import FrozenDINOv2, OwlViTProposer

CPU = torch.device('cpu')
ENGINES = [('torch', 'float32', 2e-3), ('openvino', 'float32', 2e-3), ('openvino', 'int8', 0.02)]


def noise(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(('engine', 'precision', 'tolerance'), ENGINES)
def test_dinov2_at_any_size_and_batch(tiny_backbone, engine, precision, tolerance):
    pytest.importorskip(engine)
    ours = FrozenDINOv2(str(tiny_backbone), (2,), engine=engine, precision=precision)
    for images in noise(1, 3, 70, 28), noise(3, 3, 42, 98):
        expected = Dinov2Model.from_pretrained(tiny_backbone)(images).last_hidden_state[:, 1:]
        error = (ours(images)[0].flatten(2).mT - expected).abs().max()
        assert error < tolerance


@pytest.mark.parametrize('engine', ['torch', 'openvino'])
@pytest.mark.parametrize(('stride', 'height', 'width'), [(None, 64, 64), (8, 24, 40)])
def test_owl_vit_at_any_shape(tiny_backbone, engine, stride, height, width):
    """A smaller image is the corner of a whole one, whose other tokens nothing attends to."""
    pytest.importorskip(engine)
    folder, image = tiny_backbone.with_name('proposer'), noise(3, 64, 64)
    mean, std = torch.tensor([OPENAI_CLIP_MEAN, OPENAI_CLIP_STD])[..., None, None]
    shown = torch.zeros(8, 8, dtype=torch.bool)
    shown[: height // 8, : width // 8] = True
    shown, network = shown.flatten(), OwlViTForObjectDetection.from_pretrained(folder)
    vision, kept = network.owlvit.vision_model, torch.cat([torch.tensor([True]), shown])

    def in_the_whole_grid(_, __, output):
        tokens = output.last_hidden_state
        output.last_hidden_state = tokens.new_zeros(1, len(kept), tokens.size(2))
        output.last_hidden_state[:, kept] = tokens

    vision.embeddings.register_forward_hook(lambda _, __, tokens: tokens[:, kept])
    vision.encoder.register_forward_hook(in_the_whole_grid)
    expected = network(torch.tensor([[1, 2]]), ((image - mean) / std)[None])
    centres, sides = 64 * expected.pred_boxes[0, shown].view(-1, 2, 2).transpose(0, 1)
    wanted = torch.cat([centres - sides / 2, centres + sides / 2], dim=1).clamp(min=0)

    ours = OwlViTProposer(str(folder), stride, engine=engine, precision='float32')
    corners, embeddings = ours(image[:, :height, :width])
    assert torch.allclose(corners, wanted.minimum(torch.tensor([width, height] * 2)), atol=0.02)
    likeness = torch.cosine_similarity(embeddings.float(), expected.class_embeds[0, shown])
    assert likeness.min() > 0.999


def test_a_network_is_converted_once_and_again_if_damaged(tiny_backbone, tmp_path, monkeypatch):
    pytest.importorskip('openvino')
    monkeypatch.setattr('platformdirs.user_cache_path', lambda _: tmp_path)
    loads, load = [], FrozenDINOv2.load
    monkeypatch.setattr(FrozenDINOv2, 'load', lambda *a: loads.append(1) or load(*a))

    def in_a_new_process():
        monkeypatch.setattr(extractor, '_networks', {})
        return FrozenDINOv2(str(tiny_backbone), (1,)).extract(np.ones((28, 28, 3), np.uint8))[0]

    first = in_a_new_process()
    assert (np.array_equal(in_a_new_process(), first), len(loads)) == (True, 1)
    (weights,) = tmp_path.rglob('*.bin')
    weights.write_bytes(weights.read_bytes()[:100])
    assert (np.array_equal(in_a_new_process(), first), len(loads)) == (True, 2)


def test_ctrl_c_is_heard_after_networks_were_dropped():
    pytest.importorskip('openvino')
    first, second = (on_openvino(torch.nn.ReLU, (1, 3), False, 'float32', key) for key in 'ab')
    del first, second
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    ('flags', 'openvino', 'in_torch'),
    [
        ('avx2', 'float32', 'float32'),
        ('avx2 avx_vnni', 'int8', 'float32'),
        ('avx512_vnni avx512_bf16', 'bfloat16', 'bfloat16'),
    ],
)
def test_the_precision_follows_the_processors_features(flags, openvino, in_torch, monkeypatch):
    features = dict.fromkeys(flags.split(), True)
    monkeypatch.setattr('torch.cpu.get_capabilities', lambda: features, raising=False)
    monkeypatch.setattr('mmcompletr.features.engines.find_spec', lambda _: True)
    assert Engine.for_device(CPU) == ('openvino', openvino)
    assert Engine.for_device(torch.device('mps')) == ('torch', 'float32')
    assert Engine.for_device(torch.device('cuda')) == ('torch', 'float16')
    monkeypatch.setattr('mmcompletr.features.engines.find_spec', lambda _: None)
    assert Engine.for_device(CPU) == ('torch', in_torch)


@pytest.mark.parametrize('wanted', [('torch', 'int8'), ('onnx', None)])
def test_an_engine_that_does_not_exist_is_refused(wanted):
    with pytest.raises(InputError, match='There is no engine'):
        Engine.for_device(CPU, *wanted)


def test_telemetry_is_off_before_openvino_is_imported(tmp_path):
    """The real package is never imported here, so that a failure sends nothing either."""
    (tmp_path / 'openvino.py').write_text(
        "import os; seen = os.getenv('OPENVINO_TELEMETRY_OPTOUT')"
    )
    program = 'from mmcompletr.features import engines; assert engines._openvino().seen == "1"'
    env = dict(os.environ, OPENVINO_TELEMETRY_OPTOUT='0')
    subprocess.run([sys.executable, '-c', program], cwd=tmp_path, env=env, check=True)
