"""Joining the dense stage's boxes with a pre-trained proposer's, into one query for each object."""

from typing import NamedTuple

import torch
from mmdet.structures.bbox import bbox_overlaps
from mmengine.structures import InstanceData
from torch import Tensor
from torchvision.ops import nms

# A source's logit for a box that it has nothing like.
_UNSEEN_LOGIT = -3.5
# A source's box speaks fully for another from this IoU, and loses so many logits for each 1 below.
_AGREEING_IOU, _DISAGREEMENT = 0.65, 5
# Two sources' boxes that overlap by more are averaged.
_AVERAGED_IOU = 0.5


class Joined(NamedTuple):
    """One image's boxes as corners, the dense stage's first.

    Attributes:
        opinions: Each box's logit according to the dense stage, and to the proposer.
        logits: Their weighted mean.
        kept: False for a box that repeats a better one.
    """

    corners: Tensor
    opinions: Tensor
    logits: Tensor
    kept: Tensor


def join(
    corners: Tensor,
    logits: Tensor,
    proposals: InstanceData,
    share: Tensor,
    typical_side: float,
    nms_iou: float,
) -> Joined:
    """``share`` is the proposer's say, from 0 to 1."""
    theirs, their_logits = proposals.bboxes, proposals.scores.logit(eps=1e-6)
    overlaps = bbox_overlaps(corners, theirs)
    on_ours, like_ours = _second_opinion(overlaps, corners, theirs, their_logits)
    on_theirs, like_theirs = _second_opinion(overlaps.T, theirs, corners, logits)
    opinions = torch.stack([torch.cat([logits, on_theirs]), torch.cat([on_ours, their_logits])], 1)
    corners = torch.cat([corners.lerp(like_ours, share), like_theirs.lerp(theirs, share)])
    # The dense stage sees little more than a typical object at a time, and has no say on one that
    # is three times as large.
    sides = (corners[:, 2:] - corners[:, :2]).prod(dim=1).sqrt()
    opinions[:, 0].lerp_(opinions[:, 1], ((sides / typical_side).log2() - 0.5).clamp(0, 1))
    logits = opinions[:, 0].lerp(opinions[:, 1], share)
    kept = torch.zeros_like(logits, dtype=torch.bool)
    kept[nms(corners, logits, nms_iou)] = True
    return Joined(corners, opinions, logits, kept)


def _second_opinion(
    overlaps: Tensor, corners: Tensor, others: Tensor, logits: Tensor
) -> tuple[Tensor, Tensor]:
    """The other source's logit for each box, and its box there; without one, the box itself."""
    if not len(others):
        return corners.new_full([len(corners)], _UNSEEN_LOGIT), corners
    support = logits - _DISAGREEMENT * (_AGREEING_IOU - overlaps).clamp(min=0)
    opinion, partner = support.masked_fill(overlaps < 0.1, _UNSEEN_LOGIT).max(dim=1)
    same = overlaps.gather(1, partner[:, None]) > _AVERAGED_IOU
    return opinion.clamp(min=_UNSEEN_LOGIT), torch.where(same, others[partner], corners)
