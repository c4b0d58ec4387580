"""How each annotator confuses classes, and what that leaves of each object's class."""

import numpy as np
from scipy import sparse
from scipy.special import softmax

from ..annotations import InputError
from .votes import Votes, tally

# Until boxes say otherwise, this share of labels is picked blindly, in proportion to how common
# each class is. Under that belief a lone label stands, however rare its class.
_GUESSED_SHARE = 0.1
# How many boxes of each class that belief is worth for the crowd, and the crowd's for one person.
_CONFUSION_PRIOR = 10
_ROUNDS = 15
# Annotators x classes x classes: 1,000 people with 220 classes, or 30 with 1,200.
_MOST_CONFUSIONS = 50_000_000


class ClassVotes:
    """Who gave which class to each object."""

    def __init__(self, votes: Votes, members: np.ndarray, objects: int) -> None:
        used = members >= 0
        choice = votes.annotator * votes.classes + votes.label
        shape = (objects, len(votes.annotators) * votes.classes)
        self._counts: sparse.csr_array = tally(members[used], choice[used], shape)
        self._classes = votes.classes

    def evidence(self, log_confusion: np.ndarray) -> np.ndarray:
        """Objects x classes: the log-likelihood of their labels, were that the true class."""
        return self._counts @ log_confusion.swapaxes(1, 2).reshape(-1, self._classes)

    def confusions(self, soft_labels: np.ndarray) -> np.ndarray:
        """The expected number of boxes, by annotator, true class and drawn class."""
        counts = self._counts.T @ soft_labels
        return counts.reshape(-1, self._classes, self._classes).swapaxes(1, 2)


def check_size(votes: Votes) -> None:
    if len(votes.annotators) * votes.classes**2 > _MOST_CONFUSIONS:
        raise InputError(
            f'{len(votes.annotators):,} annotators with {votes.classes:,} classes are too many for '
            f'BDC: annotators x classes x classes may be at most {_MOST_CONFUSIONS:,}. '
            'Fuse groups of classes apart, or use --method wbf.'
        )


def fit_classes(
    votes: Votes,
    members: np.ndarray,
    real: np.ndarray,
    outside_evidence: np.ndarray,
    prior_boxes: float = _CONFUSION_PRIOR,
) -> tuple[np.ndarray, np.ndarray]:
    """Soft labels, and Dirichlet parameters of each annotator's confusions.

    Args:
        real: The probability that each object is.
        outside_evidence: Log-likelihoods of each object's classes from elsewhere.
    """
    class_votes = ClassVotes(votes, members, len(real))
    # A label with no other beside it would only confirm itself.
    count = (real * (np.bincount(members) > 1))[:, None]
    frequency = _shares(np.bincount(votes.label, real[members], votes.classes) + 1)
    prior = prior_boxes * (
        (1 - _GUESSED_SHARE) * np.eye(votes.classes) + _GUESSED_SHARE * frequency
    )

    confusion = np.broadcast_to(prior, (len(votes.annotators), *prior.shape))
    for _ in range(_ROUNDS):
        evidence = class_votes.evidence(np.log(_shares(confusion)))
        soft_labels = softmax(np.log(frequency) + evidence + outside_evidence, axis=1)
        frequency = _shares(real @ soft_labels + 1)
        counts = class_votes.confusions(count * soft_labels)
        # Each person's prior is what the others do, so their own boxes do not count twice.
        confusion = counts + prior_boxes * _shares(prior + counts.sum(axis=0) - counts)
    return soft_labels, confusion


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=-1, keepdims=True)
