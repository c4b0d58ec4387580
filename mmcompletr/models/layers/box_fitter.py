"""Fitting boxes to the pixels, which tokens of 14 pixels are too coarse for."""

import torch
from mmcv.cnn import ConvModule
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, bbox_xyxy_to_cxcywh
from mmengine.model import BaseModule
from torch import Tensor, nn
from torchvision.ops import roi_align

from ...datasets.transforms.close_ups import CLOSE_UP_CONTEXT

# How far training boxes are displaced: the centre, in sides, and the log of size and of each side.
SHIFT_SPREAD, SIZE_SPREAD, SIDE_SPREAD = 0.09, 0.16, 0.12
# How far an edge is expected from where it was before the pixels are looked at, in sides.
EDGE_SPREAD = 0.25
# A box's left, top, right and bottom, in sides from its centre.
_EDGES = (-0.5, -0.5, 0.5, 0.5)


@MODELS.register_module()
class BoxFitter(BaseModule):
    """A small CNN that looks at a box's surroundings and says where each edge probably is.

    It learns to undo random displacements of the drawn boxes, so a few give it endless examples.
    The surer it is, the further it moves a box.

    Args:
        stem: A frozen backbone with one output, of ``stem_channels`` and a stride of 4.
        size: The side in pixels to which a view is resized.
        context: A view's side, in sides of its box.
        passes: How often a box is looked at and moved. In training once is enough.
        even_spread: The uncertainty of the edges, in sides, at which a box is moved half way.
    """

    def __init__(
        self,
        stem: dict,
        stem_channels: int = 64,
        channels: int = 32,
        size: int = 40,
        context: float = 1.7,
        passes: int = 2,
        even_spread: float = 0.15,
    ) -> None:
        super().__init__()
        self.size, self.context = size, context
        self.passes, self.even_spread = passes, even_spread

        def conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> ConvModule:
            return ConvModule(
                inputs, outputs, kernel, stride, kernel // 2, norm_cfg=dict(type='BN')
            )

        self.stem = MODELS.build(stem)
        self.from_stem = conv(stem_channels, channels, 1)
        self.from_pixels = nn.Sequential(nn.AvgPool2d(4), conv(3, channels, 3))
        self.from_place = nn.Conv2d(3, channels, 1)
        self.coarse = nn.Sequential(conv(channels, channels, 3, 2), conv(channels, channels, 3))
        self.edges = nn.Sequential(conv(channels, channels // 2, 3), nn.Conv2d(channels // 2, 4, 1))

    @torch.no_grad()
    def forward(self, images: Tensor, image_index: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes are (cx, cy, w, h) in pixels, each on the image with its index.

        Also returns how unsure each box's edges are, in sides.
        """
        fitted, was_training = boxes, self.training
        self.eval()  # proposals are no sample to take batch statistics from
        for turn in range(1 if was_training else self.passes):
            views = self._views(images, image_index, fitted)
            # Every other pass sees the view turned round, so that the network's quirks cancel.
            turned = turn % 2 == 1
            chances = self._edge_logits(views.flip(2, 3) if turned else views).softmax(dim=-1)
            if turned:
                chances = chances.flip(-1).roll(2, dims=1)
            places = self._places(chances)
            edges = chances @ places
            spread = (chances * (places - edges[..., None]) ** 2).sum(dim=-1).mean(dim=1).sqrt()
            centres, sides = (part.repeat(1, 2) for part in fitted.chunk(2, dim=1))
            fitted = bbox_xyxy_to_cxcywh(centres + edges * sides)
            fitted[:, 2:] = fitted[:, 2:].maximum(sides[:, 2:] / 4)
        self.train(was_training)
        share = self.even_spread**2 / (self.even_spread**2 + spread**2)
        return boxes.lerp(fitted, share[:, None]), spread

    def loss(self, close_ups: Tensor) -> Tensor:
        """``close_ups`` are normalised like the images, each with its box in the middle."""
        count, side = len(close_ups), close_ups.size(-1)
        noise = torch.randn(count, 9, device=close_ups.device)
        shift, size, stretch, exposure, tint = noise.split([2, 1, 2, 1, 3], dim=1)
        centres, sides = SHIFT_SPREAD * shift, (SIZE_SPREAD * size + SIDE_SPREAD * stretch).exp()
        displaced = torch.cat([CLOSE_UP_CONTEXT / 2 + centres, sides], dim=1)
        index = torch.arange(count, device=close_ups.device)
        views = self._views(close_ups, index, displaced * side / CLOSE_UP_CONTEXT)
        logits = self._edge_logits(views * (0.3 * exposure + 0.1 * tint).exp()[..., None, None])

        wanted = (centres.new_tensor(_EDGES) - centres.repeat(1, 2)) / sides.repeat(1, 2)
        places = self._places(logits)
        # Each edge is shared between its two nearest places. Without this, spreads mean nothing.
        nearness = 1 - (places - wanted[..., None]).abs() / (places[1] - places[0])
        surprise = -(nearness.clamp(min=0) * logits.log_softmax(dim=-1)).sum(dim=-1)
        return ((logits.softmax(dim=-1) @ places - wanted).abs() + 0.05 * surprise).mean()

    def _views(self, images: Tensor, image_index: Tensor, boxes: Tensor) -> Tensor:
        windows = bbox_cxcywh_to_xyxy(torch.cat([boxes[:, :2], self.context * boxes[:, 2:]], dim=1))
        rois = torch.cat([image_index[:, None], windows], dim=1)
        return roi_align(images, rois, self.size, sampling_ratio=1, aligned=True)

    def _edge_logits(self, views: Tensor) -> Tensor:
        """Views x the four edges x the places along each edge's axis."""
        views = views - views.mean(dim=(2, 3), keepdim=True)
        # Dim objects are brought up to full contrast, but a flat view's noise is not.
        views = views / (views.square().mean(dim=(1, 2, 3), keepdim=True).sqrt() + 0.07)
        views = views.contiguous(memory_format=torch.channels_last)
        feat = self.from_stem(self.stem(views)[0]) + self.from_pixels(views)
        places = self._places(feat)
        y, x = torch.meshgrid(places, places, indexing='ij')
        feat = feat + self.from_place(torch.stack([x, y, x**2 + y**2]))
        wider = nn.functional.interpolate(self.coarse(feat), feat.shape[2:], mode='bilinear')
        left, top, right, bottom = self.edges(feat + wider).float().unbind(dim=1)
        # An edge lies wherever the object touches it, at any place along it.
        logits = torch.stack([left, top.mT, right, bottom.mT], dim=1).logsumexp(dim=2)
        return logits - ((places - places.new_tensor(_EDGES)[:, None]) / EDGE_SPREAD) ** 2 / 2

    def _places(self, grid: Tensor) -> Tensor:
        """The middles of the grid's steps along the last axis, in sides from the box's centre."""
        count = grid.size(-1)
        return ((torch.arange(count, device=grid.device) + 0.5) / count - 0.5) * self.context
