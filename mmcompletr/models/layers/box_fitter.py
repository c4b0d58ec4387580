"""Fitting boxes to the pixels, which tokens of 14 pixels are too coarse for."""

from itertools import pairwise

import torch
from mmcv.cnn import ConvModule
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, bbox_xyxy_to_cxcywh
from mmengine.model import BaseModule
from torch import Tensor, nn
from torchvision.ops import roi_align

from .queries import Goal

# How far training boxes are displaced: the centre, in sides, and the log of size and of each side.
SHIFT_SPREAD, SIZE_SPREAD, SIDE_SPREAD = 0.11, 0.2, 0.15
# A box that a training crop cuts further than this shows too little of its object.
MIN_VISIBLE = 0.7


@MODELS.register_module()
class BoxFitter(BaseModule):
    """A small CNN that looks at a box's surroundings and moves the box onto its object.

    It learns to undo random displacements of the targets, mirrored at random, so a few drawn boxes
    give it endless examples.

    Args:
        size: The side in pixels to which a view is resized.
        context: A view's side, in sides of its box.
        samples_per_image: How many displaced targets it learns from in each step.
        passes: How often a box is looked at and moved.
        trust: The share of the whole move that is made. In clutter pixels can mislead.
    """

    def __init__(
        self,
        size: int = 24,
        context: float = 1.8,
        samples_per_image: int = 8,
        passes: int = 2,
        trust: float = 0.8,
    ) -> None:
        super().__init__()
        self.size, self.context = size, context
        self.samples_per_image = samples_per_image
        self.passes, self.trust = passes, trust
        widths, strides = (3, 24, 32, 32), (2, 2, 1)
        self.network = nn.Sequential(
            *(
                ConvModule(*channels, 3, stride, 1, norm_cfg=dict(type='GN', num_groups=1))
                for channels, stride in zip(pairwise(widths), strides, strict=True)
            ),
            nn.Flatten(),
            nn.Linear(widths[-1] * (size // 4) ** 2, 64),
            nn.ReLU(),
            nn.Linear(64, 4),
        )

    @torch.no_grad()
    def forward(self, images: Tensor, image_index: Tensor, boxes: Tensor) -> Tensor:
        """Boxes are (cx, cy, w, h) in pixels, each on the image with its index."""
        fitted = boxes
        for turn in range(self.passes):
            # Each pass sees another mirror image, so that the network's quirks average out.
            moves = self._moves(self._views(images, image_index, fitted), [turn % 2 == 1] * 3)
            centres, sides = fitted.chunk(2, dim=-1)
            fitted = torch.cat([centres + moves[:, :2] * sides, sides * moves[:, 2:].exp()], dim=-1)
        return boxes.lerp(fitted, self.trust)

    def loss(self, images: Tensor, sizes: Tensor, goal: Goal) -> Tensor:
        image_index, wanted = self._sample(sizes, goal)
        centres, sides = wanted.chunk(2, dim=-1)
        shift = SHIFT_SPREAD * torch.randn_like(centres)
        growth = SIZE_SPREAD * torch.randn_like(sides[:, :1]) + SIDE_SPREAD * torch.randn_like(
            sides
        )
        displaced = torch.cat([centres + shift * sides, sides * growth.exp()], dim=-1)
        views = self._views(images, image_index, displaced)
        gains = 0.3 * torch.randn_like(views[:, :1, :1, :1]) + 0.1 * torch.randn_like(
            views[..., :1, :1]
        )
        moves = self._moves(views * gains.exp(), (torch.rand(3) < 0.5).tolist())
        # A shift moves two edges as far as twice that growth does.
        errors = torch.cat(
            [2 * (moves[:, :2] + shift / growth.exp()), moves[:, 2:] + growth], dim=1
        )
        return errors.abs().sum() / max(errors.numel(), 1)

    def _sample(self, sizes: Tensor, goal: Goal) -> tuple[Tensor, Tensor]:
        """Targets as (cx, cy, w, h), cut to their images, and the index of each one's image."""
        counts = sizes.new_tensor([len(image.boxes) for image in goal.images], dtype=torch.long)
        image_index = torch.repeat_interleave(counts)
        whole = torch.cat([image.boxes for image in goal.images])
        cut = bbox_xyxy_to_cxcywh(whole.clamp(min=0).minimum(sizes.repeat(1, 2)[image_index]))
        visible = cut[:, 2:].prod(dim=1) / bbox_xyxy_to_cxcywh(whole)[:, 2:].prod(dim=1)
        odds = torch.cat([image.emphasis for image in goal.images]) * (visible > MIN_VISIBLE)
        count = self.samples_per_image * len(sizes)
        rows = odds.multinomial(count, replacement=True) if odds.any() else image_index[:0]
        return image_index[rows], cut[rows]

    def _views(self, images: Tensor, image_index: Tensor, boxes: Tensor) -> Tensor:
        windows = bbox_cxcywh_to_xyxy(torch.cat([boxes[:, :2], self.context * boxes[:, 2:]], dim=1))
        rois = torch.cat([image_index[:, None], windows], dim=1)
        return roi_align(images, rois, self.size, sampling_ratio=2, aligned=True)

    def _moves(self, views: Tensor, mirrors: list[bool]) -> Tensor:
        """Each box's shift in sides and its log growth, seen mirrored in x, in y and diagonally."""
        in_x, in_y, diagonally = mirrors
        views = views - views.mean(dim=(2, 3), keepdim=True)
        # Dim objects are brought up to full contrast, but a flat view's noise is not.
        views = views / (views.square().mean(dim=(1, 2, 3), keepdim=True).sqrt() + 0.07)
        views = views.flip([3] * in_x + [2] * in_y)
        views = (views.mT if diagonally else views).contiguous(memory_format=torch.channels_last)
        moves = SIZE_SPREAD * self.network(views).float()
        moves = moves[:, [1, 0, 3, 2]] if diagonally else moves
        return moves * moves.new_tensor([1 - 2 * in_x, 1 - 2 * in_y, 1, 1])
