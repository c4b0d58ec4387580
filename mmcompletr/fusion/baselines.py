"""The methods that the BDC paper compares itself with. None of them uses a detector."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..annotations import Annotations, InputError
from ..annotations.geometry import iou
from .clustering import cluster
from .consensus import Aggregator, Consensus, assemble, one_hot
from .votes import Votes, first_of, mean_by, sum_by, tally

_VOTE_IOU = 0.5
_WBF_IOU = 0.4


@dataclass(frozen=True)
class NoAggregation(Aggregator):
    """Every drawn box is an object."""

    def _fuse(self, labels: Annotations, *_: object) -> Consensus:
        return Consensus.of_drawn(labels)


@dataclass(frozen=True)
class MajorityVote(Aggregator):
    """Each viewer votes for a class or for nothing, and nothing wins ties.

    The score is the share of the viewers who voted for the likeliest class.
    """

    def _fuse(self, labels: Annotations, votes: Votes, *_: object) -> Consensus:
        members = cluster(
            votes, votes.by_image(), _VOTE_IOU, lambda size, close, _: close > size / 2
        )
        size = np.bincount(members)
        viewers = votes.viewers[votes.image[first_of(members)]]
        class_votes = tally(members, votes.label, (len(size), votes.classes)).toarray()

        # Without a majority there is no region to outline, and the mean stands in.
        xyxy = mean_by(members, votes.xyxy)
        clusters = np.split(votes.xyxy[np.argsort(members)], size.cumsum()[:-1])
        for row in np.flatnonzero(size > viewers / 2):
            region = _largest_region(clusters[row], viewers[row] / 2)
            xyxy[row] = xyxy[row] if region is None else region
        return assemble(
            labels,
            votes,
            members,
            xyxy=xyxy,
            soft_labels=one_hot(class_votes.argmax(axis=1), votes.classes),
            score=class_votes.max(axis=1) / viewers,
            weights=np.ones(len(size)),
            accepted=class_votes.max(axis=1) > viewers - size,
        )


@dataclass(frozen=True)
class WeightedBoxesFusion(Aggregator):
    """WBF-EARL: a weighted mean of each class's overlapping boxes, none of which is dropped.

    The score is the share of the viewers' weight behind a box. Its loss weight is that share of
    their number, rounded down, so with equal weights it counts those who agree.

    Attributes:
        weights: By annotator's name; 1 for anyone not listed.
    """

    weights: Mapping[str, float] = field(default_factory=dict)

    def _fuse(self, labels: Annotations, votes: Votes, *_: object) -> Consensus:
        of_annotator = self._weights_of(votes.annotators)
        weight = of_annotator[votes.annotator]
        members = _weighted_clusters(votes, weight)
        first, size = first_of(members), np.bincount(members)
        total, viewers = np.bincount(members, weight), votes.viewers[votes.image[first]]
        # One person's two boxes may share a cluster, but cannot make it count for more people.
        agreeing = total / size * np.minimum(size, viewers)
        score = (agreeing / (votes.saw @ of_annotator)[votes.image[first]]).clip(max=1)
        return assemble(
            labels,
            votes,
            members,
            xyxy=sum_by(members, weight[:, None] * votes.xyxy) / total[:, None],
            soft_labels=one_hot(votes.label[first], votes.classes),
            score=score,
            weights=np.floor((score * viewers).round(9)),
            accepted=np.ones(len(size), bool),
        )

    def _weights_of(self, annotators: tuple[str, ...]) -> np.ndarray:
        for name, weight in self.weights.items():
            if name not in annotators:
                raise InputError(
                    f'There is a weight for {name!r}, who is not in the labels. '
                    f'Annotators there have names like {annotators[0]!r}.'
                )
            if not 0 < weight < np.inf:
                raise InputError(f'The weight of {name!r} must be above 0, not {weight}.')
        return np.array([self.weights.get(name, 1.0) for name in annotators])


def _largest_region(xyxy: np.ndarray, quorum: float) -> np.ndarray | None:
    """The box around the largest connected region that more than ``quorum`` boxes cover."""
    from scipy import ndimage  # slow to import, and of no use to the other methods

    # The boxes' edges cut the plane into rectangles, each of which is covered evenly.
    xs, ys = np.unique(xyxy[:, 0::2]), np.unique(xyxy[:, 1::2])
    spans_x = (xyxy[:, [0]] <= xs[:-1]) & (xs[1:] <= xyxy[:, [2]])
    spans_y = (xyxy[:, [1]] <= ys[:-1]) & (ys[1:] <= xyxy[:, [3]])
    regions, count = ndimage.label(spans_x.T.astype(float) @ spans_y > quorum)
    if not count:
        return None
    areas = np.bincount(regions.ravel(), np.outer(np.diff(xs), np.diff(ys)).ravel())
    in_x, in_y = ndimage.find_objects(regions)[areas[1:].argmax()]
    return np.array([xs[in_x.start], ys[in_y.start], xs[in_x.stop], ys[in_y.stop]])


def _weighted_clusters(votes: Votes, weight: np.ndarray) -> np.ndarray:
    """Heaviest first, each box joins the running mean of its class that it overlaps most."""
    first_box = np.arange(len(votes))
    means, total = votes.xyxy.copy(), weight.copy()
    for rows in votes.by_image():
        rows = rows[np.argsort(-weight[rows], kind='stable')]
        first_boxes = rows[:1]
        for row in rows[1:]:
            box = votes.xyxy[row]
            overlap = iou(means[first_boxes], box) * (votes.label[first_boxes] == votes.label[row])
            if overlap.max() > _WBF_IOU:
                first_box[row] = best = first_boxes[overlap.argmax()]
                total[best] += weight[row]
                means[best] += (box - means[best]) * weight[row] / total[best]
            else:
                first_boxes = np.append(first_boxes, row)
    return np.unique(first_box, return_inverse=True)[1]
