"""Operators with the signatures of ``mmcv._ext``, on any device that torch supports.

Like the compiled ones, most write their result into a tensor that mmcv has allocated.
"""

from collections.abc import Callable
from typing import Any

import torch
import torchvision
from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch
from torch import Tensor
from torch.autograd.functional import vjp

from .errors import needs_compiled_build

__all__ = [
    'ms_deform_attn_backward',
    'ms_deform_attn_forward',
    'nms',
    'roi_align_backward',
    'roi_align_forward',
    'sigmoid_focal_loss_backward',
    'sigmoid_focal_loss_forward',
]

_AVERAGE_POOLING = 1


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    corners = boxes.float() + boxes.new_tensor([0, 0, offset, offset])
    return torchvision.ops.nms(corners, scores.float(), iou_threshold)


def roi_align_forward(
    input: Tensor, rois: Tensor, output: Tensor, argmax_y: Tensor, argmax_x: Tensor, **options: Any
) -> None:
    output.copy_(_roi_align(rois, **options)(input))


def roi_align_backward(
    grad_output: Tensor,
    rois: Tensor,
    argmax_y: Tensor,
    argmax_x: Tensor,
    grad_input: Tensor,
    **options: Any,
) -> None:
    # mmcv keeps no input, but averaging is linear: its gradient is the same at any input.
    grad_input.copy_(vjp(_roi_align(rois, **options), grad_input, grad_output)[1])


def _roi_align(
    rois: Tensor,
    aligned_height: int,
    aligned_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    pool_mode: int,
    aligned: bool,
) -> Callable[[Tensor], Tensor]:
    if pool_mode != _AVERAGE_POOLING:
        raise needs_compiled_build("RoIAlign with pool_mode='max'")
    size = (aligned_height, aligned_width)
    return lambda input: torchvision.ops.roi_align(
        input.float(), rois.float(), size, spatial_scale, sampling_ratio, aligned
    ).to(input.dtype)


def ms_deform_attn_forward(
    value: Tensor,
    shapes: Tensor,
    level_starts: Tensor,
    locations: Tensor,
    weights: Tensor,
    im2col_step: int,
) -> Tensor:
    return multi_scale_deformable_attn_pytorch(value, shapes, locations, weights).to(value.dtype)


def ms_deform_attn_backward(
    value: Tensor,
    shapes: Tensor,
    level_starts: Tensor,
    locations: Tensor,
    weights: Tensor,
    grad_output: Tensor,
    *grad_inputs: Tensor,
    im2col_step: int,
) -> None:
    def attend(value: Tensor, locations: Tensor, weights: Tensor) -> Tensor:
        return multi_scale_deformable_attn_pytorch(value, shapes, locations, weights)

    _, grads = vjp(attend, (value, locations, weights), grad_output)
    for grad_input, grad in zip(grad_inputs, grads, strict=True):
        grad_input.copy_(grad)


def sigmoid_focal_loss_forward(
    input: Tensor, target: Tensor, weight: Tensor, output: Tensor, gamma: float, alpha: float
) -> None:
    output.copy_(_focal_loss(target, weight, gamma, alpha)(input))


def sigmoid_focal_loss_backward(
    input: Tensor, target: Tensor, weight: Tensor, grad_input: Tensor, gamma: float, alpha: float
) -> None:
    loss = _focal_loss(target, weight, gamma, alpha)
    grad_input.copy_(vjp(loss, input, torch.ones_like(input))[1])


def _focal_loss(
    target: Tensor, class_weight: Tensor, gamma: float, alpha: float
) -> Callable[[Tensor], Tensor]:
    def loss(logits: Tensor) -> Tensor:
        # Background is the label after the last class, and so matches no column.
        one_hot = target[:, None] == torch.arange(logits.size(1), device=target.device)
        losses = torchvision.ops.sigmoid_focal_loss(logits, one_hot.type_as(logits), alpha, gamma)
        return losses * class_weight[target, None] if len(class_weight) else losses

    return loss
