"""Scoring boxes against the truth, with no cap on their number. No torch."""

from .scores import Scores, average_precision, score

__all__ = ['Scores', 'average_precision', 'score']
