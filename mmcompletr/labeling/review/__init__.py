"""A person's corrections to a result, and how they bind the next run."""

from .applying import Reviewed, apply_decisions
from .decisions import Decisions
from .runs import DECISIONS_FILE, apply_review, keep_review

__all__ = [
    'DECISIONS_FILE',
    'Decisions',
    'Reviewed',
    'apply_decisions',
    'apply_review',
    'keep_review',
]
