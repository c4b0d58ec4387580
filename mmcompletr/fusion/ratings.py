"""Whom to trust: what a consensus says about each annotator."""

import numpy as np
from scipy.special import betaincinv, gammaincinv, stdtrit

from ..annotations.geometry import iou
from .consensus import Consensus, Posteriors
from .votes import Votes

# Every estimate comes with a 95% credible interval.
_ENDS = np.array([0.025, 0.975])
# Agreement starts from the crowd's, worth this many boxes and objects, lest one lucky box win.
AGREEMENT_PRIOR = 10
_BIASES = ('shift_x', 'shift_y', 'scale_w', 'scale_h')
_ESTIMATES = (*_BIASES, 'spread', 'miss_rate', 'false_box_rate', 'class_accuracy')


def rate_annotators(consensus: Consensus) -> dict[str, np.ndarray]:
    """The columns of ``annotators.csv``, in the order of the annotators. NaN is unknown."""
    votes = Votes.of(consensus.labels)
    people, members = len(votes.annotators), consensus.members[votes.rows]
    size = np.bincount(members[members >= 0], minlength=len(consensus.boxes))
    compared = (members >= 0) & (size[members] > 1) & consensus.accepted[members]
    columns = {
        'annotator': np.array(votes.annotators, object),
        'agreement': _agreement(consensus, votes, members),
        'images': votes.saw.sum(axis=0).astype(int),
        'boxes': np.bincount(votes.annotator, minlength=people),
        'compared_boxes': np.bincount(votes.annotator[compared], minlength=people),
    }

    estimates = {}
    if posteriors := consensus.posteriors:
        frequency = consensus.soft_labels[consensus.accepted].sum(axis=0)
        estimates = _box_errors(posteriors) | _class_accuracy(posteriors.confusion, frequency)
        # Without boxes to compare these would only repeat the prior.
        for estimate in estimates.values():
            estimate[columns['compared_boxes'] == 0] = np.nan
        estimates['miss_rate'] = _beta(*posteriors.misses.T)
        estimates['false_box_rate'] = _beta(*posteriors.false_boxes.T)
    for name in _ESTIMATES:
        estimate = estimates.get(name, np.full((people, 3), np.nan))
        columns |= zip((name, f'{name}_low', f'{name}_high'), estimate.T, strict=True)
    return columns


def _agreement(consensus: Consensus, votes: Votes, members: np.ndarray) -> np.ndarray:
    """F1 against the accepted objects on the images seen, each hit counting as much as its IoU."""
    people, objects = len(votes.annotators), consensus.boxes
    if consensus.coverage == 'partial':
        return np.full(people, np.nan)
    hit = (members >= 0) & consensus.accepted[members] & (objects.label[members] == votes.label)
    hits = np.bincount(votes.annotator, hit * iou(votes.xyxy, objects.xyxy[members]), people)
    on_image = np.bincount(objects.image, consensus.accepted & ~objects.crowd, votes.saw.shape[0])
    total = votes.saw.T @ on_image + np.bincount(votes.annotator, minlength=people)
    crowd = 2 * hits.sum() / max(total.sum(), 1)
    return (2 * hits + AGREEMENT_PRIOR * crowd) / (total + AGREEMENT_PRIOR)


def _box_errors(posteriors: Posteriors) -> dict[str, np.ndarray]:
    """Under a Gaussian-Gamma, the mean follows Student's t and the precision a Gamma."""
    bias, shape, rate = posteriors.bias, posteriors.shape, posteriors.rate
    margin = stdtrit(2 * shape, _ENDS[1]) * np.sqrt(rate / (shape * posteriors.strength))
    biases = np.stack([bias.T, (bias - margin).T, (bias + margin).T], axis=-1)
    shape, rate = shape[:, :1], rate.mean(axis=1, keepdims=True)
    spread = np.sqrt(rate / np.c_[shape, gammaincinv(shape, _ENDS[::-1])])
    return dict(zip(_BIASES, biases, strict=True), spread=spread)


def _class_accuracy(confusion: np.ndarray, frequency: np.ndarray) -> dict[str, np.ndarray]:
    """The diagonal, averaged by how common each class is, as a Beta of the same moments."""
    if len(frequency) < 2 or not frequency.any():
        return {}
    frequency, total = frequency / frequency.sum(), confusion.sum(axis=2)
    right = confusion.diagonal(axis1=1, axis2=2) / total
    mean, variance = right @ frequency, (right * (1 - right) / (total + 1)) @ frequency**2
    boxes = mean * (1 - mean) / variance - 1
    return {'class_accuracy': _beta(mean * boxes, (1 - mean) * boxes)}


def _beta(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.c_[a / (a + b), betaincinv(a[:, None], b[:, None], _ENDS)]
