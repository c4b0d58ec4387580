"""From the drawn boxes to the decoder's queries."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import torch
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_overlaps
from mmengine.model import BaseModule
from torch import Tensor
from torchvision.ops import box_iou, nms

from ..layers.resizable import ResizableBuffers
from .decoder import Queries
from .edges import Fitted
from .patches import Looks, Patches
from .scene import Example, Scene, TokenBasis, displaced, joined, sides
from .sources import DenseSource, Drawn, Foreground, ProposalSource, within

# Displaced copies, random boxes and proposals to learn from: for each box or tile, and at most.
_COPIES, _RANDOM_BOXES, _PROPOSALS = (200, 4000), (600, 3000), 5000
_REJECTIONS = 50, 1000
# With fewer tiles than this, the boxes of one tile go into several folds.
_TILES_AS_FOLDS = 8
# Two sources' boxes are of one object from the first IoU, and one query from the second.
_PARTNER_IOU, _SAME_IOU = 0.45, 0.65


class Offered(NamedTuple):
    """The boxes of both sources, before and after the edge fitter."""

    corners: Tensor
    scores: Tensor
    is_proposal: Tensor
    fitted: Fitted


@MODELS.register_module()
class FewShotQueries(BaseModule, ResizableBuffers):
    """Finds boxes that may be objects, and says what speaks for each, in terms of the drawn boxes.

    Apart from the ``edge_fitter`` it is linear, so :meth:`fit` takes seconds and needs no training.

    Args:
        loss_cls: A ``SoftSampling`` around the squared error, which ridge regression minimises.

    Attributes:
        usual: The cues of :meth:`_setting` on the drawn boxes, which others' are relative to.
    """

    usual: Tensor

    def __init__(self, edge_fitter: dict, loss_cls: dict) -> None:
        super().__init__()
        self.register_buffer('usual', torch.empty(0))
        self.basis, self.patches = TokenBasis(), Patches()
        self.dense, self.proposals = DenseSource(), ProposalSource(MODELS.build(loss_cls))
        self.edge_fitter = MODELS.build(edge_fitter)

    @property
    def is_fitted(self) -> bool:
        return bool(len(self.usual))

    @torch.no_grad()
    def fit(self, examples: Sequence[Example], max_class_patches: int = 128) -> None:
        """To tiles that hold at least one object between them. The ``basis`` must be fitted."""
        with self._on_own_device():
            self._fit(examples, max_class_patches)

    @torch.no_grad()
    def forward(self, scene: Scene) -> Queries:
        with self._on_own_device():
            return self._queries(scene)

    def _on_own_device(self) -> AbstractContextManager:
        """For new tensors. It slows every small operation, so a CPU goes without."""
        return nullcontext() if self.usual.is_cpu else self.usual.device

    def _fit(self, examples: Sequence[Example], max_class_patches: int) -> None:
        soft_labels = torch.cat([example.soft_labels for example in examples])
        # Rare classes count for more, but not as much as common ones.
        weights = soft_labels @ soft_labels.sum(dim=0).clamp(min=1) ** -0.5
        weights, count, tiles = weights / weights.sum(), len(weights), len(examples)
        proposing = all('corners' in example.arrays for example in examples)
        self.dense.fit_cells(examples, weights, self.basis)
        if proposing:
            self.proposals.fit_inputs(examples)

        dense, proposed, looks, settings, negatives = [], [], [], [], []
        all_rows = torch.arange(count).split([len(example.objects) for example in examples])
        copies = min(_COPIES[0] * count, _COPIES[1])
        rejected = sum(len(example.rejected) for example in examples)
        rejections = min(_REJECTIONS[0], _REJECTIONS[1] // max(rejected, 1) + 1)
        for index, (example, rows) in enumerate(zip(examples, all_rows, strict=True)):
            # The last group is that of the boxes which lie on no object.
            groups = torch.cat([rows, torch.tensor([index])])
            drawn = Drawn(
                rows, groups.fill_(index) if tiles >= _TILES_AS_FOLDS else groups, weights[rows]
            )
            scene = Scene.of(example.tile, example.arrays, self.basis)
            view = self.dense.foreground(scene)
            boxes = self.dense.random_boxes(
                view, min(_RANDOM_BOXES[0], _RANDOM_BOXES[1] // tiles + 1)
            )
            boxes = torch.cat([boxes[:1], boxes[1:][~within(boxes[1:], example.crowds)]])
            dense.append(self.dense.samples(view, example, drawn, boxes, copies, rejections))
            if proposing:
                drawn = drawn._replace(weights=count * drawn.weights)
                proposed.append(
                    self.proposals.samples(scene, example, drawn, _PROPOSALS // tiles + 1)
                )
            plain = boxes[view.table.mean(boxes)[:, 0].argsort()[: len(boxes) * 2 // 3 + 1]]
            negatives.append(scene.describe(torch.cat([plain, example.rejected])))
            if len(rows):
                looks.append(Looks.of(scene, example.objects))
                near = scene.clip(displaced(example.objects, torch.full([len(rows)], 0.06)))
                fitted = self.edge_fitter.fit(scene, near)
                setting = self._setting(view, fitted).values()
                settings.append(torch.stack([*setting, _iou(fitted.corners, example.objects)], 1))

        self.dense.fit_boxes(joined(dense), soft_labels)
        self.proposals.fit_boxes(proposed, soft_labels)
        self.patches.fit(joined(looks), soft_labels, torch.cat(negatives), max_class_patches)
        self.usual = torch.cat([torch.cat(settings).mean(dim=0), torch.tensor([count]).log()])

    def _queries(self, scene: Scene) -> Queries:
        view = self.dense.foreground(scene)
        (ours, our_scores), (theirs, their_scores, all_scores) = (
            self.dense(view),
            self.proposals(scene),
        )
        given = torch.cat([ours, theirs])
        fitted = self.edge_fitter.fit(scene, given)
        is_proposal = torch.arange(len(given)) >= len(ours)
        offered = Offered(given, torch.cat([our_scores, their_scores]), is_proposal, fitted)
        regressed, scores = self.dense.look(view, fitted.corners)

        overlaps = box_iou(fitted.corners, fitted.corners)
        (dense, by_dense), (proposal, by_proposer) = (
            _partners(overlaps, offered.scores, own) for own in (~is_proposal, is_proposal)
        )
        support = 0.5 * by_dense * offered.scores[dense] + by_proposer * offered.scores[proposal]
        priors = scores + support + fitted.quality.sigmoid()
        rows = nms(fitted.corners, priors, _SAME_IOU)
        corners, dense, proposal = fitted.corners[rows], dense[rows], proposal[rows]

        looks = Looks.of(scene, corners)
        class_probs = self.patches.class_probs(looks)
        proposer_scores = offered.scores[proposal] * (by_proposer[rows] > 0)
        setting = self._setting(view, Fitted(*(part[rows] for part in fitted)))
        cues = dict(
            score=scores[rows],
            score_for_class=self.dense.for_class(scores[rows], class_probs),
            proposer_score_for_class=self.proposals.for_class(proposer_scores, class_probs),
            settled=_iou(corners, regressed[rows]),
            sources_agree=by_dense[rows] * by_proposer[rows],
            tokens_across=(sides(corners).prod(dim=1).sqrt() / scene.cell).log(),
            at_the_border=((corners - scene.limits * torch.tensor([0, 0, 1, 1])).abs() < 3)
            .any(dim=1)
            .float(),
            **{
                name: cue - usual
                for (name, cue), usual in zip(setting.items(), self.usual, strict=False)
            },
            **self._opinion('dense', corners, offered, dense, by_dense[rows] > 0),
            **self._opinion('proposer', corners, offered, proposal, by_proposer[rows] > 0),
            **_among_proposals(corners, scene, all_scores),
            **self.patches.cues(looks, class_probs),
        )
        run = [self.dense.fit, self.proposals.fit, self.usual[-2:], self.patches.likeness[None]]
        alternatives = [box[each] for each in (dense, proposal) for box in (given, fitted.corners)]
        return Queries.among(
            corners=torch.stack([corners, *alternatives, regressed[rows]], dim=1),
            cues=torch.stack([*cues.values()], dim=1),
            context=torch.cat(run).expand(len(rows), -1),
            priors=priors[rows],
            class_probs=class_probs,
            embeddings=self.patches.embed(looks.descriptions),
            opinions=torch.stack([scores[rows], proposer_scores], dim=1),
        )

    def _setting(self, view: Foreground, fitted: Fitted) -> dict[str, Tensor]:
        """The cues whose level depends on the dataset."""
        grid = view.table.grid(fitted.corners, (4, 4), (1, 1))[..., 0]
        inside = grid[:, 1:3, 1:3].sum(dim=(1, 2))
        return dict(
            edge_quality=fitted.quality,
            edge_spread=fitted.spreads.mean(dim=1).log(),
            foreground_inside=inside / 4,
            foreground_around=(grid.sum(dim=(1, 2)) - inside) / 12,
            foreground_at_centre=view.table.mean(fitted.corners, reach=0.25)[:, 0],
        )

    def _opinion(
        self, source: str, corners: Tensor, offered: Offered, rows: Tensor, has_one: Tensor
    ) -> dict[str, Tensor]:
        """What is known of each query's box from one source, and zeros where that has none."""
        given, fitted = offered.corners[rows], Fitted(*(part[rows] for part in offered.fitted))
        cues: dict[str, Tensor | int] = dict(
            has_a_box=1,
            score=offered.scores[rows],
            overlap=_iou(corners, given),
            kept_its_edges=_iou(given, fitted.corners),
            edge_quality=fitted.quality - self.usual[0],
            edge_spread=fitted.spreads.mean(dim=1).log() - self.usual[1],
            worst_edge_spread=fitted.spreads.amax(dim=1).log() - self.usual[1],
        )
        return {f'{source}_{name}': cue * has_one.float() for name, cue in cues.items()}


def _partners(overlaps: Tensor, scores: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
    """For each box, one source's box of its object and their IoU, or else itself and 0."""
    rows = torch.arange(len(own))
    merit = (overlaps + 0.2 * scores).masked_fill(~own | (overlaps < _PARTNER_IOU), -torch.inf)
    best, partners = merit.max(dim=1)
    partners = torch.where(own | best.isinf(), rows, partners)
    return partners, overlaps[rows, partners] * own[partners]


def _among_proposals(corners: Tensor, scene: Scene, scores: Tensor) -> dict[str, Tensor]:
    """Several of a proposer's tokens box an object that it is sure of."""
    overlaps = torch.zeros(len(corners), 1)
    if scene.proposals and len(scores):
        overlaps = box_iou(corners, scene.proposals[0])
    return dict(
        proposals_on_it=(overlaps > 0.6).sum(dim=1).log1p(),
        nearest_proposal=overlaps.amax(dim=1),
        best_proposal_near=((overlaps > 0.3) * (scores if len(scores) else 0.0)).amax(dim=1),
    )


def _iou(corners: Tensor, others: Tensor) -> Tensor:
    return bbox_overlaps(corners, others, is_aligned=True)
