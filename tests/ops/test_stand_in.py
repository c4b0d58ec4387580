"""mmcv's own classes on the portable operators, against values worked out by hand."""

import math
import subprocess
import sys

import pytest
import torch
from mmcv import _ext, ops
from mmcv.ops.multi_scale_deform_attn import MultiScaleDeformableAttnFunction

from mmcompletr.ops.stand_in import StandIn

pytestmark = pytest.mark.skipif(not isinstance(_ext, StandIn), reason='mmcv is compiled')


@pytest.fixture(params=['cpu', 'cuda'][: 1 + torch.cuda.is_available()], autouse=True)
def device(request):
    with torch.device(request.param):
        yield


def test_nms():
    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 0, 11, 10], [20, 0, 30, 10]])
    scores = torch.tensor([0.5, 0.9, 0.7])
    assert ops.nms(boxes, scores, 0.8)[1].tolist() == [1, 2]  # the first two overlap by 9 / 11
    assert ops.nms(boxes, scores, 0.83)[1].tolist() == [1, 2, 0]
    assert ops.nms(boxes, scores, 0.83, offset=1)[1].tolist() == [1, 2]  # now by 10 / 12


def test_roi_align_and_its_gradient():
    image = torch.arange(16.0).view(1, 1, 4, 4).requires_grad_()
    pooled = ops.RoIAlign(2, sampling_ratio=2)(image, torch.tensor([[0.0, 0, 0, 4, 4]]))
    pooled[0, 0, 0, 1].backward()
    assert pooled.flatten().tolist() == [2.5, 4.5, 10.5, 12.5]
    assert image.grad.flatten().tolist() == [0, 0, 0.25, 0.25] * 2 + [0] * 8


def test_focal_loss_and_its_gradient():
    logits = torch.zeros(2, 1, requires_grad=True)
    losses = ops.sigmoid_focal_loss(logits, torch.tensor([0, 1]), 2.0, 0.25, None, 'none')
    losses.sum().backward()
    ln2 = math.log(2)
    assert losses.flatten().tolist() == pytest.approx([0.25 * ln2 / 4, 0.75 * ln2 / 4])
    slope = (ln2 + 0.5) / 4
    assert logits.grad.flatten().tolist() == pytest.approx([-0.25 * slope, 0.75 * slope])


def test_deformable_attention_and_its_gradient():
    value = torch.tensor([1.0, 2, 3, 4]).view(1, 4, 1, 1).requires_grad_()
    points = torch.tensor([[0.25, 0.25], [0.5, 0.75]]).view(1, 1, 1, 1, 2, 2)
    weights = torch.tensor([0.2, 0.8]).view(1, 1, 1, 1, 2).requires_grad_()
    shape, start = torch.tensor([[2, 2]]), torch.tensor([0])
    output = MultiScaleDeformableAttnFunction.apply(value, shape, start, points, weights, 64)
    output.sum().backward()
    assert output.item() == pytest.approx(0.2 * 1 + 0.8 * 3.5)
    assert value.grad.flatten().tolist() == pytest.approx([0.2, 0, 0.4, 0.4])
    assert weights.grad.flatten().tolist() == pytest.approx([1, 3.5])


def test_any_other_operator_says_how_to_get_it():
    with pytest.raises(NotImplementedError, match=r'softnms needs .* Install a build'):
        ops.soft_nms(torch.zeros(1, 4), torch.ones(1))


def test_a_compiled_extension_is_used_untouched(tmp_path):
    (tmp_path / 'mmcv').mkdir()
    (tmp_path / 'mmcv/__init__.py').touch()
    (tmp_path / 'mmcv/_ext.py').write_text('nms = "compiled"')
    program = (
        f'import sys; sys.path.insert(0, {str(tmp_path)!r}); import mmcompletr, mmcv._ext;'
        'print(mmcv._ext.nms, "torch" in sys.modules)'
    )
    assert subprocess.check_output([sys.executable, '-c', program]).split() == [
        b'compiled',
        b'False',
    ]
