"""The baselines' losses, against values worked out by hand."""

from math import log

import pytest
import torch

from mmcompletr.models import BackgroundRecalibrationLoss, SoftmaxFocalLoss
from mmcompletr.models.losses.soft_sampling import classification_loss

OBJECT, BACKGROUND = [1.0, 0.0], [0.0, 1.0]


def recalibrated(chances, targets, overlaps, weights=None, **options):
    logits = torch.tensor(chances).log().requires_grad_()
    weights = torch.tensor(weights or [1.0] * len(chances))
    loss = BackgroundRecalibrationLoss(**options)
    value = classification_loss(
        loss, logits, torch.tensor(targets), weights, torch.tensor(overlaps)
    )
    value.backward()
    return value.item(), logits.grad


@pytest.mark.parametrize(
    ('chance', 'target', 'overlap', 'threshold', 'expected', 'raised'),
    [
        (0.8, OBJECT, 1.0, 0.5, 0.25 * 0.2**2 * -log(0.8), True),
        (0.8, BACKGROUND, 0.3, 0.5, 0.75 * 0.8**2 * -log(0.2), False),
        (0.4, BACKGROUND, 0.0, 0.5, 0.1 * 0.75 * 0.4**2 * -log(0.6), False),
        (0.7, BACKGROUND, 0.0, 0.5, 0.1 * 0.75 * 0.3**2 * -log(0.7), True),
        (0.7, BACKGROUND, 0.0, 0.25, 0.1 * 0.75 * 0.7**2 * -log(0.3), False),
    ],
    ids=['positive', 'near', 'far', 'mirrored', 'under-a-lower-threshold'],
)
def test_each_branch_of_recalibration(chance, target, overlap, threshold, expected, raised):
    value, grad = recalibrated([[chance, 1 - chance]], [target], [overlap], threshold=threshold)
    assert value == pytest.approx(expected, rel=1e-4)
    assert (grad[0, 0] < 0) == raised


def test_recalibration_sums_over_classes_and_divides_by_the_positives():
    value, _ = recalibrated(
        chances=[[0.5, 0.2, 0.3], [0.5, 0.2, 0.3], [0.1, 0.6, 0.3]],
        targets=[[1.0, 0, 0], [1.0, 0, 0], [0, 0, 1.0]],
        overlaps=[1.0, 1.0, 0.0],
        weights=[1.0, 0.5, 1.0],
    )
    # 0.0433217 + 0.0066943 for a positive, and 0.1 * (0.0007902 + 0.0612991) for the negative.
    assert value == pytest.approx((1.5 * 0.0500160 + 0.0062089) / 2, rel=1e-4)


def test_certain_mistakes_leave_both_losses_finite():
    logits = torch.tensor([[200.0, 0], [0, 200.0], [200.0, 0]], requires_grad=True)
    targets, overlaps = torch.tensor([BACKGROUND, OBJECT, OBJECT]), torch.tensor([0.3, 1, 1])
    total = BackgroundRecalibrationLoss()(logits, targets, torch.ones(3), overlaps=overlaps)
    total = total + SoftmaxFocalLoss()(logits, targets.argmax(dim=1))
    total.backward()
    assert total.isfinite()
    assert logits.grad.isfinite().all()


def test_softmax_focal_loss():
    logits = torch.tensor([[0.75, 0.2, 0.05], [0.6, 0.04, 0.36]]).log()
    value = SoftmaxFocalLoss()(logits, torch.tensor([0, 2]), torch.tensor([1, 0.5]), avg_factor=4)
    # 0.25^1.5 is 0.125, and 0.64^1.5 is 0.512.
    assert value.item() == pytest.approx((0.125 * 0.2876821 + 0.5 * 0.512 * 1.0216512) / 4, 1e-5)
