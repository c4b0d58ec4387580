"""A dense first stage that places the decoder's queries where the patch's class seems to be."""

import math

import torch
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_cxcywh_to_xyxy, bbox_xyxy_to_cxcywh
from mmengine.model import BaseModule, constant_init
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torchvision.ops import nms

from ..layers.queries import BatchTargets, Encoded, PatchTargets, Queries
from ..layers.two_sources import Joined, join
from ..losses.soft_sampling import classification_loss

# The logit of a point that is neither like nor unlike the patch.
_PRIOR_LOGIT = -2.5
# More than any two logits differ by: adding it puts a point before all others.
_PROMOTION = 100
# Proposals under this score are plain background: not worth fitting, nor a query of their own.
LIKELY_SCORE = 0.12
# How unsure the fitter is of a real object's edges, in sides, and would be of background's.
_USUAL_SPREAD, _BACKGROUND_SPREAD = 0.12, 0.2
# So many of a crop's best proposals are enough to show the decoder what fitted ones are like.
_FITTED_IN_TRAINING = 5


@MODELS.register_module()
class ProposalQueries(BaseModule):
    """Scores every point by its likeness to the patch, and makes queries of the best boxes.

    Nothing here depends on a place in the image, and the number of queries grows with its area,
    so a model trained on crops applies to whole tiles and no count stops at a fixed cap.

    Given the patches of several classes at once, it scores a point by its likeness to any of them,
    and each query gets the patch that it resembles. A proposer's boxes join the points' own.

    Args:
        stride: The distance in pixels between the points of the neck's map.
        box_fitter: Moves the likely proposals onto their objects before the decoder gets them.
        doubt: What a proposal's logit loses for each side by which the fitter is unsure of it.
        cells_per_query: One query is made for this many points, and more in a denser crowd.
        typical_side: The side in strides of a box before anything is learned.
        radius: Points this near to a box's centre, as a share of its size, learn to find it.
        nms_iou: Proposals that overlap by more are duplicates.
    """

    def __init__(
        self,
        embed_dims: int,
        stride: int,
        loss_cls: dict,
        loss_iou: dict,
        box_fitter: dict | None = None,
        doubt: float = 7,
        cells_per_query: int = 32,
        typical_side: float = 7.5,
        radius: float = 0.4,
        nms_iou: float = 0.45,
    ) -> None:
        super().__init__()
        self.stride = stride
        self.doubt = doubt
        self.cells_per_query = cells_per_query
        self.typical_side = typical_side
        self.radius = radius
        self.nms_iou = nms_iou
        self.loss_cls = MODELS.build(loss_cls)
        self.loss_iou = MODELS.build(loss_iou)
        self.box_fitter = MODELS.build(box_fitter) if box_fitter else None

        self.key = nn.Linear(embed_dims, embed_dims)
        self.box_from_cell = nn.Linear(embed_dims, 4)
        self.size_from_patch = nn.Linear(embed_dims, 2)
        self.position = nn.Linear(2, embed_dims)
        constant_init(self.box_from_cell, 0)
        constant_init(self.size_from_patch, 0)

    def forward(
        self, encoded: Encoded, patch: Tensor, batch_targets: BatchTargets | None = None
    ) -> tuple[Queries, dict[str, Tensor]]:
        """``patch`` is batch x channels, or batch x classes x channels."""
        feat, sizes = encoded.feats[0], encoded.sizes
        points, centres = feat.flatten(2).mT, self._point_centres(feat)
        inside = (centres < sizes[:, None]).all(dim=-1)
        patches = patch.view(len(patch), -1, patch.size(-1))
        likeness = (self.key(points) @ patches.mT).float() / math.sqrt(points.size(-1))
        logits = likeness.logsumexp(dim=-1) - math.log(patches.size(1)) + _PRIOR_LOGIT
        shares = likeness.detach().softmax(dim=-1)
        boxes = self._boxes(points, centres, shares @ self.size_from_patch(patches).float())
        chosen = self._choose(logits.detach().view_as(feat[:, 0]), boxes.detach(), inside)

        proposals = bbox_xyxy_to_cxcywh(_rows(boxes.detach(), chosen))
        priors, opinions = logits.detach().gather(1, chosen), None
        priors = priors - self._fit(proposals, priors, encoded.images)
        if encoded.proposals is not None:
            proposals, priors, opinions, chosen = self._with_proposer(
                proposals, priors, chosen, encoded
            )
        queries = Queries(
            content=_rows(points, chosen),
            position=self.position((proposals[..., 2:] / self.stride / self.typical_side).log()),
            references=proposals / sizes.repeat(1, 2)[:, None],
            priors=priors,
            patches=_rows(shares, chosen) @ patches if patch.dim() == 3 else None,
            opinions=opinions,
        )
        losses = self._loss(logits, boxes, centres, inside, batch_targets) if batch_targets else {}
        return queries, losses

    def _with_proposer(
        self, boxes: Tensor, priors: Tensor, chosen: Tensor, encoded: Encoded
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The boxes, logits, opinions and points of the best distinct queries of both sources."""
        assert encoded.proposals is not None and encoded.proposer_share is not None
        per_image = [
            join(
                corners,
                logits,
                proposals,
                encoded.proposer_share,
                self.stride * self.typical_side,
                self.nms_iou,
            )
            for corners, logits, proposals in zip(
                bbox_cxcywh_to_xyxy(boxes), priors, encoded.proposals, strict=True
            )
        ]
        joined = Joined(
            *(pad_sequence([*c], batch_first=True) for c in zip(*per_image, strict=True))
        )
        real = pad_sequence([torch.ones_like(image.kept) for image in per_image], batch_first=True)
        best = self._best(joined.logits.masked_fill(~real, torch.inf), joined.kept, chosen.size(1))

        boxes = bbox_xyxy_to_cxcywh(joined.corners)
        grid = chosen.new_tensor(encoded.feats[0].shape[:1:-1])
        x, y = (boxes[..., :2] // self.stride).long().clamp(min=0).minimum(grid - 1).unbind(dim=-1)
        points = torch.cat([chosen, (y * grid[0] + x)[:, chosen.size(1) :]], dim=1)
        logits, points = joined.logits.gather(1, best), points.gather(1, best)
        return _rows(boxes, best), logits, _rows(joined.opinions, best), points

    def _fit(self, proposals: Tensor, logits: Tensor, images: Tensor) -> Tensor:
        """Move the likely proposals in place. Vague edges speak against there being an object."""
        if not self.box_fitter:
            return torch.zeros_like(logits)
        spreads = torch.full_like(logits, _BACKGROUND_SPREAD)
        worthwhile = logits.sigmoid() > LIKELY_SCORE
        if self.training:
            worthwhile[:, _FITTED_IN_TRAINING:] = False
        rows = worthwhile.nonzero(as_tuple=True)
        proposals[rows], spreads[rows] = self.box_fitter(images, rows[0], proposals[rows])
        return self.doubt * (spreads - _USUAL_SPREAD)

    def _point_centres(self, feat: Tensor) -> Tensor:
        rows, columns = (torch.arange(side, device=feat.device) for side in feat.shape[-2:])
        return (torch.cartesian_prod(rows, columns).flip(1) + 0.5) * self.stride

    def _boxes(self, points: Tensor, centres: Tensor, patch_growth: Tensor) -> Tensor:
        """Each point's box, as corners in pixels."""
        shift, growth = (2 * self.box_from_cell(points)).float().chunk(2, dim=-1)
        # The patch's part is damped, as it moves all boxes at once.
        growth = growth + 0.1 * patch_growth
        sides = self.stride * self.typical_side * growth.clamp(-4, 4).exp()
        return bbox_cxcywh_to_xyxy(torch.cat([centres + shift * sides / 4, sides], dim=-1))

    def _choose(self, logits: Tensor, boxes: Tensor, inside: Tensor) -> Tensor:
        """The best distinct peaks of each image, including every likely one."""
        peaks = (logits == nn.functional.max_pool2d(logits, 3, stride=1, padding=1)).flatten(1)
        logits, kept = logits.flatten(1), torch.zeros_like(inside)
        for image, is_peak in enumerate(peaks & inside):
            points = is_peak.nonzero().flatten()
            kept[image, points[nms(boxes[image, points], logits[image, points], self.nms_iou)]] = (
                True
            )
        return self._best(logits, kept, math.ceil(logits.size(1) / self.cells_per_query))

    @staticmethod
    def _best(logits: Tensor, kept: Tensor, least: int) -> Tensor:
        """At least this many of each image, and all the kept ones that are likely."""
        likely = (kept & (logits.sigmoid() > LIKELY_SCORE)).sum(dim=1).max().item()
        count = min(max(least, int(likely)), int(logits.isfinite().sum(dim=1).min()) or least)
        # Surplus queries go to the plainest background. On an object's other points, they would
        # teach the decoder to doubt the object.
        return torch.where(kept, logits + _PROMOTION, -logits).topk(count).indices

    def _loss(
        self,
        logits: Tensor,
        boxes: Tensor,
        centres: Tensor,
        inside: Tensor,
        batch_targets: BatchTargets,
    ) -> dict[str, Tensor]:
        per_image = [
            self._targets(centres, predicted, image)
            for predicted, image in zip(boxes.detach(), batch_targets.images, strict=True)
        ]
        scores, weights, overlaps, wanted = map(torch.cat, zip(*per_image, strict=True))
        positive, count = scores > 0, batch_targets.num_objects * self._points_per_object
        emphasis = (scores * weights)[positive]
        return dict(
            loss_proposal_cls=classification_loss(
                self.loss_cls,
                logits.reshape(-1, 1),
                scores[:, None],
                weights * inside.flatten(),
                overlaps,
                avg_factor=count,
            ),
            loss_proposal_iou=self.loss_iou(
                boxes.flatten(0, 1)[positive], wanted[positive], emphasis, avg_factor=count
            ),
        )

    @property
    def _points_per_object(self) -> float:
        return (self.radius * self.typical_side) ** 2

    def _targets(
        self, centres: Tensor, predicted: Tensor, image: PatchTargets
    ) -> tuple[Tensor, ...]:
        """For each point: its score, weight, overlap for soft sampling, and box."""
        weights, overlaps = image.background(predicted)
        if not len(image.boxes):
            return torch.zeros_like(weights), weights, overlaps, predicted

        middles, sides = bbox_xyxy_to_cxcywh(image.boxes).chunk(2, dim=-1)
        distances = ((centres[:, None] - middles) / sides / self.radius).square().sum(dim=-1)
        # Measured from a box's nearest point, so that even the smallest box has one at full score.
        distance, nearest = (distances - distances.amin(dim=0)).min(dim=1)
        positive = distance < 1
        nearness = positive * torch.exp(-2 * distance)
        # A large box has many more points than a small one. They weigh less, to even that out half.
        points = torch.zeros_like(image.weights).index_add(0, nearest, nearness).clamp(min=1)
        box_weights = image.weights * (self._points_per_object / points).sqrt()
        return (
            nearness * image.chances[nearest],
            torch.where(positive, box_weights[nearest], weights),
            overlaps.masked_fill(positive, 1),
            image.boxes[nearest],
        )


def _rows(table: Tensor, rows: Tensor) -> Tensor:
    """Batch x rows x channels."""
    return table.take_along_dim(rows[..., None], dim=1)
