"""Bayesian Detector Combination as its authors released it, weaknesses included, for comparison."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import digamma, softmax

from ..annotations import Annotations
from ..annotations.geometry import iou
from ..annotations.problems import counted
from .box_geometry import from_centres, image_sizes, to_centres
from .box_model import GaussianGamma
from .class_model import ClassVotes, check_size
from .clustering import cluster
from .consensus import Aggregator, Consensus, Posteriors, Predictions, assemble, one_hot
from .votes import Votes, first_of, mean_by, sum_by, tally

_IOU_COST, _L1_COST = 2, 5
_STRENGTH, _SHAPE, _RATE = 10, 10, 0.5
_RIGHT_CLASS_PRIOR, _WRONG_CLASS_PRIOR = 10, 1
_LARGEST_BIAS = np.array([0.5, 0.5, 0.9, 0.9])
_START_UP_IOU = 0.45
_LEAST_SUPPORT = 0.3
_WARM_UP_ROUNDS = 5
# Keeps the logarithm of a probability, and the sides of a predicted box, usable.
_TINY = 1e-9


@dataclass(frozen=True)
class PaperBDC(Aggregator):
    """One round a call. With neither predictions nor posteriors, the rounds of a whole warm-up."""

    def _fuse(
        self,
        labels: Annotations,
        votes: Votes,
        predictions: Predictions | None,
        previous: Posteriors | None,
    ) -> Consensus:
        check_size(votes)
        scale = np.tile(image_sizes(labels), 2)
        anchors = _with_stand_ins(votes, predictions)
        matches = _match(votes, anchors, scale)
        used = matches >= 0
        chosen, inverse = np.unique(matches[used], return_inverse=True)
        members = matches.copy()
        members[used] = inverse

        posteriors = previous or _prior(votes)
        for _ in range(_WARM_UP_ROUNDS if predictions is None and previous is None else 1):
            xyxy, soft_labels, posteriors = _round(
                votes, members, anchors.xyxy[chosen], anchors.probabilities[chosen], posteriors
            )
        image = anchors.image[chosen]
        xyxy = xyxy.clip(0, scale[image])
        drawers = tally(votes.image, votes.annotator, votes.saw.shape).sign().sum(axis=1)
        support = np.bincount(inverse) / drawers[image]
        consensus = assemble(
            labels,
            votes,
            members,
            xyxy=xyxy,
            soft_labels=soft_labels,
            score=support,
            weights=support,
            accepted=(support > _LEAST_SUPPORT) & (xyxy[:, 2:] > xyxy[:, :2]).all(axis=1),
        )
        if not used.all():
            lost = counted((~used).sum(), 'drawn box')
            consensus = consensus.noting(f'Left out {lost} for which no prediction was free.')
        return replace(consensus, posteriors=posteriors)


def _prior(votes: Votes) -> Posteriors:
    people = len(votes.annotators)
    confusion = np.where(np.eye(votes.classes), _RIGHT_CLASS_PRIOR, _WRONG_CLASS_PRIOR)
    errors = GaussianGamma.unbiased(people, _STRENGTH, _SHAPE, _RATE)
    unknown = np.full((people, 2), np.nan)
    return Posteriors(*errors, np.tile(confusion, (people, 1, 1)).astype(float), unknown, unknown)


def _with_stand_ins(votes: Votes, predictions: Predictions | None) -> Predictions:
    """The predictions, and clusters of the drawn boxes on the images that have none."""
    predicted = set() if predictions is None else set(predictions.image.tolist())
    images = [rows for rows in votes.by_image() if votes.image[rows[0]] not in predicted]
    if predictions is not None and not images:
        return predictions

    # The first annotator's boxes seed the clusters.
    images = [rows[np.argsort(votes.annotator[rows], kind='stable')] for rows in images]
    rows = np.concatenate(images)
    members = cluster(
        votes,
        images,
        _START_UP_IOU,
        lambda size, close, mean: mean * (close >= (size // 2).clip(1)),
    )[rows]
    clusters = members.max() + 1
    label = tally(members, votes.label[rows], (clusters, votes.classes)).toarray().argmax(axis=1)
    stand_ins = Predictions(
        image=votes.image[rows[first_of(members)]],
        xyxy=mean_by(members, votes.xyxy[rows]),
        probabilities=softmax(one_hot(label, votes.classes), axis=1),
        score=np.ones(clusters),
    )
    if predictions is None:
        return stand_ins
    pairs = zip(vars(predictions).values(), vars(stand_ins).values(), strict=True)
    return Predictions(*map(np.concatenate, pairs))


def _match(votes: Votes, anchors: Predictions, scale: np.ndarray) -> np.ndarray:
    """In row order, each vote takes the cheapest prediction that its annotator has left, or -1."""
    order = np.argsort(anchors.image, kind='stable')
    starts = np.searchsorted(anchors.image[order], np.arange(len(scale) + 1))
    matches = np.full(len(votes), -1)
    for rows in votes.by_image():
        image = votes.image[rows[0]]
        offered = order[starts[image] : starts[image + 1]]
        xyxy, probabilities = anchors.xyxy[offered], anchors.probabilities[offered]
        used = {who: np.zeros(len(offered), bool) for who in set(votes.annotator[rows])}
        for row in rows:
            box, taken = votes.xyxy[row], used[votes.annotator[row]]
            if taken.all():
                continue
            distance = (np.abs(xyxy - box) / scale[image]).sum(axis=1)
            cost = _L1_COST * distance - _IOU_COST * iou(xyxy, box)
            best = np.where(taken, np.inf, cost - probabilities[:, votes.label[row]]).argmin()
            matches[row], taken[best] = offered[best], True
    return matches


def _round(
    votes: Votes,
    members: np.ndarray,
    predicted: np.ndarray,
    probabilities: np.ndarray,
    previous: Posteriors,
) -> tuple[np.ndarray, np.ndarray, Posteriors]:
    """Boxes and soft labels under the previous posteriors, then new posteriors from the prior."""
    used = members >= 0
    of_object, who = members[used], votes.annotator[used]
    centres, sides = to_centres(votes.xyxy[used])
    origins, units = to_centres(predicted[of_object])
    units = units.clip(_TINY)

    bias, precision = previous.bias[who], (previous.shape / previous.rate)[who]
    corrected = np.c_[centres - bias[:, :2] * units, sides / (1 + bias[:, 2:])]
    fused = sum_by(of_object, precision * corrected) / sum_by(of_object, precision)

    class_votes = ClassVotes(votes, members, len(predicted))
    log_confusion = digamma(previous.confusion) - digamma(previous.confusion.sum(2, keepdims=True))
    evidence = class_votes.evidence(log_confusion)
    soft_labels = softmax(np.log(probabilities + _TINY) + evidence, axis=1)

    prior = _prior(votes)
    errors = GaussianGamma(prior.bias, prior.strength, prior.shape, prior.rate).update(
        who, np.c_[(centres - origins) / units, sides / units - 1]
    )
    errors = errors._replace(bias=errors.bias.clip(-_LARGEST_BIAS, _LARGEST_BIAS))
    confusion = prior.confusion + class_votes.confusions(soft_labels)
    posteriors = replace(prior, **errors._asdict(), confusion=confusion)
    return from_centres(*np.hsplit(fused, 2)), soft_labels, posteriors
