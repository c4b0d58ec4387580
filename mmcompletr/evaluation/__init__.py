"""Scoring boxes against the truth, with no cap on their number. No torch."""

from .scores import Scores, score

__all__ = ['Scores', 'score']
