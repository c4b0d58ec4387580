"""Turning several annotators' boxes into one set of labels, and telling whom to trust."""

from .consensus import Aggregator, Consensus, Posteriors, Predictions
from .methods import build_aggregator
from .ratings import rate_annotators

__all__ = [
    'Aggregator',
    'Consensus',
    'Posteriors',
    'Predictions',
    'build_aggregator',
    'rate_annotators',
]
